"""Namespaces: `spec.finalizers` keeps one until the namespace controller has emptied it."""

from kubekit.api.core_v1 import Namespace, NamespaceSpec
from kubekit.api.resources import NAMESPACES
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, invalid
from kubekit.apimachinery.objects import is_terminating
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Column, Part, Strategy, take_status
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.finalizers import finalizer_form
from kubeling.validation.common import holds

_NAME_LABEL = "kubernetes.io/metadata.name"


def _default(namespace: Namespace) -> None:
    namespace["status"].setdefault("phase", "Active")
    if name := namespace["metadata"].get("name"):
        namespace["metadata"].setdefault("labels", {})[_NAME_LABEL] = name


def _prepare(write: Write) -> None:
    namespace: Namespace = write.new
    namespace["metadata"].setdefault("labels", {})[_NAME_LABEL] = write.name  # it may have been generated
    if write.old is None:
        finalizers = namespace["spec"].setdefault("finalizers", [])
        if "kubernetes" not in finalizers:
            finalizers.append("kubernetes")
    elif write.subresource != "finalize":
        namespace["spec"] = write.old["spec"]


def _check_finalizers(spec: NamespaceSpec, path: str) -> Errors:
    for name in spec.get("finalizers", ()):
        yield from holds(names.qualified_name, name, f"{path}.finalizers")
        yield from holds(finalizer_form, name, f"{path}.finalizers")


def _begin_deletion(namespace: Namespace) -> None:
    namespace["status"]["phase"] = "Terminating"


def _validate_phase(new: Namespace, _: Namespace) -> Errors:
    expected = "Terminating" if is_terminating(new) else "Active"
    if _phase(new) != expected:
        yield invalid("status.Phase", _phase(new), f"must be {expected}, going by `deletionTimestamp`")


def _phase(namespace: Namespace) -> str:
    return namespace["status"]["phase"]


def _strategies(_: ControlPlane) -> Strategies:
    strategy = Strategy(
        check_name=names.dns_label,
        prepare=_prepare,
        begin_deletion=_begin_deletion,
        is_held=lambda namespace: bool(namespace["spec"].get("finalizers")),
        returns_deleted_object=True,
        selectable={"status.phase": _phase},
        selects_by_namespace=False,
        columns=[NAME, Column("Status", _phase), AGE],
        parts={
            "status": Part(take_status, _validate_phase),
            "finalize": Part(lambda new, old: {**new, "status": old["status"]}),
        },
    )
    return {NAMESPACES: strategy}


RULES = KindRules(
    _strategies,
    defaults={"core.v1.Namespace": _default},
    checks={"core.v1.NamespaceSpec": _check_finalizers},
)
