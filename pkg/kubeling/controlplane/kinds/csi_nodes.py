"""CSINodes: the storage drivers of a node."""

from kubekit.api.resources import CSI_NODES
from kubekit.api.storage_v1 import CSINodeSpec
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Column, Strategy
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.common import fields, non_negative, unique


def _check_csi_node(spec: CSINodeSpec, path: str) -> Errors:
    yield from unique(spec.get("drivers"), "name", f"{path}.drivers")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        CSI_NODES: Strategy(
            columns=[NAME, Column("Drivers", lambda node: len(node["spec"].get("drivers") or ())), AGE]
        )
    }


RULES = KindRules(
    _strategies,
    checks={
        "storage.v1.CSINodeSpec": _check_csi_node,
        "storage.v1.CSINodeDriver": fields(name=lambda name: names.dns_subdomain(name.lower())),
        "storage.v1.VolumeNodeResources": fields(count=non_negative),
    },
)
