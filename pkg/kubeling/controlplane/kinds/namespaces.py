"""Namespaces: `spec.finalizers` keeps one until the namespace controller has emptied it."""

from kubekit.api.core_v1 import Namespace
from kubekit.api.resources import NAMESPACES
from kubekit.apimachinery import names
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Column, Part, Strategy
from kubeling.controlplane.context import ControlPlane, Strategies


def _default(namespace: Namespace) -> None:
    namespace["status"].setdefault("phase", "Active")


DEFAULTS = {"core.v1.Namespace": _default}


def _prepare(write: Write) -> None:
    namespace: Namespace = write.new
    namespace["metadata"].setdefault("labels", {})["kubernetes.io/metadata.name"] = write.name
    if write.old is None:
        finalizers = namespace["spec"].setdefault("finalizers", [])
        if "kubernetes" not in finalizers:
            finalizers.append("kubernetes")
    elif write.subresource != "finalize":
        namespace["spec"] = write.old["spec"]


def _begin_deletion(namespace: Namespace) -> None:
    namespace["status"]["phase"] = "Terminating"


def _phase(namespace: Namespace) -> str:
    return namespace["status"]["phase"]


def strategies(_: ControlPlane) -> Strategies:
    strategy = Strategy(
        check_name=names.dns_label,
        prepare=_prepare,
        begin_deletion=_begin_deletion,
        is_held=lambda namespace: bool(namespace["spec"].get("finalizers")),
        returns_deleted_object=True,
        selectable={"status.phase": _phase},
        columns=[NAME, Column("Status", _phase), AGE],
        parts={"finalize": Part(lambda new, old: {**new, "status": old["status"]})},
    )
    return {NAMESPACES: strategy}
