"""A pod's status: a pure function of what its worker knows, and of the status before."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from kubekit.api.core_v1 import (
    Container,
    ContainerState,
    ContainerStateTerminated,
    ContainerStatus,
    Pod,
    PodCondition,
    PodStatus,
)
from kubekit.apimachinery.objects import MAX_INT32, Object, with_condition
from kubekit.apimachinery.times import format_time, parse_time
from kubekit.component_helpers.pod_resources import qos_class
from kubekit.component_helpers.pods import is_sidecar
from kubeling.kubelet.pod.plan import Health, ephemeral_containers, is_initialized, will_restart
from kubeling.kubelet.problems import Problem
from kubeling.kubelet.runtime.state import Instance, PodState

RESIZE_CONDITIONS = ("PodResizePending", "PodResizeInProgress")
OWN_CONDITIONS = (
    "PodReadyToStartContainers",
    "Initialized",
    "Ready",
    "ContainersReady",
    "PodScheduled",
    *RESIZE_CONDITIONS,
)
STATUS_LISTS = ("initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses")
_KILLED = 137
_UNKNOWN = "ContainerStatusUnknown"


@dataclass(frozen=True)
class Verdict:
    """Why the kubelet itself fails a pod."""

    reason: str
    message: str
    disruption: bool = False


@dataclass
class Observations:
    runtime_name: str
    host_ip: str
    state: PodState = field(default_factory=PodState)
    health: Health = field(default_factory=Health)
    # By container name: why it is waiting.
    problems: dict[str, Problem] = field(default_factory=dict)
    # By container name: the resources that are in force, where a resize has not got there yet.
    resources_in_force: dict[str, Any] = field(default_factory=dict)
    resize_conditions: dict[str, Problem] = field(default_factory=dict)
    verdict: Verdict | None = None
    # Nothing runs, and nothing will be started again.
    stopped: bool = False


def outcome_of(pod: Pod, seen: Observations) -> str | None:
    """Succeeded or Failed, once no ordinary container will run again."""

    def is_over(container: Container) -> bool:
        instance = seen.state.latest(container["name"])
        if seen.stopped:
            return True
        return bool(
            instance
            and instance.state == "exited"
            and not will_restart(pod, container, instance, seen.health)
        )

    def failed(container: Container) -> bool:
        instance = seen.state.latest(container["name"])
        return instance is None or instance.exit_code != 0

    spec = pod["spec"]
    steps = [container for container in spec.get("initContainers", ()) if not is_sidecar(container)]
    if all(map(is_over, spec["containers"])):
        return "Failed" if seen.verdict or any(map(failed, spec["containers"])) else "Succeeded"
    return "Failed" if any(is_over(container) and failed(container) for container in steps) else None


def pod_status(pod: Pod, seen: Observations, old: PodStatus, now: str) -> PodStatus:
    spec = pod["spec"]
    sandbox = seen.state.sandbox
    own_addresses = list(sandbox.addresses) if sandbox else []
    addresses = (
        [seen.host_ip]
        if spec.get("hostNetwork")
        else own_addresses or [a["ip"] for a in old.get("podIPs", ())]
    )
    status: Object = {
        "observedGeneration": pod["metadata"].get("generation"),
        "phase": _phase(pod, seen, old),
        "reason": seen.verdict.reason if seen.verdict else old.get("reason"),
        "message": seen.verdict.message if seen.verdict else old.get("message"),
        "hostIP": seen.host_ip,
        "hostIPs": [{"ip": seen.host_ip}],
        "podIP": next(iter(addresses), None),
        "podIPs": [{"ip": address} for address in addresses],
        "startTime": old.get("startTime", now),
        "qosClass": qos_class(spec),
    }
    groups = spec.get("initContainers", []), spec["containers"], ephemeral_containers(pod)
    before = {entry["name"]: entry for entry in container_statuses(old)}
    for list_name, containers in zip(STATUS_LISTS, groups, strict=True):
        in_order = (
            containers
            if list_name == "initContainerStatuses"
            else sorted(containers, key=lambda c: c["name"])
        )
        status[list_name] = [
            _container_status(pod, c, list_name, seen, before.get(c["name"], {})) for c in in_order
        ]
    conditions = [c for c in old.get("conditions", ()) if c["type"] in OWN_CONDITIONS]
    current = list(_conditions(pod, cast(PodStatus, status), seen, conditions))
    status["conditions"] = [
        with_condition([c for c in conditions if c["type"] == condition["type"]], condition, now)[0]
        for condition in current
    ]
    if seen.verdict and seen.verdict.disruption:
        target = _condition(pod, "DisruptionTarget", True, "TerminationByKubelet", seen.verdict.message)
        status["conditions"] += with_condition(
            [c for c in old.get("conditions", ()) if c["type"] == target["type"]], target, now
        )
    return cast(PodStatus, {key: value for key, value in status.items() if value})


def rejected_status(pod: Pod, problem: Problem, now: str) -> PodStatus:
    message = f"Pod was rejected: {problem.message}"
    status: PodStatus = {
        "phase": "Failed",
        "reason": problem.reason,
        "message": message,
        "startTime": now,
        "qosClass": qos_class(pod["spec"]),
    }
    if "generation" in pod["metadata"]:  # a static pod has none
        status["observedGeneration"] = pod["metadata"]["generation"]
    return status


def _phase(pod: Pod, seen: Observations, old: PodStatus) -> str:
    """It never goes backward, and is final only when nothing runs any more."""
    if old.get("phase") in ("Succeeded", "Failed"):
        return old["phase"]
    if (outcome := outcome_of(pod, seen)) and not seen.state.alive:
        return "Failed" if seen.verdict else outcome
    all_created = all(seen.state.latest(container["name"]) for container in pod["spec"]["containers"])
    return "Running" if all_created or old.get("phase") == "Running" else "Pending"


def _container_status(
    pod: Pod, container: Container, list_name: str, seen: Observations, old: ContainerStatus
) -> ContainerStatus:
    name = container["name"]
    instance, earlier = [*seen.state.runs_of(name), None, None][:2]
    problem = None if seen.stopped else seen.problems.get(name)
    status: Object = {
        "name": name,
        "image": container["image"],
        "imageID": "",
        "restartCount": 0,
        "lastState": {},
    }
    if instance is None:
        reason = (
            "PodInitializing"
            if pod["spec"].get("initContainers") and list_name != STATUS_LISTS[2]
            else "ContainerCreating"
        )
        status["state"] = {"waiting": {"reason": reason}}
        if seen.stopped and outcome_of(pod, Observations("", "", seen.state)) is None:
            message = "The container could not be located when the pod was terminated"
            unknown = {
                "exitCode": _KILLED,
                "reason": _UNKNOWN,
                "message": message,
                "startedAt": None,
                "finishedAt": None,
            }
            status["state"] = {"terminated": unknown}
    else:
        container_id = f"{seen.runtime_name}://{instance.id}"
        status |= {
            "image": instance.image or container["image"],
            "imageID": instance.image_ref,
            "containerID": container_id,
            "restartCount": min(instance.attempt, MAX_INT32),
            "state": _state_of(instance, seen.runtime_name),
            "lastState": _state_of(earlier, seen.runtime_name)
            if earlier
            else _last_state_before(container_id, old),
        }
    if problem and not (instance and instance.running):
        if instance:
            status["lastState"] = status["state"]
        status["state"] = {"waiting": {"reason": problem.reason, "message": problem.message}}
    status["started"] = seen.health.has_started(container, instance)
    if list_name == "initContainerStatuses" and not is_sidecar(container):
        status["ready"] = instance is not None and instance.state == "exited" and instance.exit_code == 0
    else:
        status["ready"] = list_name != STATUS_LISTS[2] and seen.health.is_ready(container, instance)
    if instance:
        status["resources"] = seen.resources_in_force.get(name, container.get("resources", {}))
    if requests := container.get("resources", {}).get("requests"):
        status["allocatedResources"] = requests
    if mounts := container.get("volumeMounts"):
        status["volumeMounts"] = [
            {"name": mount["name"], "mountPath": mount["mountPath"]}
            | ({"readOnly": True, "recursiveReadOnly": "Disabled"} if mount.get("readOnly") else {})
            for mount in mounts
        ]
    return cast(ContainerStatus, status)


def _state_of(instance: Instance, runtime_name: str) -> ContainerState:
    if instance.state != "exited":
        return {"running": {"startedAt": format_time(instance.started_at)}}
    terminated: Any = {
        "exitCode": instance.exit_code,
        "startedAt": format_time(instance.started_at),
        "finishedAt": format_time(instance.finished_at),
        "containerID": f"{runtime_name}://{instance.id}",
    }
    return {
        "terminated": terminated
        | {k: v for k, v in (("reason", instance.reason), ("message", instance.message)) if v}
    }


def _last_state_before(container_id: str, old: ContainerStatus) -> ContainerState:
    """For when the earlier instance has been collected."""
    for state in old.get("state", {}), old.get("lastState", {}):
        if "terminated" in state and state["terminated"].get("containerID") != container_id:
            return state
    return {}


def container_statuses(status: PodStatus) -> list[ContainerStatus]:
    return [
        *status.get("initContainerStatuses", ()),
        *status.get("containerStatuses", ()),
        *status.get("ephemeralContainerStatuses", ()),
    ]


def _ending_in(entry: ContainerStatus) -> ContainerStateTerminated:
    state = entry["state"]
    if ended := state.get("terminated"):
        return ended
    if "waiting" in state and (ended := entry.get("lastState", {}).get("terminated")):
        return ended
    return {
        "exitCode": _KILLED,
        "reason": _UNKNOWN,
        "startedAt": state.get("running", {}).get("startedAt", ""),
    }


def instances_in(status: PodStatus, now: float) -> Iterator[Instance]:
    """The latest runs that a status tells of, as ended: for containers that the runtime has forgotten."""
    for entry in container_statuses(status):
        if "containerID" not in entry:
            continue
        ended = _ending_in(entry)
        started = parse_time(ended["startedAt"]) if ended.get("startedAt") else now
        finished = parse_time(ended["finishedAt"]) if ended.get("finishedAt") else now
        yield Instance(
            id=entry["containerID"].partition("://")[2],
            name=entry["name"],
            sandbox_id="",
            attempt=max(entry["restartCount"], 0),
            state="exited",
            image=entry["image"],
            image_ref=entry["imageID"],
            started_at=started,
            finished_at=finished,
            exit_code=ended["exitCode"],
            reason=ended.get("reason", ""),
            message=ended.get("message", ""),
        )


def _condition(
    pod: Pod, condition_type: str, holds: bool, reason: str = "", message: str = ""
) -> PodCondition:
    details = {"observedGeneration": pod["metadata"].get("generation"), "reason": reason, "message": message}
    given = {key: value for key, value in details.items() if value}
    return cast(PodCondition, {"type": condition_type, "status": str(holds), "lastProbeTime": None, **given})


def _conditions(
    pod: Pod, status: PodStatus, seen: Observations, old: Sequence[PodCondition]
) -> Iterator[PodCondition]:
    spec = pod["spec"]
    entries: Mapping[str, ContainerStatus] = {
        entry["name"]: entry for entry in (*status["initContainerStatuses"], *status["containerStatuses"])
    }
    over = {"Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(status["phase"])
    for condition_type, problem in seen.resize_conditions.items():
        yield _condition(pod, condition_type, True, problem.reason, problem.message)
    yield _condition(pod, "PodReadyToStartContainers", seen.state.live_sandbox is not None)

    incomplete = [
        c["name"]
        for c in spec.get("initContainers", ())
        if not entries[c["name"]]["started" if is_sidecar(c) else "ready"]
    ]
    was_initialized = any(c["type"] == "Initialized" and c["status"] == "True" for c in old)
    if incomplete and not was_initialized and not is_initialized(pod, seen.state):
        yield _condition(
            pod,
            "Initialized",
            False,
            "ContainersNotInitialized",
            f"containers with incomplete status: [{' '.join(incomplete)}]",
        )
    else:
        yield _condition(pod, "Initialized", True, over if over == "PodCompleted" else "")

    serving = [*filter(is_sidecar, spec.get("initContainers", ())), *spec["containers"]]
    unready = [container["name"] for container in serving if not entries[container["name"]]["ready"]]
    why_not = (
        (over, "")
        if over
        else ("ContainersNotReady", f"containers with unready status: [{' '.join(unready)}]")
        if unready
        else ()
    )
    gate_status = {c["type"]: c["status"] for c in pod.get("status", {}).get("conditions", ())}
    closed = [
        g["conditionType"]
        for g in spec.get("readinessGates", ())
        if gate_status.get(g["conditionType"]) != "True"
    ]
    gated = (
        ("ReadinessGatesNotReady", f"readiness gates that are not True: [{' '.join(closed)}]")
        if closed
        else ()
    )
    yield _condition(pod, "Ready", not (why_not or gated), *(why_not or gated))
    yield _condition(pod, "ContainersReady", not why_not, *why_not)
    yield _condition(pod, "PodScheduled", True)
