"""What webhook configurations and admission policies have in common: rules that match requests, and expressions."""

from collections.abc import Collection

from kubekit.api.admissionregistration_v1 import MatchResources, MutatingWebhook, ValidatingWebhook
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, duplicate, invalid, required, too_many, unsupported
from kubekit.apimachinery.objects import Object, dig
from kubekit.apiserver.registry.strategy import Column
from kubekit.cel.errors import CelError
from kubekit.cel.expressions import Environment
from kubekit.cel.types import BOOL, Type
from kubekit.component_helpers.pod_defaults import constants
from kubeling.validation.common import fields, unique

_MAX_CONDITIONS = 64
_SCOPES = ("*", "Cluster", "Namespaced")
_UNSET = "<unset>"


def default_matching(wanted: MatchResources | ValidatingWebhook | MutatingWebhook) -> None:
    constants(matchPolicy="Equivalent", namespaceSelector={}, objectSelector={})(wanted)


def check_rules(owner: Object, path: str, *keys: str) -> Errors:
    for key in keys:
        for index, rule in enumerate(owner.get(key, ())):
            yield from _check_rule(rule, f"{path}.{key}[{index}]")


def _check_rule(rule: Object, path: str) -> Errors:
    if rule.get("scope", "*") not in _SCOPES:
        yield unsupported(f"{path}.scope", rule["scope"], _SCOPES)
    for key in "operations", "apiGroups", "apiVersions", "resources":
        wildcard = "*/*" if key == "resources" else "*"
        if key not in rule:
            yield required(f"{path}.{key}")
        elif wildcard in rule[key] and len(rule[key]) > 1:
            yield invalid(f"{path}.{key}", rule[key], f"if '{wildcard}' is present, must not specify others")
    for key in "apiVersions", "resources":
        yield from (required(f"{path}.{key}[{i}]") for i, each in enumerate(rule.get(key, ())) if not each)
    yield from _check_overlaps(rule.get("resources", []), f"{path}.resources")
    yield from fields(resourceNames=names.path_segment)(rule, path)
    yield from check_distinct(rule.get("resourceNames", []), f"{path}.resourceNames")


def _check_overlaps(resources: list[str], path: str) -> Errors:
    """Nothing may follow a wildcard that covers it."""
    earlier: set[str] = set()
    for index, each in enumerate(resources):
        resource, slash, subresource = each.partition("/")
        if slash and not earlier.isdisjoint({f"{resource}/*", f"*/{subresource}"}):
            yield invalid(f"{path}[{index}]", each, "is covered by an earlier wildcard")
        earlier.add(each)
    whole = [each for each in resources if each and "/" not in each]
    if "*" in whole and whole[-1] != "*":
        yield invalid(path, resources, "beside '*', only subresources may be listed")


def check_distinct(items: list[str], path: str) -> Errors:
    seen = set()
    for index, item in enumerate(items):
        if item in seen:
            yield duplicate(f"{path}[{index}]", item)
        seen.add(item)


def check_conditions(owner: Object, path: str, environment: Environment, stored: Collection[str]) -> Errors:
    """`stored` are the expressions that the object has already, which stay valid."""
    conditions = owner.get("matchConditions", [])
    path = f"{path}.matchConditions"
    if len(conditions) > _MAX_CONDITIONS:
        yield too_many(path, len(conditions), _MAX_CONDITIONS)
    yield from unique(conditions, "name", path)
    for index, condition in enumerate(conditions):
        yield from fields(name=names.qualified_name)(condition, f"{path}[{index}]")
        if condition["expression"] not in stored:
            yield from check_expression(
                condition["expression"], f"{path}[{index}].expression", environment, BOOL
            )


def check_expression(text: str, path: str, environment: Environment, *result_types: Type) -> Errors:
    """That it is there at all is the schema's business."""
    try:
        if text.isspace():
            yield required(path, "expression is not specified")
        elif text:
            environment.compile(text, *result_types)
    except CelError as error:
        yield invalid(path, text, str(error))


def count(name: str, *path: str) -> Column:
    return Column(name, lambda obj: len(dig(obj, *path, default=())), "integer")


def joined(name: str, field: str, *keys: str) -> Column:
    return Column(
        name, lambda obj: "/".join(filter(None, (dig(obj, "spec", field, key) for key in keys))) or _UNSET
    )
