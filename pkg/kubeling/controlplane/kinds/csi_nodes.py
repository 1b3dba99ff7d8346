"""CSINodes: the storage drivers of a node."""

from kubekit.api.resources import CSI_NODES
from kubekit.api.storage_v1 import CSINode, CSINodeSpec
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, duplicate, immutable
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Column, Strategy
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.common import at_most_bytes, fields, holds, items_of, non_negative, repeats, unique
from kubeling.validation.volume_sources import csi_driver_name


def _check_csi_node(spec: CSINodeSpec, path: str) -> Errors:
    yield from unique(spec.get("drivers"), "name", f"{path}.drivers")
    for driver, where in items_of(spec, "drivers", path):
        yield from fields(name=csi_driver_name, nodeID=at_most_bytes(256))(driver, where)
        keys = driver["topologyKeys"] or []
        for key in keys:
            yield from holds(names.qualified_name, key, where)
        for _, key in repeats(keys):
            yield duplicate(where, key)


def _validate_update(new: CSINode, old: CSINode) -> Errors:
    before = {driver["name"]: driver for driver in old["spec"]["drivers"] or ()}
    for driver in new["spec"]["drivers"] or ():
        if before.get(driver["name"], driver) != driver:
            yield immutable("spec.drivers", driver)


def _strategies(_: ControlPlane) -> Strategies:
    return {
        CSI_NODES: Strategy(
            validate_update=_validate_update,
            update_needs_version=True,
            returns_deleted_object=True,
            columns=[
                NAME,
                Column("Drivers", lambda node: len(node["spec"].get("drivers") or ()), "integer"),
                AGE,
            ],
        )
    }


RULES = KindRules(
    _strategies,
    checks={
        "storage.v1.CSINodeSpec": _check_csi_node,
        "storage.v1.VolumeNodeResources": fields(count=non_negative),
    },
)
