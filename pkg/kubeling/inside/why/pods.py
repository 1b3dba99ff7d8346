"""Why a pod is not ready, and why a node is not."""

from collections import defaultdict
from collections.abc import Iterable

from kubekit.api.core_v1 import (
    Container,
    ContainerStatus,
    Event,
    Node,
    Pod,
    Probe,
)
from kubekit.api.resources import NODES
from kubekit.apimachinery.objects import condition_of, has_condition, is_terminating
from kubeling.inside.reader import Reader, title_of
from kubeling.inside.why.findings import Finding, counted, some, told
from kubeling.inside.why.placement import why_unplaced

_MOST_EXAMINED = 3
_IMAGE_TROUBLE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")


def state_of(pod: Pod) -> str:
    """One word, much like kubectl's STATUS."""
    status = pod.get("status", {})
    if is_terminating(pod):
        return "Terminating"
    if status.get("phase") in ("Succeeded", "Failed"):
        return str(status.get("reason") or status["phase"])
    if has_condition(pod, "Ready"):
        return "Ready"
    waits = (each.get("state", {}).get("waiting", {}).get("reason") for each in _statuses(pod))
    return next(filter(None, waits), "NotReady" if status.get("phase") == "Running" else "Pending")


async def why_pod(reader: Reader, pod: Pod) -> Finding:
    title = title_of(pod)
    node = pod["spec"].get("nodeName")
    status = pod.get("status", {})
    if is_terminating(pod):
        causes = told(condition_of(pod, "DisruptionTarget")) + await _trouble_of_node(reader, node)
        return Finding(
            f"{title} is being deleted{f', and goes once {node} has stopped it' if node else ''}.", causes
        )
    if status.get("phase") == "Succeeded":
        return Finding(f"{title} has completed.", healthy=True)
    if status.get("phase") == "Failed":
        return Finding(f"{title} has failed.", told(status) + await _trouble_of_containers(reader, pod))
    if not node:
        return Finding(f"{title} is Pending: it has no node.", await why_unplaced(reader, pod))
    if has_condition(pod, "Ready"):
        restarts = [
            Finding(
                f"Container {each['name']} had {counted(each['restartCount'], 'restart')}; {_last_exit(each)}."
            )
            for each in _statuses(pod)
            if each.get("restartCount")
        ]
        return Finding(f"{title} is Running and Ready on {node}.", restarts, healthy=True)
    causes = await _trouble_of_node(reader, node) or await _trouble_of_containers(reader, pod)
    causes = causes or told(await reader.warning(pod)) or told(condition_of(pod, "Ready"))
    return Finding(
        f"{title} is not ready on {node}.", causes or [Finding("Its kubelet has not started it yet.")]
    )


async def why_pods(reader: Reader, pods: Iterable[Pod]) -> list[Finding]:
    """Of those that are in trouble. One speaks for all that are in the same state."""
    groups: dict[str, list[Pod]] = defaultdict(list)
    for pod in pods:
        if (state := state_of(pod)) not in ("Ready", "Succeeded"):
            groups[state].append(pod)
    findings = []
    for first, *others in sorted(groups.values(), key=lambda group: is_terminating(group[0]))[
        :_MOST_EXAMINED
    ]:
        findings.append(await why_pod(reader, first))
        if others:
            names = some(other["metadata"]["name"] for other in others)
            findings.append(Finding(f"Also {state_of(first)}: {names}."))
    return findings


async def why_node(_: Reader, node: Node) -> Finding:
    ready = has_condition(node, "Ready")
    causes = [
        finding
        for condition in (node.get("status", {}).get("conditions") or ())
        if (not ready if condition["type"] == "Ready" else condition["status"] == "True")
        for finding in told(condition)
    ]
    taints = [f"{taint['key']}:{taint['effect']}" for taint in node.get("spec", {}).get("taints", ())]
    causes += [Finding(f"Its taints keep pods away: {some(taints)}.")] * bool(taints)
    return Finding(f"{title_of(node)} is {'Ready' if ready else 'not ready'}.", causes, healthy=ready)


async def _trouble_of_node(reader: Reader, name: str | None) -> list[Finding]:
    if not name:
        return []
    if not (node := await reader.find(NODES, "", name)):
        return [] if "nodes" in reader.unseen else [Finding(f"There is no node named {name}.")]
    finding = await why_node(reader, node)
    return [] if finding.healthy else [finding]


def _statuses(pod: Pod) -> list[ContainerStatus]:
    return [
        *pod.get("status", {}).get("initContainerStatuses", ()),
        *pod.get("status", {}).get("containerStatuses", ()),
    ]


async def _trouble_of_containers(reader: Reader, pod: Pod) -> list[Finding]:
    specs = {
        each["name"]: each for each in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
    }
    findings = []
    for status in _statuses(pod):
        warnings = [
            event
            for event in await reader.events(pod)
            if event.get("type") == "Warning"
            and f"{{{status['name']}}}" in event["involvedObject"].get("fieldPath", "")
        ]
        if (
            status["name"] in specs
            and not status.get("ready")
            and (finding := _trouble_of_container(specs[status["name"]], status, warnings))
        ):
            findings.append(finding)
    return findings


def _trouble_of_container(spec: Container, status: ContainerStatus, warnings: list[Event]) -> Finding | None:
    subject = f"Container {spec['name']}"
    state = status.get("state", {})
    waiting = state.get("waiting", {}).get("reason")
    probed = [event for event in warnings if event.get("reason") == "Unhealthy"]
    probe_said = told(probed[-1]) if probed else []
    if waiting in _IMAGE_TROUBLE:
        pulls = [event for event in warnings if "pull image" in event.get("message", "")]
        causes = told(pulls[-1] if pulls else state["waiting"])
        return Finding(f"{subject} cannot get its image {spec['image']} ({waiting}).", causes)
    if waiting == "CrashLoopBackOff":
        restarts = counted(status.get("restartCount", 0), "restart")
        return Finding(
            f"{subject} is in CrashLoopBackOff after {restarts}; {_last_exit(status)}.", probe_said
        )
    if waiting:
        return (
            None
            if waiting in _ORDINARY_WAITS
            else Finding(f"{subject} cannot start.", told(state["waiting"]))
        )
    if "terminated" in state:
        return Finding(f"{subject} has ended; {_last_exit(status)}.", probe_said)
    which = "readiness" if status.get("started") else "startup"
    if probe := spec.get("readinessProbe") if status.get("started") else spec.get("startupProbe"):
        return Finding(
            f"{subject} runs, but its {which} probe ({_action_of(probe)}) has not passed.", probe_said
        )
    return Finding(f"{subject} is still running.") if "running" in state else None


def _last_exit(status: ContainerStatus) -> str:
    ended = status.get("state", {}).get("terminated") or status.get("lastState", {}).get("terminated")
    if not ended:
        return "how it last ended is not known"
    details = "".join(f" ({finding.text})" for finding in told(ended))
    return f"its last exit code was {ended['exitCode']}{details}"


def _action_of(probe: Probe) -> str:
    if "exec" in probe:
        return " ".join(probe["exec"].get("command", ()))
    if "httpGet" in probe:
        return f"GET {probe['httpGet'].get('path', '/')} on port {probe['httpGet']['port']}"
    return f"port {probe.get('tcpSocket', {}).get('port') or probe.get('grpc', {}).get('port')}"
