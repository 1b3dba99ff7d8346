"""The admission plugins, in the order in which they run."""

from collections.abc import Callable, Collection

from kubekit.apiserver.admission import Plugin
from kubeling.controlplane.admission import namespace_lifecycle, priority, service_account, storage, taints
from kubeling.controlplane.context import ControlPlane

PLUGINS: dict[str, Callable[[ControlPlane], Plugin]] = {
    "NamespaceLifecycle": namespace_lifecycle.plugin,
    "ServiceAccount": service_account.plugin,
    "TaintNodesByCondition": taints.taint_new_nodes,
    "Priority": priority.plugin,
    "DefaultTolerationSeconds": taints.default_tolerations,
    "DefaultStorageClass": storage.default_class,
    "StorageObjectInUseProtection": storage.in_use_protection,
}
OFF_BY_DEFAULT: frozenset[str] = frozenset()


def install_admission(plane: ControlPlane, enabled: Collection[str], disabled: Collection[str]) -> None:
    off = OFF_BY_DEFAULT.difference(enabled).union(disabled)
    plane.api.admission.extend([make(plane) for name, make in PLUGINS.items() if name not in off])
