"""CSIStorageCapacities: how much room a driver has, and where. They are only stored."""

from collections.abc import Iterator

from kubekit.api.resources import CSI_STORAGE_CAPACITIES
from kubekit.apimachinery import names
from kubekit.apiserver.admission import Write
from kubekit.apiserver.registry.strategy import Strategy, immutable_paths
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.amounts import non_negative_amount
from kubeling.validation.common import fields, items_of
from kubeling.validation.placement import node_label_warnings


def _warn(write: Write) -> Iterator[str]:
    selector = write.new.get("nodeTopology", {})
    for expression, where in items_of(selector, "matchExpressions", "nodeTopology"):
        yield from node_label_warnings(expression["key"], f"{where}.key")
    for key in selector.get("matchLabels", ()):
        yield from node_label_warnings(key, f"nodeTopology.matchLabels.{key}")


def _strategies(_: ControlPlane) -> Strategies:
    fixed = immutable_paths("nodeTopology", "storageClassName")
    return {
        CSI_STORAGE_CAPACITIES: Strategy(
            only_stored=True, validate_update=fixed, warn=_warn, update_needs_version=True
        )
    }


RULES = KindRules(
    _strategies,
    checks={
        "storage.v1.CSIStorageCapacity": fields(
            storageClassName=names.dns_subdomain, capacity=non_negative_amount
        )
    },
)
