"""Nodes: the machines on which pods run."""

from collections.abc import Iterator

from kubekit.api.core_v1 import Node, NodeStatus
from kubekit.api.resources import NODES
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, duplicate, forbidden, invalid
from kubekit.apimachinery.objects import condition_of, labels_of
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, joined, text_column
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import (
    Column,
    Strategy,
    status_checked_by,
    text_at,
)
from kubekit.apiserver.registry.switched_off import SwitchedOff
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.addresses import cidr, cidr_warnings, one_of_each_family
from kubeling.validation.amounts import check_amount
from kubeling.validation.common import fields, if_present, items_of, one_of, positive, repeats
from kubeling.validation.placement import EFFECTS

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


def _check_node(node: Node, _: str) -> Errors:
    spec = node["spec"]
    taints = spec.get("taints", [])
    for index, taint in enumerate(taints):
        where = f"metadata.taints[{index}]"
        yield from if_present(key=names.qualified_name, value=names.label_value)(taint, where)
        yield from one_of(taint["effect"], f"{where}.effect", *EFFECTS)
    for index, _pair in repeats((taint["key"], taint["effect"]) for taint in taints):
        yield duplicate(f"metadata.taints[{index}]", taints[index])
    yield from fields(podCIDRs=cidr)(spec, "spec")
    if len(ranges := spec.get("podCIDRs", [])) > 1 and not one_of_each_family(ranges):
        yield invalid("spec.podCIDRs", ranges, "may have one range of each IP family")
    yield from _check_amounts(node["status"])
    yield from fields(capacity=positive)(
        node["status"]["nodeInfo"].get("swap", {}), "metadata.nodeSwapStatus"
    )


def _warn(write: Write) -> Iterator[str]:
    spec = write.new["spec"]
    if "externalID" in spec:
        yield "spec.externalID: deprecated, and without effect"
    for text, where in items_of(spec, "podCIDRs", "spec"):
        yield from cidr_warnings(text, where)


def _validate_update(new: Node, old: Node) -> Errors:
    for name in "podCIDRs", "providerID":
        if name in old["spec"] and new["spec"].get(name) != old["spec"].get(name):
            yield forbidden(f"spec.{name}", f'node updates may not change {name} except from "" to valid')
    if new["spec"].get("externalID") != old["spec"].get("externalID"):
        yield forbidden("spec.externalID", "may not be updated")


def _check_amounts(status: NodeStatus) -> Errors:
    for part, amounts in (
        ("capacity", status.get("capacity", {})),
        ("allocatable", status.get("allocatable", {})),
    ):
        for name, text in amounts.items():
            yield from check_amount(name, text, f"status.{part}.{name}")


def _check_status(status: NodeStatus, path: str) -> Errors:
    yield from _check_amounts(status)
    for index, address in repeats((each["type"], each["address"]) for each in status.get("addresses", ())):
        yield duplicate(f"{path}.addresses[{index}]", address)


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
            switched_off=SwitchedOff("spec.configSource", "status.config"),
            warn=_warn,
            parts=status_checked_by(_check_status),
            handlers={"proxy": plane.proxy.to_node},
            selectable={"spec.unschedulable": text_at("spec.unschedulable", "false")},
            selects_by_namespace=False,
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
    checks={"core.v1.Node": taking_over(_check_node)},
)
