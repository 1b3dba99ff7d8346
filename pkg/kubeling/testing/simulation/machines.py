"""A node's machine: a hollow runtime that outlasts its kubelets, and a view of what truly runs on it."""

from collections.abc import Callable
from typing import Any

from cri_api.v1 import api_pb2 as cri

from kubekit.apimachinery.objects import join_key
from kubeling.kubelet.hollow.directions import Directions
from kubeling.kubelet.hollow.runtime import HollowRuntime
from kubeling.kubelet.hollow.throttle import Throttle
from kubeling.kubelet.runtime.connection import RuntimeFailure
from kubeling.testing.simulation.processes import current_process


class Machine(HollowRuntime):
    def __init__(
        self, name: str, directions: Directions, started: Callable[["Machine", str, str], object]
    ) -> None:
        """`started` is called with the key and the UID of each pod whose sandbox has begun to run."""
        super().__init__(Throttle(), directions)
        self.name = name
        self._started = started
        # By the ID of each sandbox that runs: its pod's key and UID.
        self._running: dict[str, tuple[str, str]] = {}

    def running_pods(self) -> list[tuple[str, str]]:
        return list(self._running.values())

    def cut_power(self) -> None:
        super().cut_power()
        self._running.clear()

    async def call(self, method: str, request: Any, timeout: float) -> Any:
        caller = current_process()
        if caller and not caller.alive:
            raise RuntimeFailure("the process has been killed")
        answer = await super().call(method, request, timeout)
        if isinstance(request, cri.RunPodSandboxRequest):
            pod = request.config.metadata
            self._running[answer.pod_sandbox_id] = join_key(pod.namespace, pod.name), pod.uid
            self._started(self, *self._running[answer.pod_sandbox_id])
        elif isinstance(request, cri.StopPodSandboxRequest | cri.RemovePodSandboxRequest):
            self._running.pop(request.pod_sandbox_id, None)
        return answer
