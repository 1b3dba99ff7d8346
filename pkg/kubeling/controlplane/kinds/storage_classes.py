"""StorageClasses: who makes a volume for a claim, and how."""

from collections.abc import Iterator

from kubekit.api.resources import STORAGE_CLASSES
from kubekit.api.storage_v1 import StorageClass
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, duplicate, forbidden
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, text_column
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths
from kubekit.component_helpers.pod_defaults import constants
from kubekit.component_helpers.volumes import is_default_class
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.volumes import changed_fields, check_parameters
from kubeling.validation.common import any_case, holds, items_of, needs, one_of, repeats, unique
from kubeling.validation.placement import node_label_warnings


def _check_storage_class(storage_class: StorageClass, path: str) -> Errors:
    yield from holds(any_case(names.qualified_name), storage_class["provisioner"], "provisioner")
    yield from check_parameters(storage_class.get("parameters", {}))
    yield from one_of(storage_class["reclaimPolicy"] or None, "reclaimPolicy", "Delete", "Retain")
    yield from one_of(
        storage_class["volumeBindingMode"], "volumeBindingMode", "Immediate", "WaitForFirstConsumer"
    )
    seen: set[object] = {frozenset()}  # an empty term says nothing new
    for term, where in items_of(storage_class, "allowedTopologies", path):
        expressions = list(items_of(term, "matchLabelExpressions", where))
        yield from unique(term.get("matchLabelExpressions"), "key", f"{where}.matchLabelExpressions")
        for expression, at_expression in expressions:
            yield from holds(names.qualified_name, expression["key"], f"{at_expression}.key")
            yield from needs(expression, at_expression, "values")
            for index, value in repeats(expression["values"] or ()):
                yield duplicate(f"{at_expression}.values[{index}]", value)
        meaning = frozenset((each["key"], frozenset(each["values"] or ())) for each, _ in expressions)
        if meaning in seen:
            yield duplicate(f"{where}.matchLabelExpressions", term)
        seen.add(meaning)


def _warn(write: Write) -> Iterator[str]:
    for term, at_term in items_of(write.new, "allowedTopologies", ""):
        for expression, where in items_of(term, "matchLabelExpressions", at_term):
            yield from node_label_warnings(expression["key"], f"{where}.key")


def _validate_class_update(new: StorageClass, old: StorageClass) -> Errors:
    for name in sorted(changed_fields(new, old) & {"parameters", "provisioner", "reclaimPolicy"}):
        yield forbidden(name, f"updates to {name} are forbidden.")
    yield from immutable_paths("volumeBindingMode")(new, old)


def _class_name(storage_class: StorageClass) -> str:
    return f"{storage_class['metadata']['name']}{' (default)' if is_default_class(storage_class) else ''}"


def _strategies(_: ControlPlane) -> Strategies:
    return {
        STORAGE_CLASSES: Strategy(
            warn=_warn,
            validate_update=_validate_class_update,
            returns_deleted_object=True,
            columns=[
                Column("Name", _class_name, format="name"),
                text_column("Provisioner", "provisioner"),
                text_column("ReclaimPolicy", "reclaimPolicy"),
                text_column("VolumeBindingMode", "volumeBindingMode"),
                Column("AllowVolumeExpansion", lambda obj: obj.get("allowVolumeExpansion", False)),
                AGE,
            ],
        )
    }


RULES = KindRules(
    _strategies,
    defaults={"storage.v1.StorageClass": constants(reclaimPolicy="Delete", volumeBindingMode="Immediate")},
    checks={"storage.v1.StorageClass": taking_over(_check_storage_class)},
)
