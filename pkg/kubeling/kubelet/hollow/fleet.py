"""Runs a kubelet for every Node that is labelled as simulated, in the state that its annotation asks for."""

import asyncio
import shutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass

from kubekit.api.core_v1 import Node, Pod
from kubekit.api.resources import NODES
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import annotations_of, key_of, labels_of
from kubekit.apimachinery.tasks import run_all, unwrapped_group
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubekit.client.workqueue import WorkQueue
from kubekit.component_base.version import architecture
from kubekit.component_helpers.hollow import SIMULATED, STATE, WANTED_STATE, kubelet_labels
from kubeling.kubelet.api_objects import services_informer
from kubeling.kubelet.config import KubeletConfig
from kubeling.kubelet.hollow.directions import Directions
from kubeling.kubelet.hollow.kubelet import run_hollow_kubelet
from kubeling.kubelet.hollow.runtime import HollowRuntime
from kubeling.kubelet.hollow.throttle import Throttle

log = get_logger(__name__)

_WORKERS = 8
_PAUSE_AFTER_CRASH = 1


@dataclass
class _Machine:
    uid: str
    runtime: HollowRuntime
    kubelet: asyncio.Task[None] | None = None


class Fleet:
    def __init__(self, client: Client, config: KubeletConfig, shard: int = 0, shards: int = 1) -> None:
        """Several fleets can share the nodes between them. Each has a `shard` of its own, from 0."""
        self._shard = shard
        self._shards = shards
        self._client = client
        self._config = config
        self._nodes = Informer(client, NODES, labels=f"{SIMULATED}=true")
        self._queue = WorkQueue[str]("hollow-nodes")
        self._machines: dict[str, _Machine] = {}
        self._throttle = Throttle()
        self._directions = Directions(client, self._review_pods)
        # They are the same for every node, so one copy serves them all.
        self._services = services_informer(client)
        self._nodes.on_change(self._on_node)

    async def run(self) -> None:
        await self._client.wait_until_serving()
        async with unwrapped_group() as self._kubelets:
            await run_all(
                self._nodes.run(),
                self._services.run(),
                self._directions.run(),
                self._queue.run(self._sync, _WORKERS),
            )

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        name = key_of(new or old or {})
        if zlib.crc32(name.encode()) % self._shards == self._shard:
            self._queue.add(name)

    def _review_pods(self, is_concerned: Callable[[Pod], bool]) -> None:
        for machine in self._machines.values():
            machine.runtime.review(is_concerned)

    async def _sync(self, name: str) -> None:
        node = self._nodes.get("", name)
        machine = self._machines.get(name)
        if machine and (not node or node["metadata"]["uid"] != machine.uid):
            await self._stop_kubelet(machine)
            machine.runtime.cut_power()
            del self._machines[name]
            await asyncio.to_thread(shutil.rmtree, self._config.root_dir / name, ignore_errors=True)
        if not node:
            return
        if name not in self._machines:
            self._machines[name] = _Machine(
                node["metadata"]["uid"], HollowRuntime(self._throttle, self._directions)
            )
        machine = self._machines[name]
        wanted = annotations_of(node).get(WANTED_STATE)
        state = wanted if wanted in ("stopped", "partitioned") else "running"
        if state != "running":
            # A kubelet that reaches nobody leaves its containers as they are, and so does none at all.
            await self._stop_kubelet(machine)
        if state == "stopped":
            machine.runtime.cut_power()
        await self._describe(node, state)
        if state == "running" and not machine.kubelet:
            machine.kubelet = self._kubelets.create_task(self._keep_kubelet(node, machine.runtime))

    async def _describe(self, node: Node, state: str) -> None:
        """Adds the labels that a kubelet registers with, and says that the state has been reached."""
        name = node["metadata"]["name"]
        labels = kubelet_labels(name, architecture())
        missing = {key: value for key, value in labels.items() if key not in labels_of(node)}
        if missing or annotations_of(node).get(STATE, "running") != state:
            metadata = {"labels": missing, "annotations": {STATE: state}}
            await self._client.patch(NODES, "", name, {"metadata": metadata})

    async def _keep_kubelet(self, node: Node, runtime: HollowRuntime) -> None:
        """One node's failure is not the others'."""
        while True:
            try:
                await run_hollow_kubelet(self._config, node, runtime, self._client, self._services)
            except Exception as error:
                log.error("A hollow kubelet failed", error, trace=True, node=node["metadata"]["name"])
                await asyncio.sleep(_PAUSE_AFTER_CRASH)

    @staticmethod
    async def _stop_kubelet(machine: _Machine) -> None:
        if task := machine.kubelet:
            task.cancel()
            await asyncio.wait([task])
            machine.kubelet = None
            machine.runtime.find_pod = lambda _: None
            machine.runtime.changed = lambda _: None
