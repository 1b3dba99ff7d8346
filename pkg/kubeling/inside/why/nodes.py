"""Why a node is not ready."""

from kubekit.api.core_v1 import Node
from kubekit.apimachinery.objects import condition_of, has_condition
from kubeling.inside.reader import title_of
from kubeling.inside.why.findings import Finding, kubectl, note, some, told

_FIXES = {
    "DiskPressure": "Free some of its disk.",
    "MemoryPressure": "Move pods off it, or give them memory limits.",
    "PIDPressure": "Find the pod that starts so many processes, and delete it.",
    "NetworkUnavailable": "See that the cloud controller manager runs, which makes the route to its pods.",
}


def state_of_node(node: Node) -> Finding:
    ready = has_condition(node, "Ready")
    finding = Finding(f"{title_of(node)} is {'Ready' if ready else 'not ready'}.", healthy=ready)
    if not ready:
        fix = (
            "Bring its machine, its network and its kubelet back. In a lab, `kubeling status` says which is"
            " down, and `kubeling node start` or `kubeling node heal` with its name mends it."
        )
        finding.add(told(condition_of(node, "Ready"), fix) or [Finding("It has never reported.", fix=fix)])
    for condition in node.get("status", {}).get("conditions") or ():
        if condition["type"] != "Ready" and condition["status"] == "True" and condition["type"] in _FIXES:
            finding.add(told(condition, _FIXES[condition["type"]]))
    if taints := [f"{taint['key']}:{taint['effect']}" for taint in node.get("spec", {}).get("taints", ())]:
        finding.add([note(f"Its taints keep pods away: {some(taints)}.")])
    return finding


def cordon_of(node: Node) -> list[Finding]:
    if not node.get("spec", {}).get("unschedulable"):
        return []
    fix = f"When the work on it is done, run {kubectl('', 'uncordon', node['metadata']['name'])}."
    return [Finding("It is cordoned, so it gets no new pods.", fix=fix)]
