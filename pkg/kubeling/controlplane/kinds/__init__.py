"""The built-in kinds: each is a row of the schema table, plus a strategy where it has rules."""

from typing import Any

from kubekit.api.resource import Resource
from kubekit.api.schema import facts
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.registry.strategy import Strategy
from kubeling.controlplane.context import ControlPlane
from kubeling.controlplane.custom import definitions
from kubeling.controlplane.kinds import (
    admission_registration,
    api_services,
    apps,
    autoscaling,
    batch,
    certificates,
    component_statuses,
    configuration,
    endpoints,
    events,
    namespaces,
    nodes,
    others,
    pods,
    policy,
    rbac,
    reviews,
    services,
    storage,
)
from kubeling.controlplane.validation import all_checks

# Each has `DEFAULTS`, by type name, and `strategies(plane)`, by resource.
_MODULES = (
    admission_registration,
    api_services,
    apps,
    autoscaling,
    batch,
    certificates,
    component_statuses,
    configuration,
    definitions,
    endpoints,
    events,
    namespaces,
    nodes,
    others,
    pods,
    policy,
    rbac,
    reviews,
    services,
    storage,
)


def install_kinds(plane: ControlPlane) -> None:
    defaults = {name: function for module in _MODULES for name, function in module.DEFAULTS.items()}
    strategies: dict[Resource[Any], Strategy] = {}
    for module in _MODULES:
        strategies |= module.strategies(plane)
    checks = all_checks(plane.settings)
    for row in facts()["resources"]:
        resource = Resource[Any](row["group"], row["version"], row["kind"], row["plural"], row["namespaced"])
        plane.api.install(Kind.from_table(row, strategies.get(resource, Strategy()), defaults, checks))
