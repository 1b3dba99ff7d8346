"""The built-in kinds.

The schema table (`kubekit.api.schema`) says which kinds there are and which fields they have. That is enough to
store and serve one. What a kind has besides is in one file here: its defaults, its checks, what an update may
change, and its columns in `kubectl get`.

Upstream spreads the same over pkg/apis/GROUP (defaults, validation), pkg/registry/GROUP (strategy) and
pkg/printers.
"""

from collections.abc import Callable
from typing import Any

from kubekit.api.resource import Resource
from kubekit.api.resources import EVENTS
from kubekit.api.schema import facts
from kubekit.apimachinery.config_files import nearest
from kubekit.apiserver.registry.checks import OWN_METADATA
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.registry.strategy import Strategy
from kubeling.controlplane.context import ControlPlane, KindRules
from kubeling.controlplane.custom import definitions
from kubeling.controlplane.kinds import (
    admission_policies,
    admission_policy_bindings,
    api_services,
    autoscalers,
    component_statuses,
    config_maps,
    controller_revisions,
    cron_jobs,
    csi_drivers,
    csi_nodes,
    csi_storage_capacities,
    daemon_sets,
    deployments,
    device_classes,
    disruption_budgets,
    endpoint_slices,
    endpoints,
    events,
    flow_schemas,
    ingress_classes,
    ingresses,
    ip_addresses,
    jobs,
    leases,
    limit_ranges,
    namespaces,
    network_policies,
    nodes,
    persistent_volume_claims,
    persistent_volumes,
    pod_templates,
    pods,
    priority_classes,
    priority_levels,
    replica_sets,
    replication_controllers,
    resource_claims,
    resource_quotas,
    resource_slices,
    reviews,
    role_bindings,
    roles,
    runtime_classes,
    secrets,
    service_accounts,
    service_cidrs,
    services,
    signing_requests,
    stateful_sets,
    storage_classes,
    volume_attachments,
    volume_attributes_classes,
    webhook_configurations,
)
from kubeling.controlplane.kinds.common.empty_fields import check_empty_fields
from kubeling.controlplane.kinds.common.finalizers import finalizer_form
from kubeling.validation import pod_checks
from kubeling.validation.common import fields, no_rules

KINDS: list[KindRules] = [
    admission_policies.RULES,
    admission_policy_bindings.RULES,
    api_services.RULES,
    autoscalers.RULES,
    component_statuses.RULES,
    config_maps.RULES,
    controller_revisions.RULES,
    cron_jobs.RULES,
    csi_drivers.RULES,
    csi_nodes.RULES,
    csi_storage_capacities.RULES,
    daemon_sets.RULES,
    definitions.RULES,
    deployments.RULES,
    device_classes.RULES,
    disruption_budgets.RULES,
    endpoint_slices.RULES,
    endpoints.RULES,
    events.RULES,
    flow_schemas.RULES,
    ingress_classes.RULES,
    ingresses.RULES,
    ip_addresses.RULES,
    jobs.RULES,
    leases.RULES,
    limit_ranges.RULES,
    namespaces.RULES,
    network_policies.RULES,
    nodes.RULES,
    persistent_volume_claims.RULES,
    persistent_volumes.RULES,
    pod_templates.RULES,
    pods.RULES,
    priority_classes.RULES,
    priority_levels.RULES,
    replica_sets.RULES,
    replication_controllers.RULES,
    resource_claims.RULES,
    resource_quotas.RULES,
    resource_slices.RULES,
    reviews.RULES,
    role_bindings.RULES,
    roles.RULES,
    runtime_classes.RULES,
    secrets.RULES,
    service_accounts.RULES,
    service_cidrs.RULES,
    services.RULES,
    signing_requests.RULES,
    stateful_sets.RULES,
    storage_classes.RULES,
    volume_attachments.RULES,
    volume_attributes_classes.RULES,
    webhook_configurations.RULES,
]


# The other kinds take a finalizer without a domain only if it is one of Kubernetes' own.
_GROUPS_WITH_ANY_FINALIZER = (
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "coordination.k8s.io",
    "node.k8s.io",
    "policy",
)


def install_kinds(plane: ControlPlane) -> None:
    strategies: dict[Resource[Any], Strategy] = {}
    defaults: dict[str, Callable[[Any], None]] = {}
    checks = dict(pod_checks(allow_privileged=plane.settings.allow_privileged))
    checks[OWN_METADATA] = fields(finalizers=finalizer_form)
    for rules in KINDS:
        strategies |= rules.strategies(plane)
        defaults |= rules.defaults
        checks |= rules.checks
    _require_known_types([*defaults, *checks])
    for row in facts()["resources"]:
        resource = Resource[Any](row["group"], row["version"], row["kind"], row["plural"], row["namespaced"])
        takes_any_finalizer = resource.group in _GROUPS_WITH_ANY_FINALIZER or resource == EVENTS
        own_checks = checks | {OWN_METADATA: no_rules} if takes_any_finalizer else checks
        kind = Kind.from_table(row, strategies.get(resource, Strategy()), defaults, own_checks)
        kind.check_write = check_empty_fields
        plane.api.install(kind)


def _require_known_types(type_names: list[str]) -> None:
    """A rule under a misspelt name would simply never run."""
    known = [*facts()["types"], OWN_METADATA]
    for name in sorted(set(type_names) - set(known)):
        raise LookupError(
            f"a kind has a rule for {name!r}, which is no type of the schema table{nearest(name, known)}"
        )
