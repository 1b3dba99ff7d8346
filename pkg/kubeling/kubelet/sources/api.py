"""How a kubelet learns of its pods: it watches those whose `spec.nodeName` is its own.

Nobody tells a kubelet to start a pod. The scheduler's binding makes the pod match this watch, and it appears here
as an addition. Each pod is also saved on disk, so that a kubelet which restarts while the API server is down still
looks after what runs.

Upstream's twin is `NewSourceApiserver`, in pkg/kubelet/config.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

import orjson

from kubekit.api.core_v1 import Pod
from kubekit.api.resources import PODS
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import background
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubeling.kubelet.sources.merge import PodSources

log = get_logger(__name__)

NAME = "api"
_CHECKPOINT = "pod.json"
_PATIENCE_SECONDS = 2


def save_checkpoint(pod_home: Path, pod: Pod) -> None:
    """Saves the pod in its folder. It is not synced to disk, since a power cut ends the pod's sandbox anyway."""
    unfinished = pod_home / f".{_CHECKPOINT}"
    unfinished.write_bytes(orjson.dumps(pod))
    unfinished.replace(pod_home / _CHECKPOINT)


def load_checkpoint(pod_home: Path) -> Pod | None:
    try:
        pod: Pod = orjson.loads((pod_home / _CHECKPOINT).read_bytes())
    except (OSError, ValueError):
        return None
    return pod


async def follow_api(
    client: Client,
    node_name: str,
    sources: PodSources,
    node_known: asyncio.Event,
    restore: Callable[[], Awaitable[Iterable[Pod]]],
) -> None:
    """Passes our pods on to `sources`, forever. It begins once the Node is known, whose labels admission needs."""
    informer = Informer(client, PODS, fields=f"spec.nodeName={node_name}")

    async def until_heard() -> None:
        await node_known.wait()
        await informer.synced.wait()

    def pass_on(old: Pod | None, new: Pod | None) -> None:
        if new:
            sources.put(NAME, new)
        elif old:
            sources.remove(NAME, old)

    async with background(informer.run()):
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await until_heard()
        except TimeoutError:
            with contextlib.suppress(OSError):
                if pods := list(await restore()):
                    log.info(
                        "Restored the running pods from disk, for want of the API server", pods=len(pods)
                    )
                    sources.replace(NAME, pods)
            await until_heard()
        sources.replace(NAME, informer.all())
        informer.on_change(pass_on)
        sources.mark_heard(NAME)
        await asyncio.Future()
