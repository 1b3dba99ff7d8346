"""What must hold at every moment, whatever the faults.

The functions judge one state, and hack/chaos puts what its watches saw through them too. `Referee` calls them at
each write of a simulation, and adds what only a simulation can know: who wrote, and what truly runs.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import cast

from kubekit.api.core_v1 import ResourceQuota
from kubekit.apimachinery import clock
from kubekit.apimachinery.objects import Object, controller_of, has_condition, is_terminating, key_of
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.pod_resources import Amounts, add_amounts, amounts_of, pod_requests
from kubekit.component_helpers.quota import in_scope, usage_of
from kubeling.testing.simulation.ledger import Change
from kubeling.testing.simulation.machines import Machine
from kubeling.testing.simulation.traps import Message
from kubeling.testing.simulation.world import KUBELET, World

# By resource: what its objects may not share, and where a spec holds that.
HOLDINGS: dict[str, dict[str, Callable[[Object], Iterable[object]]]] = {
    "services": {
        "cluster IP": lambda spec: [spec.get("clusterIP")],
        "node port": lambda spec: dict.fromkeys(port.get("nodePort") for port in spec.get("ports", ())),
    },
    "nodes": {"pod range": lambda spec: [spec.get("podCIDR")]},
    "persistentvolumeclaims": {"volume": lambda spec: [spec.get("volumeName")]},
}
# The quota controller gives a charge back when no object has followed it for this long.
_LANDING_SECONDS = 0.5
_COLLECTOR = "/generic-garbage-collector"


def given_twice(resource: str, objects: Iterable[Object]) -> Iterator[str]:
    holders = defaultdict(list)
    for obj in objects:
        for what, held_by in HOLDINGS[resource].items():
            for held in held_by(obj["spec"]):
                if held not in (None, "None"):
                    holders[what, held].append(key_of(obj))
    for (what, held), names in holders.items():
        if len(names) > 1:
            yield f"the {what} {held} was given twice: to {' and '.join(sorted(names))}"


def overfull(node: Object, pods: Iterable[Object]) -> Iterator[str]:
    asked: Amounts = {}
    names = []
    for pod in pods:
        asked = add_amounts(asked, {**pod_requests(pod["spec"]), "pods": Quantity.parse("1")})
        names.append(key_of(pod))
    for name, room in amounts_of(node.get("status", {}).get("allocatable")).items():
        if name in asked and asked[name] > room:
            yield f"{key_of(node)} had pods for {asked[name]} {name} of {room}: {' '.join(sorted(names))}"


def over_quota(quota: Object, resource: str, objects: Iterable[Object], now: float) -> Iterator[str]:
    used: Amounts = {}
    for obj in objects:
        if in_scope(cast(ResourceQuota, quota), resource, obj):
            used = add_amounts(used, usage_of(resource, obj, now))
    for name, most in amounts_of(quota["spec"].get("hard")).items():
        if name in used and used[name] > most:
            yield f"{used[name]} {name} were in use under the quota {key_of(quota)} of {most}"


def running_twice(signs_of_life: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Each sign is a pod's name and UID, in the order of time."""
    incarnations: dict[str, list[str]] = defaultdict(list)
    for pod, uid in signs_of_life:
        if uid not in incarnations[pod]:
            incarnations[pod].append(uid)
        elif uid != incarnations[pod][-1]:
            yield f"{pod} still ran as {uid} when it had started as {incarnations[pod][-1]}"


def miscounted(job: Object, successes: range, failures: range) -> Iterator[str]:
    """The ranges are the counts that would be right."""
    for outcome, right in ("succeeded", successes), ("failed", failures):
        counted = job["status"].get(outcome, 0)
        if counted not in right:
            had = right.start if counted < right.start else right.stop - 1
            yield f"{key_of(job)} counted {counted} pods as {outcome}, and had {had}"


def has_ended(pod: Object) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


@dataclass(frozen=True)
class Broken:
    at: float
    promise: str
    detail: str


@dataclass
class _JobPods:
    """The UIDs of one Job's pods."""

    made: set[str] = field(default_factory=set)
    succeeded: set[str] = field(default_factory=set)
    ended: set[str] = field(default_factory=set)  # or began to be deleted
    # Those that succeeded while they were tracked, before anyone had deleted them.
    due: set[str] = field(default_factory=set)


class Referee:
    def __init__(self, world: World) -> None:
        self.broken: list[Broken] = []
        self.found = asyncio.Event()
        # Called on the spot, while the task that broke the promise is still on the stack.
        self.on_broken: Callable[[Broken], object] = lambda _: None
        self._world = world
        self._ledger = world.ledger
        self._slow_to_land: set[str] = set()
        # By node, and then by UID: the pods that a leading scheduler has put there.
        self._scheduled: dict[str, dict[str, Object]] = defaultdict(dict)
        self._job_pods: dict[str, _JobPods] = defaultdict(_JobPods)
        world.ledger.listeners.append(self._judge)
        world.on_pod_start = self._judge_start
        world.on_crash = lambda text: self.report("no_program_crashes", [text])

    def report(self, promise: str, details: Iterable[str]) -> None:
        for detail in details:
            if not any(each.detail == detail for each in self.broken):
                self.broken.append(Broken(round(clock.monotonic(), 3), promise, detail))
                self.found.set()
                self.on_broken(self.broken[-1])

    def _judge(self, change: Change) -> None:
        if change.is_heartbeat:
            return
        if change.resource in HOLDINGS and change.new:
            self.report(
                "nothing_is_given_twice", given_twice(change.resource, self._ledger.all(change.resource))
            )
        if change.resource == "pods":
            self.report("no_node_is_overcommitted", self._overbooked(change))
            self._note_job_pod(change)
        if change.resource == "jobs" and change.new:
            self.report("jobs_count_exactly", self._miscounted(change.new))
        if change.new and not change.old:
            self.report("no_quota_is_exceeded", self._over_quota(change))
        if change.old and change.request and _begins_deletion(change):
            self.report("nothing_live_is_collected", self._wrongly_collected(change, change.request))

    def _overbooked(self, change: Change) -> Iterator[str]:
        """Election is no fence, so a deposed scheduler's binding can land unseen. Then `_judge_start` holds."""
        pod = change.obj
        uid = pod["metadata"]["uid"]
        name = pod["spec"].get("nodeName")
        if not name:
            return
        scheduled = self._scheduled[name]
        is_binding = change.old and not change.old["spec"].get("nodeName")
        if not change.new or has_ended(pod):
            scheduled.pop(uid, None)
        elif is_binding and change.request and not self._world.is_deposed(change.request.sender):
            scheduled[uid] = pod
            if node := self._ledger.objects["nodes"].get(name):
                yield from overfull(node, scheduled.values())
        elif uid in scheduled:
            scheduled[uid] = pod

    def _over_quota(self, change: Change) -> Iterator[str]:
        namespace = change.obj["metadata"].get("namespace")
        quotas = self._ledger.all("resourcequotas", namespace) if namespace else []
        if quotas and change.request and change.at - change.request.arrived_at > _LANDING_SECONDS:
            self._slow_to_land.add(change.obj["metadata"]["uid"])
        for quota in quotas:
            # It binds what was made after the quota controller had first counted.
            if "used" in quota.get("status", {}) and quota["status"].get("hard") == quota["spec"].get("hard"):
                objects = self._ledger.all(change.resource, namespace)
                prompt = [obj for obj in objects if obj["metadata"]["uid"] not in self._slow_to_land]
                # A pod whose grace period has run out counts no more, and by a skewed clock that is any.
                yield from over_quota(quota, _qualified(change), prompt, now=float("inf"))
            else:
                self._slow_to_land.add(change.obj["metadata"]["uid"])

    def _note_job_pod(self, change: Change) -> None:
        pod = change.obj
        uid = pod["metadata"]["uid"]
        owner = controller_of(pod)
        if not owner or owner["kind"] != "Job":
            return
        pods = self._job_pods[owner["uid"]]
        pods.made.add(uid)
        if has_ended(pod) or is_terminating(pod) or not change.new:
            pods.ended.add(uid)
        if pod["status"].get("phase") == "Succeeded":
            pods.succeeded.add(uid)
            if pod["metadata"].get("finalizers") and not is_terminating(pod):
                pods.due.add(uid)

    def _miscounted(self, job: Object) -> Iterator[str]:
        pods = self._job_pods[job["metadata"]["uid"]]
        status = job["status"]
        # Too many is wrong at any time, and too few once the Job is complete.
        least = min(len(pods.due), job["spec"].get("completions", 1))
        successes = range(least if has_condition(job, "Complete") else 0, len(pods.succeeded) + 1)
        # A Job that fails also counts the pods that it cuts short.
        over = pods.made if has_condition(job, "FailureTarget") else pods.ended
        failures = range(max(len(over) - status.get("succeeded", 0), 0) + 1)
        return miscounted(job, successes, failures)

    def _wrongly_collected(self, change: Change, request: Message) -> Iterator[str]:
        old = change.old or {}
        if request.sender.program.name.startswith(KUBELET):
            yield f"{change.resource} {key_of(old)} was deleted by a kubelet, and nobody had asked for that"
        if not request.agent.endswith(_COLLECTOR):
            return
        references = old["metadata"].get("ownerReferences", ())
        if not references:
            yield f"{change.resource} {key_of(old)} was collected, and had no owner"
        for reference in references:
            owner = self._ledger.by_uid.get(reference["uid"])
            if owner and "foregroundDeletion" not in owner["metadata"].get("finalizers", ()):
                yield f"{change.resource} {key_of(old)} was collected while its owner {key_of(owner)} lived"

    def _judge_start(self, machine: Machine, key: str, uid: str) -> None:
        """Whatever the API says: no name runs twice, and no kubelet runs more than fits."""
        machines = self._world.machines.values()
        namesakes = [each for other in machines for each in other.running_pods() if each[0] == key]
        pod = self._ledger.by_uid.get(uid) or self._ledger.objects["pods"].get(key, {"metadata": {}})
        owner = controller_of(pod)
        if owner and owner["kind"] == "StatefulSet":
            self.report("no_stateful_pod_runs_twice", running_twice([*namesakes, *namesakes]))
        if node := self._ledger.objects["nodes"].get(machine.name):
            running = (self._ledger.by_uid.get(its) for _, its in machine.running_pods())
            self.report("no_node_is_overcommitted", overfull(node, filter(None, running)))


def _begins_deletion(change: Change) -> bool:
    return not is_terminating(change.old or {}) and (not change.new or is_terminating(change.new))


def _qualified(change: Change) -> str:
    group = change.obj["apiVersion"].rpartition("/")[0]
    return f"{change.resource}.{group}" if group else change.resource
