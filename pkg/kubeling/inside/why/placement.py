"""Why a pod has no node: what each node lacked."""

from collections import defaultdict
from functools import reduce

from kubekit.api.core_v1 import (
    Node,
    Pod,
    PodTemplateSpec,
)
from kubekit.api.resources import NODES, PERSISTENT_VOLUME_CLAIMS, PODS
from kubekit.apimachinery.objects import Object, condition_of, dig, labels_of
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.node_affinity import required_affinity_matches
from kubekit.component_helpers.pod_resources import Amounts, add_amounts, amounts_of, pod_requests
from kubekit.component_helpers.taints import untolerated
from kubeling.inside.reader import Reader, namespace_of
from kubeling.inside.why.findings import Finding, some, told

_MOST_GROUPS = 20
_HOLDING_ROOM = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
# The plugins whose rules `lacks_of` knows, and words more exactly than they do.
_KNOWN_PLUGINS = ("NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodeResourcesFit")


async def why_unplaced(reader: Reader, pod: Pod) -> list[Finding]:
    if gates := [gate["name"] for gate in pod["spec"].get("schedulingGates", ())]:
        return [Finding(f"Its scheduling gates hold it back: {some(gates)}.")]
    verdict = condition_of(pod, "PodScheduled")
    if not verdict:
        return [Finding(f"The scheduler {pod['spec']['schedulerName']} has not looked at it. Is it running?")]
    summary = (
        verdict.get("message", "").partition(" preemption:")[0].removesuffix(" no new claims to deallocate,")
    )
    findings = [Finding(summary or verdict.get("reason", "")), *await _by_node(reader, pod)]
    if nominated := pod["status"].get("nominatedNodeName"):
        findings.append(Finding(f"Pods of lower priority are being evicted from {nominated} to make room."))
    return findings + await _unbound_claims(reader, pod)


def lacks_of(pod: Pod | PodTemplateSpec, node: Node, requested: Amounts | None) -> list[str]:
    """`requested` is what the node's pods take, if that is known."""
    spec = pod["spec"]
    lacks = []
    taints = untolerated(
        node.get("spec", {}).get("taints", ()), spec.get("tolerations", ()), ("NoSchedule", "NoExecute")
    )
    for taint in taints:
        written = "=".join(filter(None, (taint["key"], taint.get("value")))) + f":{taint['effect']}"
        cordon = taint["key"] == "node.kubernetes.io/unschedulable"
        lacks.append("is cordoned (unschedulable)" if cordon else f"has the untolerated taint {written}")
    labels = labels_of(node)
    missing = [
        f"{key}={value}" for key, value in spec.get("nodeSelector", {}).items() if labels.get(key) != value
    ]
    if missing:
        lacks.append(f"lacks the label {', '.join(missing)} of the pod's node selector")
    elif not required_affinity_matches(spec, node):
        lacks.append("does not match the pod's node affinity")
    allocatable = amounts_of(node.get("status", {}).get("allocatable"))
    for name, wanted in _room_for(pod).items():
        free = allocatable.get(name, Quantity()) - (requested or {}).get(name, Quantity())
        if wanted and wanted.nanos > free.nanos:
            left = f"{free if free.nanos > 0 else 0} {'in all' if requested is None else 'free'}"
            lacks.append(f"has insufficient {name} ({wanted} wanted, {left})")
    return lacks


def _room_for(pod: Pod | PodTemplateSpec) -> Amounts:
    return pod_requests(pod["spec"]) | {"pods": Quantity.of(1)}


async def _by_node(reader: Reader, pod: Pod) -> list[Finding]:
    if not (nodes := await reader.select(NODES)):
        return []
    refused = {
        each["node"]: each for each in dig(await reader.view(PODS, pod, "scheduling"), "refused", default=())
    }
    placed = await reader.select(PODS, fields=_HOLDING_ROOM)
    taken: dict[str, list[Amounts]] = defaultdict(list)
    for other in placed or ():
        taken[other["spec"]["nodeName"]].append(_room_for(other))
    return lacks_by_node(pod, nodes, None if placed is None else taken, refused)


def lacks_by_node(
    pod: Pod | PodTemplateSpec,
    nodes: list[Node],
    taken: dict[str, list[Amounts]] | None,
    refused: dict[str, Object],
) -> list[Finding]:
    """By node name, `taken` has what each of its pods takes, and `refused` the scheduler's own account."""
    groups: dict[str, list[str]] = defaultdict(list)
    for node in nodes:
        name = node["metadata"]["name"]
        lacks = lacks_of(pod, node, None if taken is None else reduce(add_amounts, taken[name], Amounts()))
        if name in refused and (refused[name]["plugin"] not in _KNOWN_PLUGINS or not lacks):
            lacks.insert(0, f"{refused[name]['plugin']} says: {', '.join(refused[name]['reasons'])}")
        groups["; ".join(lacks) or "refused for a reason that only the summary above gives"].append(name)
    findings = [Finding(f"{some(names)}: {lacks}") for lacks, names in list(groups.items())[:_MOST_GROUPS]]
    others = [name for names in list(groups.values())[_MOST_GROUPS:] for name in names]
    return findings + [Finding(f"{some(others)}: refused too")] * bool(others)


async def _unbound_claims(reader: Reader, pod: Pod) -> list[Finding]:
    findings = []
    for volume in pod["spec"].get("volumes", ()):
        name = volume.get("persistentVolumeClaim", {}).get("claimName")
        claim = await reader.find(PERSISTENT_VOLUME_CLAIMS, namespace_of(pod), name) if name else None
        if claim and claim.get("status", {}).get("phase") != "Bound":
            latest = (await reader.events(claim))[-1:]
            findings.append(Finding(f"Its claim {name} is not bound.", told(latest[0] if latest else None)))
    return findings
