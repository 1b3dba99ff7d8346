"""The admission plugins, in the order in which they run."""

from collections.abc import Callable, Collection

from kubekit.apiserver.admission import Plugin
from kubeling.controlplane.admission import (
    certificates,
    images,
    ingress_class,
    limit_ranger,
    namespace_lifecycle,
    node_restriction,
    pod_security,
    policies,
    priority,
    resource_quota,
    runtime_class,
    service_account,
    storage,
    taints,
    webhooks,
)
from kubeling.controlplane.context import ControlPlane

PLUGINS: dict[str, Callable[[ControlPlane], Plugin]] = {
    "NamespaceLifecycle": namespace_lifecycle.plugin,
    "LimitRanger": limit_ranger.plugin,
    "ServiceAccount": service_account.plugin,
    "NodeRestriction": node_restriction.plugin,
    "TaintNodesByCondition": taints.taint_new_nodes,
    "AlwaysPullImages": images.always_pull,
    "PodSecurity": pod_security.plugin,
    "Priority": priority.plugin,
    "DefaultTolerationSeconds": taints.default_tolerations,
    "DefaultStorageClass": storage.default_class,
    "StorageObjectInUseProtection": storage.in_use_protection,
    "PersistentVolumeClaimResize": storage.claim_resize,
    "RuntimeClass": runtime_class.plugin,
    "CertificateApproval": certificates.approval,
    "CertificateSigning": certificates.signing,
    "CertificateSubjectRestriction": certificates.subject_restriction,
    "DefaultIngressClass": ingress_class.plugin,
    "MutatingAdmissionWebhook": webhooks.mutating,
    "ValidatingAdmissionPolicy": policies.plugin,
    "ValidatingAdmissionWebhook": webhooks.validating,
    # Stays last: what it has charged must not be refused afterwards.
    "ResourceQuota": resource_quota.plugin,
}
OFF_BY_DEFAULT = frozenset({"AlwaysPullImages"})


def install_admission(plane: ControlPlane, enabled: Collection[str], disabled: Collection[str]) -> None:
    off = OFF_BY_DEFAULT.difference(enabled).union(disabled)
    plane.api.admission.extend([make(plane) for name, make in PLUGINS.items() if name not in off])
