"""What `kubectl get pods` shows, above all the one word that sums up a pod's state."""

from typing import NamedTuple

from kubekit.api.core_v1 import ContainerStateTerminated, ContainerStatus, Pod
from kubekit.apimachinery.objects import condition_of, has_condition, is_terminating
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, age_of, text_column
from kubekit.apiserver.registry.strategy import Column
from kubekit.component_helpers.pods import is_finished, is_ready, is_sidecar


class _Progress(NamedTuple):
    """How far the init containers have come."""

    obstacle: str  # empty once they are through
    seen: list[ContainerStatus]
    sidecars: list[ContainerStatus]


def _init_progress(pod: Pod) -> _Progress:
    declared = pod["spec"].get("initContainers", [])
    sidecar_names = {container["name"] for container in declared if is_sidecar(container)}
    seen = []
    sidecars = []
    obstacle = ""
    for index, status in enumerate(pod["status"].get("initContainerStatuses", ())):
        seen.append(status)
        if status["name"] in sidecar_names:
            sidecars.append(status)
        ended = status.get("state", {}).get("terminated")
        waiting = status.get("state", {}).get("waiting", {}).get("reason")
        if (ended and ended["exitCode"] == 0) or (status["name"] in sidecar_names and status.get("started")):
            continue
        if ended:
            obstacle = _ending(ended)
        else:
            obstacle = waiting if waiting and waiting != "PodInitializing" else f"{index}/{len(declared)}"
        break
    return _Progress(obstacle, seen, sidecars)


def _ending(ended: ContainerStateTerminated) -> str:
    return ended.get("reason") or (
        f"Signal:{ended['signal']}" if "signal" in ended else f"ExitCode:{ended['exitCode']}"
    )


def _is_initializing(pod: Pod, progress: _Progress) -> bool:
    return bool(progress.obstacle) and not has_condition(pod, "Initialized")


def _is_serving(status: ContainerStatus) -> bool:
    return status["ready"] and "running" in status["state"]


def _status(pod: Pod) -> str:
    status = pod["status"]
    progress = _init_progress(pod)
    if is_terminating(pod) and status.get("reason") == "NodeLost":
        return "Unknown"
    if is_terminating(pod) and not is_finished(pod):
        return "Terminating"
    word = status.get("reason") or status.get("phase", "")
    if (condition_of(pod, "PodScheduled") or {}).get("reason") == "SchedulingGated":
        word = "SchedulingGated"
    if progress.obstacle:
        word = f"Init:{progress.obstacle}"
    if _is_initializing(pod, progress):
        return word
    containers = status.get("containerStatuses", [])
    failure = ""
    for container in reversed(containers):
        ended = container["state"].get("terminated")
        word = container.get("state", {}).get("waiting", {}).get("reason") or (
            _ending(ended) if ended else word
        )
        failure = word if ended and ended["exitCode"] else failure
    if word != "Completed":
        return word
    running = any(map(_is_serving, containers))
    return "Running" if running and is_ready(pod) else failure or ("NotReady" if running else word)


def _ready(pod: Pod) -> str:
    progress = _init_progress(pod)
    spec = pod["spec"]
    ready = sum(bool(status.get("started") and status["ready"]) for status in progress.sidecars)
    if not _is_initializing(pod, progress):
        ready += sum(map(_is_serving, pod["status"].get("containerStatuses", ())))
    return f"{ready}/{len(spec['containers']) + sum(map(is_sidecar, spec.get('initContainers', ())))}"


def _restarts(pod: Pod) -> str:
    progress = _init_progress(pod)
    running = [*progress.sidecars, *pod["status"].get("containerStatuses", ())]
    counted = progress.seen if _is_initializing(pod, progress) else running
    count = sum(status["restartCount"] for status in counted)
    endings = (status.get("lastState", {}).get("terminated", {}) for status in counted)
    last = max((ending.get("finishedAt") or "" for ending in endings), default="")
    return f"{count} ({age_of(last)} ago)" if count and last else str(count)


def _readiness_gates(pod: Pod) -> str:
    gates = pod["spec"].get("readinessGates")
    return (
        f"{sum(has_condition(pod, gate['conditionType']) for gate in gates)}/{len(gates)}" if gates else NONE
    )


COLUMNS = [
    NAME,
    Column("Ready", _ready),
    Column("Status", _status),
    Column("Restarts", _restarts),
    AGE,
    text_column("IP", "status.podIP", NONE, wide=True),
    text_column("Node", "spec.nodeName", NONE, wide=True),
    text_column("Nominated Node", "status.nominatedNodeName", NONE, wide=True),
    Column("Readiness Gates", _readiness_gates, wide=True),
]
