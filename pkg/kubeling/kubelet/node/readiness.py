"""Whether the node can run pods, and what presses on it: the source of its conditions."""

import asyncio
from collections.abc import Iterator

from kubekit.api.core_v1 import NodeCondition
from kubekit.apimachinery import clock
from kubeling.kubelet.runtime.client import Runtime
from kubeling.kubelet.runtime.connection import RuntimeFailure

_LONGEST_PAUSE_IN_TROUBLE = 5
# A runtime that is restarting does not make the node unready.
_RUNTIME_PATIENCE = 30
# By condition: the reason and the message when there is pressure, and when there is none.
_PRESSURES = {
    "MemoryPressure": (
        ("InsufficientMemory", "insufficient memory available"),
        ("SufficientMemory", "sufficient memory available"),
    ),
    "DiskPressure": (("DiskPressure", "disk pressure"), ("NoDiskPressure", "no disk pressure")),
    "PIDPressure": (
        ("InsufficientPID", "insufficient PID available"),
        ("SufficientPID", "sufficient PID available"),
    ),
}


class NodeReadiness:
    def __init__(self, runtime: Runtime, period: float) -> None:
        """A healthy runtime is asked for its state once a `period`."""
        self._runtime = runtime
        self._period = period
        self.runtime_problem: str | None = "container runtime status check may not have completed yet"
        self.network_problem: str | None = "container runtime network not ready"
        self.shutting_down = False
        self.pressures: set[str] = set()
        # Set by whoever changes something that the Node shows.
        self.changed = asyncio.Event()
        self._pod_range = self._told_range = ""
        self._wake = asyncio.Event()

    def set_pod_range(self, cidr: str) -> None:
        if cidr != self._pod_range:
            self._pod_range = cidr
            self._wake.set()

    async def run(self) -> None:
        last_answer = clock.monotonic()
        pause = 0.02
        while True:
            before = self.runtime_problem, self.network_problem
            try:
                await self._check()
                last_answer = clock.monotonic()
            except RuntimeFailure as failure:
                self._told_range = ""
                if clock.monotonic() - last_answer > _RUNTIME_PATIENCE:
                    self.runtime_problem = f"container runtime is down: {failure}"
            if before != (self.runtime_problem, self.network_problem):
                self.changed.set()
            # Look often just after a change, since the runtime does not say when its network is up.
            pause = (
                min(pause * 1.5, self._period, _LONGEST_PAUSE_IN_TROUBLE)
                if self.runtime_problem or self.network_problem
                else self._period
            )
            await clock.wait(self._wake, pause)
            if self._pod_range != self._told_range:
                pause = min(pause, 0.02) if clock.monotonic() - last_answer <= 2 * self._period else 1

    def conditions(self) -> Iterator[NodeCondition]:
        for name, (under, free) in _PRESSURES.items():
            reason, message = under if name in self.pressures else free
            yield {
                "type": name,
                "status": str(name in self.pressures),
                "reason": f"KubeletHas{reason}",
                "message": f"kubelet has {message}",
            }
        problems = [
            self.runtime_problem,
            self.network_problem,
            "node is shutting down" if self.shutting_down else None,
        ]
        if any(problems):
            yield {
                "type": "Ready",
                "status": "False",
                "reason": "KubeletNotReady",
                "message": ", ".join(filter(None, problems)),
            }
        else:
            yield {
                "type": "Ready",
                "status": "True",
                "reason": "KubeletReady",
                "message": "kubelet is posting ready status",
            }

    async def _check(self) -> None:
        if (wanted := self._pod_range) != self._told_range:
            await self._runtime.set_pod_range(wanted)
            self._told_range = wanted
        faults = {
            c.type: f"{c.type}=false reason:{c.reason} message:{c.message}"
            for c in await self._runtime.conditions()
            if not c.status
        }
        self.runtime_problem = faults.get("RuntimeReady")
        self.network_problem = (
            faults.get("NetworkReady") and f"container runtime network not ready: {faults['NetworkReady']}"
        )
