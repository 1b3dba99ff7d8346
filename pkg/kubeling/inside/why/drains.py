"""Why a PodDisruptionBudget lets no pod go, and so why the drain of a node does not end."""

from kubekit.api.core_v1 import Node, Pod
from kubekit.api.policy_v1 import PodDisruptionBudget
from kubekit.api.resources import POD_DISRUPTION_BUDGETS, PODS
from kubekit.apimachinery.objects import controller_of, is_terminating, key_of, labels_of
from kubekit.apimachinery.selectors import Selector
from kubekit.component_helpers.pods import is_active, is_ready
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.findings import Finding, counted, kubectl, note, some, told
from kubeling.inside.why.nodes import cordon_of, state_of_node
from kubeling.inside.why.pods import why_pods
from kubeling.inside.why.selection import why_none_selected


async def why_node(reader: Reader, node: Node) -> Finding:
    finding = state_of_node(node)
    cordon = cordon_of(node)
    if cordon:
        finding.text = f"{finding.text.removesuffix('.')}, and cordoned."
    pods = await reader.select(PODS, fields=f"spec.nodeName={node['metadata']['name']}") or []
    to_evict = [pod for pod in pods if is_active(pod) and _owner_kind(pod) not in ("DaemonSet", "Node")]
    for budget in await reader.select(POD_DISRUPTION_BUDGETS) or ():
        held = [pod for pod in to_evict if _covers(budget, pod) and _holds(budget, pod)]
        text = f"A drain cannot evict {some(map(key_of, held))}, because of {title_of(budget)}."
        if held:
            finding.add([Finding(text, [await why_budget(reader, budget)]) if cordon else note(text)])
    if cordon and (bare := [pod for pod in to_evict if not _owner_kind(pod)]):
        text = f"A drain refuses pods that nothing would replace: {some(map(key_of, bare))}."
        finding.add([Finding(text, fix="Delete them, or give `kubectl drain` the option --force.")])
    if cordon:
        finding.add(await why_pods(reader, filter(is_terminating, pods)))
    return finding.add(cordon)


async def why_budget(reader: Reader, budget: PodDisruptionBudget) -> Finding:
    title = title_of(budget)
    namespace = namespace_of(budget)
    status = budget.get("status", {})
    allowed = status.get("disruptionsAllowed", 0)
    everyone = await reader.select(PODS, namespace)
    pods = [pod for pod in everyone or () if _covers(budget, pod) and is_active(pod)]
    if everyone is not None and not pods:
        selector = Selector.from_api(budget.get("spec", {}).get("selector"))
        return Finding(
            f"{title} protects no pod.",
            [await why_none_selected(reader, namespace, selector, "spec.selector")],
        )
    finding = Finding(f"{title} allows {counted(allowed, 'eviction')} now.", healthy=allowed > 0)
    for other in await reader.select(POD_DISRUPTION_BUDGETS, namespace) or ():
        if title_of(other) != title and any(_covers(other, pod) for pod in pods):
            text = f"{title_of(other)} covers the same pods, and a pod with two budgets cannot be evicted."
            finding.add([Finding(text, fix="Delete one of them, or narrow its spec.selector.")])
    if allowed:
        return finding
    finding.text = f"{title} allows no eviction, so it blocks a drain."
    healthy = status.get("currentHealthy", 0)
    desired = status.get("desiredHealthy", 0)
    cause = Finding(f"It wants {counted(desired, 'pod')} to stay ready, and {healthy} of {len(pods)} are.")
    edit = kubectl(namespace, "edit", "pdb", budget["metadata"]["name"])
    if "maxUnavailable" in budget["spec"]:
        cause.fix = f"Raise spec.maxUnavailable with {edit}."
    else:
        cause.fix = f"Run more replicas, or lower spec.minAvailable with {edit}."
    cause.causes += await why_pods(reader, pods)
    conditions = status.get("conditions") or ()
    failures = [each for each in conditions if each.get("reason") == "SyncFailed"]
    fix = "Write spec.minAvailable as a plain number, which needs no workload to count from."
    return finding.add(told(failures[0], fix) if failures else [cause])


def _owner_kind(pod: Pod) -> str:
    owner = controller_of(pod)
    return owner["kind"] if owner else ""


def _covers(budget: PodDisruptionBudget, pod: Pod) -> bool:
    selector = Selector.from_api(budget.get("spec", {}).get("selector"))
    return namespace_of(pod) == namespace_of(budget) and selector.matches(labels_of(pod))


def _holds(budget: PodDisruptionBudget, pod: Pod) -> bool:
    status = budget.get("status", {})
    if is_ready(pod):
        return not status.get("disruptionsAllowed")
    always = budget["spec"].get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
    short = status.get("currentHealthy", 0) < status.get("desiredHealthy", 0)
    return short and not always and pod["status"].get("phase") != "Pending"
