"""What webhook configurations and admission policies have in common."""

from collections.abc import Sequence

from kubekit.api.admissionregistration_v1 import MatchResources, MutatingWebhook, ValidatingWebhook
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, invalid, required, too_many
from kubekit.apimachinery.objects import Object, dig
from kubekit.apiserver.registry.strategy import Column
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.admission.conditions import check_expression
from kubeling.validation.common import choice, fields, unique

_MAX_CONDITIONS = 64
_UNSET = "<unset>"


def default_matching(wanted: MatchResources | ValidatingWebhook | MutatingWebhook) -> None:
    constants(matchPolicy="Equivalent", namespaceSelector={}, objectSelector={})(wanted)


def check_rules(owner: Object, path: str, *keys: str) -> Errors:
    for own, rule in (
        (f"{path}.{key}[{i}]", rule) for key in keys for i, rule in enumerate(owner.get(key, ()))
    ):
        yield from choice("scope", "*", "Cluster", "Namespaced")(rule, own)
        for key in "operations", "apiGroups", "apiVersions", "resources":
            wildcard = "*/*" if key == "resources" else "*"
            if key not in rule:
                yield required(f"{own}.{key}")
            elif wildcard in rule[key] and len(rule[key]) > 1:
                yield invalid(
                    f"{own}.{key}", rule[key], f"if '{wildcard}' is present, must not specify others"
                )


def check_conditions(owner: Object, path: str, variables: Sequence[str]) -> Errors:
    conditions = owner.get("matchConditions", [])
    path = f"{path}.matchConditions"
    if len(conditions) > _MAX_CONDITIONS:
        yield too_many(path, len(conditions), _MAX_CONDITIONS)
        return
    yield from unique(conditions, "name", path)
    for index, condition in enumerate(conditions):
        yield from fields(name=names.qualified_name)(condition, f"{path}[{index}]")
        yield from check_expression(condition["expression"], f"{path}[{index}].expression", variables, "BOOL")


def count(name: str, *path: str) -> Column:
    return Column(name, lambda obj: len(dig(obj, *path, default=())), "integer")


def joined(name: str, field: str, *keys: str) -> Column:
    return Column(
        name, lambda obj: "/".join(filter(None, (dig(obj, "spec", field, key) for key in keys))) or _UNSET
    )
