"""A pod worker: one pod's whole life on the node, in one task.

    admit     Is there room, and can this node do what the pod asks? If not, the pod fails at once.
    live      Look at what runs, ask `plan.py` for the next step, carry it out, and look again.
    stop      Run the preStop hooks, signal the containers, and stop the sandbox.
    release   Unmount the volumes. Now the API server may forget a pod that is being deleted.
    erase     Once it has, remove the dead containers and their logs.

While it lives, the worker is a controller like any other. It keeps no list of what it has done. It asks the runtime
what is there, so after a restart of the kubelet it simply carries on. After each look it works out the pod's status,
and hands that to the status manager.

Upstream's twin is `podWorkers`, with `SyncPod`, `SyncTerminatingPod` and `SyncTerminatedPod`.
"""

import asyncio
import contextlib
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable

from kubekit.api.core_v1 import Pod, PodStatus
from kubekit.apimachinery import alarms, clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import is_terminating, key_of
from kubekit.apimachinery.tasks import background, gather_all, unwrapped_group
from kubekit.apimachinery.times import format_duration, parse_time
from kubekit.component_helpers.pods import is_finished
from kubeling.kubelet.context import KubeletContext
from kubeling.kubelet.paths import PodPaths
from kubeling.kubelet.pod.actions import PodActions
from kubeling.kubelet.pod.observer import inherited, observe
from kubeling.kubelet.pod.plan import Plan, plan_pod
from kubeling.kubelet.pod.resize import Resizer, with_resources_of
from kubeling.kubelet.pod.status import Observations, Verdict, outcome_of, pod_status, rejected_status
from kubeling.kubelet.probes.prober import Prober
from kubeling.kubelet.probes.tally import Tally
from kubeling.kubelet.problems import Problem
from kubeling.kubelet.sources.origin import is_static
from kubeling.kubelet.volumes.host import unmount_and_remove
from kubeling.kubelet.volumes.manager import PodVolumes
from kubeling.kubelet.volumes.plugin import VolumeHost

log = get_logger(__name__)
_DEADLINE_EXCEEDED = Verdict(
    "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
)


class PodWorker:
    _prober: Prober

    def __init__(self, kubelet: KubeletContext, pod: Pod, probed: Callable[[], None]) -> None:
        """Admits the pod, or refuses it. `probed` is called when a probe's verdict changes."""
        self._kubelet = kubelet
        self._probed = probed
        self.uid = pod["metadata"]["uid"]
        self.paths = PodPaths.of(kubelet.config, pod)
        # As its source has it, and as it runs: the two differ in resources while a resize is pending.
        self._wanted = self.pod = pod
        self.status: PodStatus = pod.get("status", {})
        self.seen = Observations(
            kubelet.runtime_info.name, kubelet.node.address, *inherited(pod, clock.now())
        )
        self.stopped = asyncio.Event()
        self.probe_tallies = defaultdict[tuple[str, str], Tally](Tally)
        self._volumes = PodVolumes(VolumeHost(self.paths, kubelet.objects, kubelet.node), kubelet.mounter)
        self._actions = PodActions(kubelet, self.paths, self._volumes)
        self._resizer = Resizer(kubelet, self.seen)
        self._wake = asyncio.Event()  # something has changed
        self._end = asyncio.Event()  # the pod is to stop
        self._hurry = asyncio.Event()  # its grace period has become shorter
        self._removed = asyncio.Event()  # its source no longer has it
        self._kill_at = math.inf
        self._saved: Pod | None = None
        self._retry = Backoff(0.5, 10)
        self._has_looked = False
        self._status_is_final = is_finished(pod)
        self._admit()

    @property
    def is_removed(self) -> bool:
        return self._removed.is_set()

    @property
    def pod_with_status(self) -> Pod:
        return {**self.pod, "status": self.status}

    def wake(self) -> None:
        self._wake.set()

    def update(self, pod: Pod) -> None:
        """Takes a newer version of the pod. If that is being deleted, the pod begins to stop."""
        self._wanted = pod
        self.pod = with_resources_of(pod, self.pod)
        if is_terminating(pod):
            self._end_within(pod["metadata"].get("deletionGracePeriodSeconds", 0))
        elif is_finished(pod):  # someone else has declared it over
            self._end_within(pod["spec"]["terminationGracePeriodSeconds"])
        if is_finished(pod) and pod["status"]["phase"] != self.status.get("phase"):
            self.status = {**self.status, "phase": pod["status"]["phase"]}
        self.publish()

    def remove(self) -> None:
        """The pod's source no longer has it. An API pod that has not stopped yet was deleted by force."""
        self._end_within(self.pod["spec"]["terminationGracePeriodSeconds"] if is_static(self.pod) else 0)
        self._removed.set()

    def fail(self, verdict: Verdict, grace: float) -> None:
        """Ends the pod as Failed, as an eviction does."""
        if not self._end.is_set():
            self.seen.verdict = verdict
            self._kubelet.events.warning(self.pod, verdict.reason, verdict.message)
        self._end_within(grace)

    def publish(self) -> None:
        """Works out the pod's status from what was last seen, and hands it to the status manager."""
        if self._has_looked and not self._status_is_final:
            self.status = pod_status(self.pod, self.seen, self.status, clock.timestamp())
            self._kubelet.statuses.set_status(self.uid, self.status)
            if self._saved and not self._end.is_set():
                with contextlib.suppress(OSError):  # the next sync tries again, and reports it
                    self._save()

    async def run(self) -> None:
        """The pod's life, from here to its end."""
        async with unwrapped_group() as probes:
            self._prober = Prober(
                self._kubelet.checker,
                self.seen.health,
                self.probe_tallies,
                probes,
                self._probed,
                lambda name, message: self._actions.warning(self.pod, name, "Unhealthy", message),
            )
            if not self._end.is_set():
                async with background(self._live()):
                    await self._end.wait()
            self._prober.ending = True
            self.seen.problems.clear()
            await self._until_done(self._stop)
        await self._until_done(self._release)
        await self._removed.wait()
        await self._until_done(self._erase)

    def _admit(self) -> None:
        """Books the pod's room on the node. One that ran before the kubelet restarted keeps its place."""
        pod = self.pod
        allocator = self._kubelet.allocator
        if is_finished(pod) or is_terminating(pod):
            self.update(pod)
        elif earlier := self._kubelet.files.load(self.paths.home):
            self.pod = with_resources_of(pod, earlier)
            if is_static(pod) and "startTime" in earlier.get("status", {}):
                self.status = {"startTime": earlier["status"]["startTime"]}
            if problem := allocator.readmit(self.pod):
                self.fail(
                    Verdict(problem.reason, problem.message), pod["spec"]["terminationGracePeriodSeconds"]
                )
        elif problem := allocator.admit(pod):
            log.info("Refused a pod", pod=key_of(pod), reason=problem.reason, message=problem.message)
            self.fail(Verdict(problem.reason, problem.message), 0)
            self.status = rejected_status(pod, problem, clock.timestamp())
            self._status_is_final = True
            self._kubelet.statuses.set_status(self.uid, self.status)

    def _end_within(self, grace: float) -> None:
        """Has the pod stopped, and killed after `grace` seconds. An earlier deadline stands."""
        if (kill_at := clock.monotonic() + grace) < self._kill_at:
            self._kill_at = kill_at
            self._hurry.set()
        self._end.set()

    async def _live(self) -> None:
        """Syncs whenever something changes, and at least once each sync period."""
        while not self._end.is_set():
            try:
                pause = await self._sync()
            except Exception as error:
                log.error(
                    "Could not sync a pod",
                    error,
                    trace=not isinstance(error, OSError | ApiError),
                    pod=key_of(self.pod),
                )
                pause = self._retry.next_delay()
            if pause > 0:
                await self._rest(pause)

    async def _rest(self, pause: float) -> None:
        """Waits for a change, the end of the pause, the pod's deadline or the next periodic sync."""
        deadline = self._seconds_left()
        seconds = min(pause, deadline)
        alarm = None
        if seconds < math.inf:
            alarm = alarms.call_later(seconds, self._wake.set, punctual=deadline <= pause)
        try:
            await clock.wait(self._wake, self._kubelet.config.sources.sync_frequency)
        finally:
            if alarm:
                alarm.cancel()

    async def _sync(self) -> float:
        """One step toward the pod's spec. Returns how long the next may wait."""
        self._wake.clear()
        await self._look()
        grace = self.pod["spec"]["terminationGracePeriodSeconds"]
        if self._kubelet.allocator.awaits_victims(self.uid):
            return math.inf
        if problem := self._kubelet.allocator.move_in(self.pod):
            self.fail(Verdict(problem.reason, problem.message), grace)
        elif outcome_of(self.pod, self.seen):
            self._end_within(grace)
        elif self._seconds_left() <= 0:
            self.fail(_DEADLINE_EXCEEDED, grace)
        if self._end.is_set():
            return 0
        self.pod = self._resizer.grant(self._wanted, self.pod)
        try:
            self._save()
        except OSError as error:  # a full disk holds up a new pod, but not the care of one that runs
            self._actions.warning(
                self.pod, "", "FailedToMakePodDataDirectories", f"cannot save the pod's state: {error}"
            )
            if not self.seen.state.sandbox:
                raise
        plan = plan_pod(self.pod, self.seen.state, self.seen.health, clock.now())
        self._note_waiting(plan)
        try:
            retry_after = await self._carry_out(plan)
        except Problem as problem:
            self._actions.warning(self.pod, "", problem.reason, problem.message)
            retry_after = problem.retry_after or self._retry.next_delay()
        if retry_after is not None:
            await self._look()
            return retry_after
        self._retry.reset()
        if plan.new_sandbox or plan.stop or plan.start:
            return 0
        self.publish()
        return min(plan.backing_off.values(), default=math.inf) - clock.now()

    async def _carry_out(self, plan: Plan) -> float | None:
        """Does what the plan says. Returns when to try again if a part of it failed.

        Raises Problem if the pod as a whole is stuck.
        """
        pod = self.pod_with_status
        seen = self.seen
        delays = []
        seen.health.replaced = {
            key for key in seen.health.replaced if any(i.id == key for i in seen.state.instances)
        }
        seen.health.replaced |= {stop.instance.id for stop in plan.stop if stop.restart}
        if plan.stop:
            grace = pod["spec"]["terminationGracePeriodSeconds"]
            await gather_all(
                self._actions.stop(pod, s.instance, s.why, s.grace_seconds or grace) for s in plan.stop
            )
            return None
        if not await self._resizer.enforce(pod):
            delays.append(self._retry.next_delay())
        for problem in await self._volumes.set_up(pod):
            if not self._volumes.are_ready(pod):
                raise problem
            self._actions.warning(pod, "", problem.reason, problem.message)
            delays.append(self._retry.next_delay())
        if plan.new_sandbox:
            if (fault := self._kubelet.readiness.network_problem) and not pod["spec"].get("hostNetwork"):
                raise Problem("NetworkNotReady", f"network is not ready: {fault}", 0.5)
            await self._actions.replace_sandbox(pod, seen.state)
            return None
        for container in plan.start:
            name = container["name"]
            try:
                limits = self._kubelet.allocator.container_limits(pod, container)
                instance_id = await self._actions.start(pod, container, seen.state)
                self._resizer.limits[instance_id] = limits
                seen.problems.pop(name, None)
            except Problem as problem:
                seen.problems[name] = problem
                self._actions.could_not_start(pod, name, problem)
                delays.append(problem.retry_after or self._retry.next_delay())
        if not delays:
            return None
        delays += [due - clock.now() for due in plan.backing_off.values()]
        return min(delays)

    def _note_waiting(self, plan: Plan) -> None:
        """Notes which containers wait out a crash backoff, for the pod's status."""
        problems = self.seen.problems
        starting = {container["name"] for container in plan.start}
        for name in problems.keys() - starting - plan.backing_off.keys():
            del problems[name]
        for name, due in plan.backing_off.items():
            last = self.seen.state.latest(name)
            if last and (name not in problems or problems[name].reason != "CrashLoopBackOff"):
                subject = f"restarting failed container={name} pod={key_of(self.pod)}"
                problems[name] = Problem(
                    "CrashLoopBackOff", f"back-off {format_duration(round(due - last.finished_at))} {subject}"
                )
                self._actions.warning(
                    self.pod,
                    name,
                    "BackOff",
                    f"Back-off restarting failed container {name} in pod {key_of(self.pod)}",
                )

    def _seconds_left(self) -> float:
        """How long until `activeDeadlineSeconds` has run out."""
        allowed = self.pod["spec"].get("activeDeadlineSeconds")
        began = self.status.get("startTime")
        return parse_time(began) + allowed - clock.now() if allowed and began else math.inf

    def _save(self) -> None:
        """Saves the pod on disk: that it was admitted, with which resources, and what it has become."""
        pod = self.pod_with_status
        self._kubelet.files.save(self.paths, pod, self._saved)
        self._saved = pod

    async def _look(self) -> None:
        """Asks the runtime what there is of the pod, and publishes the status that follows from it."""
        self.seen.state = await observe(
            self._kubelet.runtime, self.pod, self.paths, self.seen.state, clock.now()
        )
        self._has_looked = True
        if outcome_of(self.pod, self.seen):
            self.seen.problems.clear()
        self.publish()
        self._prober.follow(self.pod, self.seen.state, self.status.get("podIP", ""))

    async def _stop(self) -> None:
        await self._look()
        while self.seen.state.alive:
            self._hurry.clear()
            async with background(self._stop_containers(), self._keep_looking()):
                await self._hurry.wait()  # also set when the containers have stopped
            await self._look()
        await self._actions.stop_sandboxes(self.seen.state)
        self.seen.stopped = True
        self._kubelet.allocator.release(self.uid)
        await self._look()
        self.stopped.set()

    async def _stop_containers(self) -> None:
        grace = max(0.0, self._kill_at - clock.monotonic())
        await self._actions.stop_all(self.pod_with_status, self.seen.state.alive, grace)
        self._hurry.set()

    async def _keep_looking(self) -> None:
        while True:
            await clock.wait(self._wake, None)
            await self._look()

    async def _release(self) -> None:
        await self._volumes.tear_down()
        self._kubelet.objects.release(self.uid)
        await self._kubelet.cgroups.remove_pod(self.pod)
        await self._kubelet.cgroups.weigh_burstable(self._kubelet.allocator.pods.values())
        self._kubelet.statuses.release(self.uid)
        if self.seen.verdict and self.seen.verdict.reason == "Evicted":  # to win back its disk space
            await self._erase()

    async def _erase(self) -> None:
        for sandbox in await self._kubelet.runtime.sandboxes(self.uid):
            await self._kubelet.runtime.remove_sandbox(sandbox.id)
        for folder in self.paths.logs, self.paths.home:
            await unmount_and_remove(folder)

    async def _until_done(self, step: Callable[[], Awaitable[None]]) -> None:
        """Repeats a step of the pod's end until it works. Giving up would leak a container or a mount."""
        backoff = Backoff(0.1, 10)
        while True:
            try:
                return await step()
            except Exception as error:
                log.error(
                    "Could not end a pod", error, trace=not isinstance(error, OSError), pod=key_of(self.pod)
                )
                await asyncio.sleep(backoff.next_delay())
