"""Whether etcd can serve, and getting it back from being full."""

import asyncio

from kubekit.apimachinery.errors import StatusError
from kubekit.apimachinery.klog import get_logger
from kubekit.apiserver.storage.backend import FULL, Backend
from kubekit.apiserver.storage.cache import Cache, CacheBehind
from kubekit.apiserver.storage.etcd import Etcd

log = get_logger(__name__)

_CHECK_SECONDS = 2
_RECLAIM_SECONDS = 10


async def storage_problem(backend: Backend, cache: Cache) -> str | None:
    try:
        async with asyncio.timeout(_CHECK_SECONDS):
            await cache.catch_up()
            return FULL if await backend.is_full() else None
    except CacheBehind:
        return "the cache is behind etcd"
    except StatusError as error:
        return error.message
    except TimeoutError:
        return f"etcd did not answer within {_CHECK_SECONDS} s"


async def keep_reclaiming_space(etcd: Etcd) -> None:
    """Left alone, an etcd that has once been full refuses writes for good, whatever is deleted."""
    while True:
        await asyncio.sleep(_RECLAIM_SECONDS)
        try:
            if await etcd.is_full():
                log.warning("etcd is full: dropping its history and defragmenting it")
                await etcd.reclaim_space()
        except StatusError as error:
            log.error("Could not reclaim space in etcd", error)
