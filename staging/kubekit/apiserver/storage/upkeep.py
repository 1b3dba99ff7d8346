"""Whether etcd can serve, and getting it back from being full."""

import asyncio

from kubekit.apimachinery.clock import REAL_CLOCK
from kubekit.apimachinery.errors import StatusError
from kubekit.apimachinery.klog import get_logger
from kubekit.apiserver.storage.cache import Cache, CacheBehind
from kubekit.apiserver.storage.etcd import FULL, Etcd

log = get_logger(__name__)

_CHECK_SECONDS = 2
_RECLAIM_SECONDS = 10


async def storage_problem(etcd: Etcd, cache: Cache) -> str | None:
    try:
        async with asyncio.timeout(_CHECK_SECONDS):
            await cache.catch_up()
            return FULL if etcd.full and await etcd.space_alarms() else None
    except CacheBehind:
        return "the cache is behind etcd"
    except StatusError as error:
        return error.message
    except TimeoutError:
        return f"etcd did not answer within {_CHECK_SECONDS} s"


async def keep_reclaiming_space(etcd: Etcd) -> None:
    """Left alone, an etcd that has once been full refuses writes for good, whatever is deleted."""
    while True:
        await REAL_CLOCK.sleep(_RECLAIM_SECONDS)
        try:
            if etcd.full:
                log.warning("etcd is full: dropping its history and defragmenting it")
                await etcd.reclaim_space()
        except StatusError as error:
            log.error("Could not reclaim space in etcd", error)
