"""Why a pod is not ready, or will not stay so."""

from collections import defaultdict
from collections.abc import Iterable

from kubekit.api.core_v1 import Pod
from kubekit.api.resources import JOBS, NODES, PERSISTENT_VOLUME_CLAIMS, REPLICA_SETS
from kubekit.apimachinery.objects import AnyObject, condition_of, controller_of, has_condition, is_terminating
from kubekit.component_helpers.process_pods import is_process_pod
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.containers import statuses_of, why_containers
from kubeling.inside.why.findings import Finding, kubectl, some, told
from kubeling.inside.why.nodes import state_of_node
from kubeling.inside.why.placement import why_unplaced
from kubeling.inside.why.pod_specs import broken_references
from kubeling.inside.why.storage import claims_of, why_claim

_MOST_EXAMINED = 3


def state_of(pod: Pod) -> str:
    """One word, much like kubectl's STATUS."""
    status = pod.get("status", {})
    if is_terminating(pod):
        return "Terminating"
    if status.get("phase") in ("Succeeded", "Failed"):
        return str(status.get("reason") or status["phase"])
    if has_condition(pod, "Ready"):
        return "Ready"
    waits = (each.get("state", {}).get("waiting", {}).get("reason") for each in statuses_of(pod))
    return next(filter(None, waits), "NotReady" if status.get("phase") == "Running" else "Pending")


async def why_pod(reader: Reader, pod: Pod) -> Finding:
    path, how = await _where_to_change(reader, pod)
    finding = await _why_pod(reader, pod, path)
    if not finding.healthy and _names_field(finding, path):
        finding.fix = how
    return finding


async def why_pods(reader: Reader, pods: Iterable[Pod]) -> list[Finding]:
    """Of those that are in trouble. One speaks for all that are in the same state: the one that restarts most."""
    groups: dict[str, list[Pod]] = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: -sum(each.get("restartCount", 0) for each in statuses_of(pod))):
        if (state := state_of(pod)) != "Succeeded":
            groups[state].append(pod)
    findings = []
    worst_first = sorted(groups, key=lambda state: (state == "Terminating", state == "Ready"))
    for state in worst_first[:_MOST_EXAMINED]:
        first, *others = groups[state]
        if (finding := await why_pod(reader, first)).healthy:
            continue
        if others and state != "Ready":
            names = some(other["metadata"]["name"] for other in others)
            finding.text += f" Also {state}: {names}."
        findings.append(finding)
    return findings


async def _why_pod(reader: Reader, pod: Pod, path: str) -> Finding:
    title = title_of(pod)
    node = pod["spec"].get("nodeName")
    status = pod.get("status", {})
    if is_terminating(pod):
        return await _why_terminating(reader, pod)
    if is_process_pod(pod):
        return _why_process(pod)
    if status.get("phase") == "Succeeded":
        return Finding(f"{title} has completed.", healthy=True)
    if status.get("phase") == "Failed":
        causes = told(status, _fix_of_failure(status.get("reason", ""), path))
        if status.get("reason") == "DeadlineExceeded":  # the kubelet ended its containers, which did no wrong
            return Finding(f"{title} has failed.", causes)
        return Finding(f"{title} has failed.", causes + await why_containers(reader, pod, path))
    broken = await broken_references(reader, namespace_of(pod), pod["spec"], path)
    if not node:
        # The scheduler would only repeat that a claim is missing.
        no_claim = any(PERSISTENT_VOLUME_CLAIMS.kind in each.text for each in broken)
        unplaced = [] if no_claim else await why_unplaced(reader, pod, path)
        return Finding(f"{title} is Pending: it has no node.", unplaced + broken)
    of_node = await _trouble_of_node(reader, node)
    if has_condition(pod, "Ready"):
        causes = of_node or await why_containers(reader, pod, path)
        causes += [Finding("It names something that is not there.", broken)] if broken else []
        if all(cause.healthy for cause in causes):
            return Finding(f"{title} is Running and Ready on {node}.", causes, healthy=True)
        return Finding(f"{title} is Ready on {node} at this moment, but it is in trouble.", causes)
    causes = of_node or broken or await why_containers(reader, pod, path)
    if all(cause.healthy for cause in causes):
        causes += await _why_not_started(reader, pod, path)
    return Finding(f"{title} is not ready on {node}.", causes)


def _fix_of_failure(reason: str, path: str) -> str:
    """By the reason for which a kubelet has refused or ended a pod."""
    fixes = {
        "DeadlineExceeded": f"Raise {path}.activeDeadlineSeconds, or remove it.",
        "NodeAffinity": f"Change {path}.nodeSelector or {path}.affinity to suit its node, or remove {path}.nodeName.",
        "NodePorts": f"Change {path}.containers[].ports[].hostPort, or remove {path}.nodeName.",
    }
    return fixes.get(reason, f"Change the limit or the request in {path} that this is about.")


def _why_process(pod: Pod) -> Finding:
    """A lab shows its own programs as pods, which have no Node and no container."""
    text = f"{title_of(pod)} stands for one of the lab's own programs"
    if has_condition(pod, "Ready"):
        return Finding(f"{text}, which is running.", healthy=True)
    log = kubectl(namespace_of(pod), "logs", pod["metadata"]["name"])
    return Finding(f"{text}, which is not running.", fix=f"Read {log}, and see `kubeling status`.")


async def _why_terminating(reader: Reader, pod: Pod) -> Finding:
    node = pod["spec"].get("nodeName")
    text = f"{title_of(pod)} is being deleted{f', and goes once {node} has stopped it' if node else ''}."
    of_node = await _trouble_of_node(reader, node)
    finding = Finding(text, told(condition_of(pod, "DisruptionTarget")) + of_node)
    if of_node:
        force = kubectl(namespace_of(pod), "delete", title_of(pod), "--force")
        finding.fix = f"If its node is gone for good, run {force}."
    elif not pod["metadata"].get("finalizers"):
        finding.fix = (
            f"Wait: it has {pod['metadata'].get('deletionGracePeriodSeconds', 0)} s to end by itself."
        )
    return finding


async def _why_not_started(reader: Reader, pod: Pod, path: str) -> list[Finding]:
    """No container is at fault."""
    for name in claims_of(pod):
        claim = await reader.find(PERSISTENT_VOLUME_CLAIMS, namespace_of(pod), name)
        if claim and not (of_claim := await why_claim(reader, claim)).healthy:
            return [of_claim]
    if has_condition(pod, "ContainersReady"):
        gates = [gate["conditionType"] for gate in pod["spec"].get("readinessGates", ())]
        if closed := [gate for gate in gates if not has_condition(pod, gate)]:
            fix = f"Start the controller that sets that condition, or remove it from {path}.readinessGates."
            return [Finding(f"Its readiness gate {some(closed)} is not true.", fix=fix)]
    if warning := await reader.warning(pod):
        field = f"{path}.volumes" if warning.get("reason") == "FailedMount" else path
        return told(warning, f"Change what this names, in {field} or on the node.")
    fix = "Wait a moment, and ask again. If it stays so, read the kubelet's log: in a lab, `kubeling logs kubelet`."
    return told(condition_of(pod, "Ready"), fix) or [Finding("Its kubelet has not started it yet.", fix=fix)]


async def _trouble_of_node(reader: Reader, name: str | None) -> list[Finding]:
    node = await reader.find(NODES, "", name or "")
    return [state_of_node(node)] if node and not has_condition(node, "Ready") else []


async def _where_to_change(reader: Reader, pod: Pod) -> tuple[str, str]:
    """The path of its spec in the object that people edit, and how to edit that."""
    namespace = namespace_of(pod)
    owner = controller_of(pod)
    if not owner or owner["kind"] == "Node":
        return "spec", "To change a pod, edit its manifest and run `kubectl replace --force -f FILE`."
    between: AnyObject | None = None
    if owner["kind"] == "ReplicaSet":
        between = await reader.find(REPLICA_SETS, namespace, owner["name"])
    elif owner["kind"] == "Job":
        between = await reader.find(JOBS, namespace, owner["name"])
    owner = (between and controller_of(between)) or owner
    title = f"{owner['kind'].lower()}/{owner['name']}"
    if owner["kind"] == "Job":
        return (
            "spec.template.spec",
            f"Make the change in the manifest of {title}, and run `kubectl replace --force -f FILE`.",
        )
    path = "spec.jobTemplate.spec.template.spec" if owner["kind"] == "CronJob" else "spec.template.spec"
    return path, f"Make the change with {kubectl(namespace, 'edit', title)}."


def _names_field(finding: Finding, path: str) -> bool:
    """Whether a fix is a change of the pod's spec. Those under a claim are about the claim's."""
    causes = [cause for cause in finding.causes if not cause.text.startswith("persistentvolumeclaim/")]
    return f" {path}." in finding.fix or any(_names_field(cause, path) for cause in causes)
