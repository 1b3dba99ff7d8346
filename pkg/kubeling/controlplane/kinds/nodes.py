"""Nodes: the machines on which pods run."""

from kubekit.api.core_v1 import Node, NodeSpec
from kubekit.api.resources import NODES
from kubekit.apimachinery.field_errors import Errors, duplicate, forbidden, invalid
from kubekit.apimachinery.objects import condition_of, labels_of
from kubekit.apimachinery.quantity import Quantity
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, joined, text_column
from kubekit.apiserver.registry.strategy import Column, Part, Strategy, take_status, text_at
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.common import all_of, cidr, fields, is_extended

_ROLE_PREFIX = "node-role.kubernetes.io/"


def _default(node: Node) -> None:
    spec = node["spec"]
    status = node["status"]
    if "podCIDR" in spec and spec.get("podCIDRs", [])[:1] != [spec["podCIDR"]]:
        spec["podCIDRs"] = [spec["podCIDR"]]
    elif "podCIDRs" in spec:
        spec["podCIDR"] = spec["podCIDRs"][0]
    if "capacity" in status:
        status.setdefault("allocatable", dict(status["capacity"]))


def _check_node(spec: NodeSpec, path: str) -> Errors:
    seen = set()
    for index, taint in enumerate(spec.get("taints", ())):
        if (taint["key"], taint["effect"]) in seen:
            yield duplicate(f"{path}.taints[{index}]", taint)
        seen.add((taint["key"], taint["effect"]))


def _validate_update(new: Node, old: Node) -> Errors:
    for name in "podCIDRs", "providerID":
        if name in old["spec"] and new["spec"].get(name) != old["spec"].get(name):
            yield forbidden(f"spec.{name}", f'node updates may not change {name} except from "" to valid')


def _validate_status(new: Node, _: Node) -> Errors:
    status = new.get("status", {})
    for part, amounts in (
        ("capacity", status.get("capacity", {})),
        ("allocatable", status.get("allocatable", {})),
    ):
        for name, text in amounts.items():
            amount = Quantity.parse(text)
            if amount.nanos < 0:
                yield invalid(f"status.{part}.{name}", text, "must be greater than or equal to 0")
            elif (name == "pods" or is_extended(name)) and amount.millis % 1000:
                yield invalid(f"status.{part}.{name}", text, "must be an integer")


def _status(node: Node) -> str:
    ready = condition_of(node, "Ready")
    word = "Unknown" if not ready else "Ready" if ready["status"] == "True" else "NotReady"
    return f"{word},SchedulingDisabled" if node["spec"].get("unschedulable") else word


def _roles(node: Node) -> str:
    labels = labels_of(node)
    roles = {key.removeprefix(_ROLE_PREFIX) for key in labels if key.startswith(_ROLE_PREFIX)}
    return joined(sorted((roles | {labels.get("kubernetes.io/role", "")}) - {""}))


def _address_column(name: str, wanted: str) -> Column:
    def address(node: Node) -> str:
        return next((a["address"] for a in node["status"].get("addresses", ()) if a["type"] == wanted), NONE)

    return Column(name, address, wide=True)


def _strategies(plane: ControlPlane) -> Strategies:
    return {
        NODES: Strategy(
            validate_update=_validate_update,
            creates_with_status=True,
            parts={"status": Part(take_status, _validate_status)},
            handlers={"proxy": plane.proxy.to_node},
            selectable={"spec.unschedulable": text_at("spec.unschedulable", "false")},
            columns=[
                NAME,
                Column("Status", _status),
                Column("Roles", _roles),
                AGE,
                text_column("Version", "status.nodeInfo.kubeletVersion"),
                _address_column("Internal-IP", "InternalIP"),
                _address_column("External-IP", "ExternalIP"),
                text_column("OS-Image", "status.nodeInfo.osImage", "<unknown>", wide=True),
                text_column("Kernel-Version", "status.nodeInfo.kernelVersion", "<unknown>", wide=True),
                text_column(
                    "Container-Runtime", "status.nodeInfo.containerRuntimeVersion", "<unknown>", wide=True
                ),
            ],
        )
    }


RULES = KindRules(
    _strategies,
    defaults={"core.v1.Node": _default},
    checks={"core.v1.NodeSpec": all_of(_check_node, fields(podCIDRs=cidr))},
)
