"""Probes: asking a running container how it is, once each period.

A *startup* probe holds back the other two until the container has come up. A *liveness* probe that fails has the
container restarted. A *readiness* probe only sets the pod's Ready condition, and by that decides whether Services
send it traffic.

The prober acts on none of this. It notes each verdict in the pod's `Health`, and wakes its worker.
Upstream's twin is pkg/kubelet/prober.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from typing import Literal

from kubekit.api.core_v1 import Pod, Probe
from kubekit.apimachinery import alarms, clock
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import run_all
from kubekit.component_helpers.pods import containers_of
from kubeling.kubelet.pod.plan import Health
from kubeling.kubelet.probes.checks import Checker, CheckFailed, Subject
from kubeling.kubelet.probes.tally import Tally
from kubeling.kubelet.runtime.connection import RuntimeFailure
from kubeling.kubelet.runtime.state import PodState

log = get_logger(__name__)

ProbeKind = Literal["startupProbe", "livenessProbe", "readinessProbe"]
_KINDS = ("startupProbe", "livenessProbe", "readinessProbe")
# Until it first passes, a readiness probe is also tried this often, so that a quick start shows quickly.
_EAGER_DELAYS = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2)


class Prober:
    def __init__(
        self,
        checker: Checker,
        health: Health,
        tallies: defaultdict[tuple[str, str], Tally],
        tasks: asyncio.TaskGroup,
        changed: Callable[[], None],
        warn: Callable[[str, str], None],
    ) -> None:
        """`tallies` are by container and probe, such as "Liveness". `warn` gets a container's name and a message."""
        self._checker = checker
        self._health = health
        self._tallies = tallies
        self._tasks = tasks
        self._changed = changed
        self._warn = warn
        self._probing: dict[str, asyncio.Task[None]] = {}
        # A container that is being stopped need not prove that it is alive.
        self.ending = False

    def follow(self, pod: Pod, state: PodState, pod_ip: str) -> None:
        """Starts and ends probing as containers start and end."""
        running = {instance.id for instance in state.instances if instance.running}
        for ended in sorted(self._probing.keys() - running):
            self._probing.pop(ended).cancel()
        self._health.started &= running
        self._health.ready &= running
        self._health.failed = {key: kind for key, kind in self._health.failed.items() if key in running}
        for container in containers_of(pod["spec"]):
            instance = state.latest(container["name"])
            if (
                instance
                and instance.running
                and instance.id not in self._probing
                and container.keys() & _KINDS
            ):
                job = self._probe(Subject(container, instance.id, pod_ip), instance.started_at)
                self._probing[instance.id] = self._tasks.create_task(job)

    async def _probe(self, subject: Subject, started_at: float) -> None:
        container = subject.container
        instance_id = subject.instance_id
        if "startupProbe" in container and instance_id not in self._health.started:
            async for passed in self._verdicts("startupProbe", subject, started_at):
                if not passed:
                    return self._fail("startupProbe", instance_id)
                self._health.started.add(instance_id)
                self._changed()
                break
        jobs = {"livenessProbe": self._watch_liveness, "readinessProbe": self._watch_readiness}
        return await run_all(*(job(subject, started_at) for kind, job in jobs.items() if kind in container))

    async def _watch_liveness(self, subject: Subject, started_at: float) -> None:
        async for passed in self._verdicts("livenessProbe", subject, started_at):
            if not passed:
                self._fail("livenessProbe", subject.instance_id)
                return

    async def _watch_readiness(self, subject: Subject, started_at: float) -> None:
        async for passed in self._verdicts("readinessProbe", subject, started_at):
            if passed != (subject.instance_id in self._health.ready):
                self._health.ready ^= {subject.instance_id}
                self._changed()

    def _fail(self, kind: str, instance_id: str) -> None:
        self._health.failed[instance_id] = kind
        self._changed()

    async def _verdicts(self, kind: ProbeKind, subject: Subject, started_at: float) -> AsyncIterator[bool]:
        """Yields whenever enough results in a row agree."""
        probe = subject.container[kind]
        period = probe["periodSeconds"]
        delay = probe.get("initialDelaySeconds", 0)
        # Asked in the very instant that it starts, a container would fail for no fault of its own.
        first = (
            delay
            if kind == "readinessProbe" or delay
            else period
            if kind == "livenessProbe"
            else min(period, 1)
        )
        await alarms.sleep(max(0, started_at + first - clock.now()))
        eager = (
            list(_EAGER_DELAYS)
            if kind == "readinessProbe" and subject.instance_id not in self._health.ready
            else []
        )
        last = None
        streak = 0
        while kind == "readinessProbe" or not self.ending:
            began = clock.monotonic()
            too_early = len(eager) > len(_EAGER_DELAYS) // 2
            passed = await self._ask(kind, probe, subject, quietly=too_early)
            if passed or not too_early:
                self._tallies[subject.container["name"], _title_of(kind)].add(
                    passed, clock.monotonic() - began
                )
            if passed is not None:
                streak = streak + 1 if passed == last else 1
                last = passed
                if streak >= probe["successThreshold" if passed else "failureThreshold"]:
                    yield passed
            if passed:
                eager.clear()
            pause = min(eager.pop(0), period) if eager else period
            await alarms.sleep(max(0, began + pause - clock.monotonic()))
        await asyncio.Future()  # no verdict any more

    async def _ask(self, kind: str, probe: Probe, subject: Subject, quietly: bool) -> bool | None:
        """None when the runtime could not ask, which counts neither way."""
        try:
            await self._checker.check(probe, subject, probe["timeoutSeconds"])
        except CheckFailed as failure:
            if not quietly:
                self._warn(
                    subject.container["name"],
                    f"{_title_of(kind)} probe failed: {failure}",
                )
            return False
        except RuntimeFailure as failure:
            log.v(2).info("Could not run a probe", container=subject.container["name"], err=str(failure))
            return None
        return True


def _title_of(kind: str) -> str:
    return kind.removesuffix("Probe").capitalize()
