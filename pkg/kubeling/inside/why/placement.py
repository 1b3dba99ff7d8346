"""Why a pod has no node: what each node lacked."""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce

from kubekit.api.core_v1 import (
    Node,
    Pod,
    PodTemplateSpec,
    Taint,
)
from kubekit.api.resources import NODES, PERSISTENT_VOLUME_CLAIMS, PODS
from kubekit.apimachinery.objects import Object, condition_of, dig, labels_of
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.node_affinity import required_affinity_matches
from kubekit.component_helpers.pod_resources import Amounts, add_amounts, amounts_of, pod_requests
from kubekit.component_helpers.taints import untolerated
from kubeling.inside.reader import Reader, namespace_of
from kubeling.inside.why.findings import Finding, closest, kubectl, some
from kubeling.inside.why.storage import claims_of, why_unbound

_MOST_GROUPS = 20
_HOLDING_ROOM = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
# The plugins whose rules `lacks_of` knows, and words more exactly than they do.
_KNOWN_PLUGINS = ("NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodeResourcesFit")
# For the others: the field that each judges by.
_FIELDS_OF_PLUGINS = {
    "InterPodAffinity": "affinity",
    "NodePorts": "containers[].ports[].hostPort",
    "PodTopologySpread": "topologySpreadConstraints",
    "VolumeBinding": "volumes",
    "VolumeRestrictions": "volumes",
    "VolumeZone": "volumes",
}


async def why_unplaced(reader: Reader, pod: Pod, path: str) -> list[Finding]:
    """`path` is where the pod's spec is changed."""
    if gates := [gate["name"] for gate in pod["spec"].get("schedulingGates", ())]:
        fix = "Remove them from the pod's spec.schedulingGates, or wait for whoever set them to do so."
        return [Finding(f"Its scheduling gates hold it back: {some(gates)}.", fix=fix)]
    verdict = condition_of(pod, "PodScheduled")
    if not verdict:
        name = pod["spec"]["schedulerName"]
        fix = f"Start that scheduler, or remove {path}.schedulerName to use the default one."
        if name == "default-scheduler":
            fix = "Start kube-scheduler. In a lab, `kubeling status` says whether it runs."
        return [Finding(f"The scheduler {name} has not looked at it. Is it running?", fix=fix)]
    summary = (
        verdict.get("message", "").partition(" preemption:")[0].removesuffix(" no new claims to deallocate,")
    )
    finding = Finding(summary or verdict.get("reason", ""))
    if claims := await _unbound_claims(reader, pod):
        return [finding.add(claims)]
    finding.causes += await _by_node(reader, pod, path)
    if nominated := pod["status"].get("nominatedNodeName"):
        text = f"Pods of lower priority are being evicted from {nominated} to make room."
        finding.causes.append(Finding(text, fix="Wait for them to end."))
    if not finding.causes:
        finding.fix = f"Add a node that suits it, or ask for less in {path}."
    return [finding]


@dataclass
class Lack:
    text: str
    fix: str


def lacks_of(
    pod: Pod | PodTemplateSpec, node: Node, requested: Amounts | None, path: str = "spec"
) -> list[Lack]:
    """`requested` is what the node's pods take, if that is known."""
    spec = pod["spec"]
    name = node["metadata"]["name"]
    effects = "NoSchedule", "NoExecute"
    taints = untolerated(node.get("spec", {}).get("taints", ()), spec.get("tolerations", ()), effects)
    lacks = [_lack_of_toleration(taint, name, path) for taint in taints]
    labels = labels_of(node)
    absent = {key: value for key, value in spec.get("nodeSelector", {}).items() if labels.get(key) != value}
    if absent:
        written = [f"{key}={value}" for key, value in absent.items()]
        text = f"lacks the label {', '.join(written)} of the pod's node selector"
        keys = [closest(key, labels) for key in absent]
        if present := [f"{key}={labels[key]}" for key in keys if key]:
            text += f" (it has {', '.join(present)})"
        label = kubectl("", "label", "--overwrite", "node", name, *written)
        lacks.append(Lack(text, f"Change {path}.nodeSelector, or run {label}."))
    elif not required_affinity_matches(spec, node):
        fix = f"Change {path}.affinity.nodeAffinity, or the node's labels."
        lacks.append(Lack("does not match the pod's node affinity", fix))
    allocatable = amounts_of(node.get("status", {}).get("allocatable"))
    for resource, wanted in _room_for(pod).items():
        free = allocatable.get(resource, Quantity()) - (requested or {}).get(resource, Quantity())
        if wanted and wanted.nanos > free.nanos:
            left = f"{free if free.nanos > 0 else 0} {'in all' if requested is None else 'free'}"
            fix = f"Lower resources.requests.{resource} in {path}.containers, or add a node with more room."
            fix = "Remove some pods, or add a node." if resource == "pods" else fix
            lacks.append(Lack(f"has insufficient {resource} ({wanted} wanted, {left})", fix))
    return lacks


def _lack_of_toleration(taint: Taint, node: str, path: str) -> Lack:
    key = taint["key"]
    if key == "node.kubernetes.io/unschedulable":
        return Lack("is cordoned (unschedulable)", f"Run {kubectl('', 'uncordon', node)}.")
    written = "=".join(filter(None, (key, taint.get("value")))) + f":{taint['effect']}"
    untaint = kubectl("", "taint", "node", node, f"{key}-")
    fix = f"Add {{key: {key}, operator: Exists}} to {path}.tolerations, or run {untaint}."
    if key.startswith("node.kubernetes.io/"):  # the cluster sets these, and would put them back
        fix = f"Mend what `kubeling why node/{node}` finds."
    return Lack(f"has the untolerated taint {written}", fix)


def _room_for(pod: Pod | PodTemplateSpec) -> Amounts:
    return pod_requests(pod["spec"]) | {"pods": Quantity.of(1)}


async def _by_node(reader: Reader, pod: Pod, path: str) -> list[Finding]:
    if not (nodes := await reader.select(NODES)):
        return []
    refused = {
        each["node"]: each for each in dig(await reader.view(PODS, pod, "scheduling"), "refused", default=())
    }
    placed = await reader.select(PODS, fields=_HOLDING_ROOM)
    taken: dict[str, list[Amounts]] = defaultdict(list)
    for other in placed or ():
        taken[other["spec"]["nodeName"]].append(_room_for(other))
    return lacks_by_node(pod, nodes, None if placed is None else taken, refused, path)


def lacks_by_node(
    pod: Pod | PodTemplateSpec,
    nodes: list[Node],
    taken: dict[str, list[Amounts]] | None,
    refused: dict[str, Object],
    path: str = "spec",
) -> list[Finding]:
    """By node name, `taken` has what each of its pods takes, and `refused` the scheduler's own account."""
    groups: dict[str, list[str]] = defaultdict(list)
    fixes: dict[str, str] = {}
    for node in nodes:
        name = node["metadata"]["name"]
        requested = None if taken is None else reduce(add_amounts, taken[name], Amounts())
        lacks = lacks_of(pod, node, requested, path)
        if name in refused and (refused[name]["plugin"] not in _KNOWN_PLUGINS or not lacks):
            plugin = refused[name]["plugin"]
            field = (
                f"{path}.{_FIELDS_OF_PLUGINS[plugin]}"
                if plugin in _FIELDS_OF_PLUGINS
                else f"what {plugin} objects to"
            )
            said = f"{plugin} says: {', '.join(refused[name]['reasons'])}"
            lacks.insert(0, Lack(said, f"Change {field}, or add a node that suits it."))
        unknown = Lack(
            "refused for a reason that only the summary above gives", f"Change that rule in {path}."
        )
        text = "; ".join(lack.text for lack in lacks or [unknown])
        groups[text].append(name)
        fixes.setdefault(text, " ".join(lack.fix for lack in lacks or [unknown]))
    named = list(groups.items())[:_MOST_GROUPS]
    findings = [Finding(f"{some(names)}: {text}", fix=fixes[text]) for text, names in named]
    if others := [name for names in list(groups.values())[_MOST_GROUPS:] for name in names]:
        findings.append(Finding(f"{some(others)}: refused too"))
    return findings


async def _unbound_claims(reader: Reader, pod: Pod) -> list[Finding]:
    findings = []
    for name in claims_of(pod):
        if claim := await reader.find(PERSISTENT_VOLUME_CLAIMS, namespace_of(pod), name):
            findings += await why_unbound(reader, claim)
    return findings
