"""Mirror pods: read-only copies in the API server, through which static pods can be seen."""

import contextlib
from collections.abc import Callable

from kubekit.api.core_v1 import Pod
from kubekit.api.resources import NODES, PODS
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.errors import AlreadyExists
from kubekit.apimachinery.objects import (
    annotations_of,
    controller_reference,
    is_terminating,
    key_of,
    split_key,
)
from kubekit.client.rest import Client
from kubekit.client.workqueue import WorkQueue
from kubeling.kubelet.node.identity import NodeIdentity
from kubeling.kubelet.sources.origin import MIRROR


class Mirrors:
    """Both maps are by `namespace/name`. Whoever changes one calls `check`."""

    def __init__(self, client: Client, node: NodeIdentity, all_sources_heard: Callable[[], bool]) -> None:
        self.static_pods: dict[str, Pod] = {}
        self.mirror_pods: dict[str, Pod] = {}
        self._client = client
        self._node = node
        self._all_sources_heard = all_sources_heard
        # UIDs of static pods that were seen to go, and whose mirrors need not wait for any source.
        self._withdrawn: set[str] = set()
        self._queue = WorkQueue[str]("mirror-pods", backoff=Backoff(0.1, 30))

    def check(self, pod: Pod) -> None:
        self._queue.add(key_of(pod))

    def withdraw(self, static: Pod) -> None:
        del self.static_pods[key_of(static)]
        if not self._all_sources_heard():
            self._withdrawn.add(static["metadata"]["uid"])
        self.check(static)

    async def run(self) -> None:
        await self._node.known.wait()
        await self._queue.run(self._sync)

    async def _sync(self, key: str) -> None:
        static = self.static_pods.get(key)
        mirror = self.mirror_pods.get(key)
        if (
            mirror
            and not static
            and not self._all_sources_heard()
            and annotations_of(mirror)[MIRROR] not in self._withdrawn
        ):
            self._queue.add_after(key, 2)
        elif mirror and (
            not static
            or is_terminating(mirror)
            or annotations_of(mirror)[MIRROR] != static["metadata"]["uid"]
        ):
            await self._client.delete(PODS, *split_key(key), uid=mirror["metadata"]["uid"], grace_seconds=0)
        elif static and not mirror:
            with contextlib.suppress(AlreadyExists):  # we shall hear of it
                await self._client.create(PODS, self._mirror_of(static))

    def _mirror_of(self, static: Pod) -> Pod:
        meta = static["metadata"]
        owner = controller_reference(NODES, self._node.node)
        del owner["blockOwnerDeletion"]
        return {
            "metadata": {
                "name": meta["name"],
                "namespace": meta["namespace"],
                "labels": meta["labels"],
                "annotations": meta["annotations"] | {MIRROR: meta["uid"]},
                "ownerReferences": [owner],
            },
            "spec": static["spec"],
        }
