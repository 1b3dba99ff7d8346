"""What a node's conditions say, and the taints that follow from them."""

from collections.abc import Collection

from kubekit.api.core_v1 import Node, NodeCondition, Taint
from kubekit.apimachinery.objects import condition_of, has_condition, with_condition
from kubekit.component_helpers.taints import NOT_READY, UNREACHABLE, UNSCHEDULABLE

_REPORTED = ("Ready", "MemoryPressure", "DiskPressure", "PIDPressure")
_FAILURE_TAINTS = {"False": NOT_READY, "Unknown": UNREACHABLE}
_CONDITION_TAINTS = {
    ("Ready", "False"): NOT_READY,
    ("Ready", "Unknown"): UNREACHABLE,
    ("MemoryPressure", "True"): "node.kubernetes.io/memory-pressure",
    ("DiskPressure", "True"): "node.kubernetes.io/disk-pressure",
    ("PIDPressure", "True"): "node.kubernetes.io/pid-pressure",
    ("NetworkUnavailable", "True"): "node.kubernetes.io/network-unavailable",
}


def readiness(node: Node) -> str | None:
    """True, False or Unknown; None for a node that has never reported."""
    ready = condition_of(node, "Ready")
    return ready["status"] if ready else None


def has_failed(node: Node) -> bool:
    return readiness(node) in _FAILURE_TAINTS


def silenced_conditions(node: Node, now: str) -> list[NodeCondition]:
    """The conditions of a node that is no longer heard from."""
    conditions: list[NodeCondition] = node.get("status", {}).get("conditions") or []
    for condition_type in _REPORTED:
        unknown: NodeCondition = {"type": condition_type, "status": "Unknown"}
        last = condition_of(node, condition_type)
        if last is None:
            unknown["reason"] = "NodeStatusNeverUpdated"
            unknown["message"] = "Kubelet never posted node status."
            unknown["lastHeartbeatTime"] = node["metadata"]["creationTimestamp"]
        elif last["status"] != "Unknown":
            unknown["reason"] = "NodeStatusUnknown"
            unknown["message"] = "Kubelet stopped posting node status."
            if last.get("lastHeartbeatTime"):
                unknown["lastHeartbeatTime"] = last["lastHeartbeatTime"]
        else:
            continue
        conditions = with_condition(conditions, unknown, now)
    return conditions


def taints_of(node: Node) -> list[Taint]:
    return node["spec"].get("taints") or []


def is_being_emptied(node: Node) -> bool:
    return any(t["effect"] == "NoExecute" and t["key"] in _FAILURE_TAINTS.values() for t in taints_of(node))


def wanted_taints(node: Node, now: str, *, by_condition: bool, evict: bool) -> list[Taint]:
    """Without `by_condition` no NoSchedule taint is added, but one that has lost its cause still goes."""
    keys = [key for state, key in _CONDITION_TAINTS.items() if has_condition(node, *state)]
    if node["spec"].get("unschedulable"):
        keys.append(UNSCHEDULABLE)
    taints = taints_of(node)
    if not by_condition:
        keys = [taint["key"] for taint in taints if taint["effect"] == "NoSchedule" and taint["key"] in keys]
    taints = _with_keys(taints, "NoSchedule", {*_CONDITION_TAINTS.values(), UNSCHEDULABLE}, keys, now)
    if (ready := readiness(node)) is None:
        return taints
    keys = [_FAILURE_TAINTS[ready]] if evict and ready in _FAILURE_TAINTS else []
    return _with_keys(taints, "NoExecute", _FAILURE_TAINTS.values(), keys, now)


def _with_keys(
    taints: list[Taint], effect: str, ours: Collection[str], keys: list[str], now: str
) -> list[Taint]:
    kept = [t for t in taints if t["effect"] != effect or t["key"] not in ours or t["key"] in keys]
    present = {taint["key"] for taint in kept if taint["effect"] == effect}
    return kept + [{"key": key, "effect": effect, "timeAdded": now} for key in keys if key not in present]
