"""`x-kubernetes-validations`: CEL rules, checked when a definition is written and run when an object is."""

import itertools
import re
import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from kubekit.apimachinery.field_errors import Errors, FieldError, at, duplicate, forbidden, invalid, required
from kubekit.apimachinery.json_path import field_names
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.pruning import EMBEDDED, RULES, property_of
from kubekit.cel.cost import Estimate, Shape
from kubekit.cel.expressions import CelError, Scope, TooCostly, check
from kubekit.cel.schema_types import typed_environment
from kubekit.cel.schema_values import value_of
from kubeling.controlplane.custom.values import ABSENT, ROOT, check_value, children, in_order_of, is_same

_ESTIMATED_COST_LIMIT = 10_000_000
_CPU_SECONDS_PER_OBJECT = 1
# After any of these, a rule could meet a value that is missing, mistyped or larger than its estimate assumed.
_BLOCKING = {
    f"FieldValue{each}" for each in ("NotSupported", "Required", "TooLong", "TooMany", "TypeInvalid")
}
_STRINGS_AND_COMMENTS = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|//.*""")
_MAX_ERRORS = 200


def check_rules(schema: Object, path: str, repeats: float, has_old_values: bool) -> Errors:
    """The rules of one node, which may occur `repeats` times in an object."""
    shapes = dict.fromkeys(("self", "oldSelf"), Shape.of(schema))
    environments = {
        flag: typed_environment(schema, flag) for flag in {_is_optional(r) for r in schema[RULES]}
    }
    for index, rule in enumerate(schema[RULES]):
        own = f"{path}.{RULES}[{index}]"
        for key, result in ("rule", "BOOL"), ("messageExpression", "STRING"):
            if not rule.get(key):
                continue
            try:
                tree = check(environments[_is_optional(rule)], _source(rule, key), (result,))
            except CelError as error:
                yield invalid(f"{own}.{key}", rule[key], str(error))
                continue
            excess = Estimate(tree, shapes).cost * (repeats if key == "rule" else 1) / _ESTIMATED_COST_LIMIT
            if excess > 1:
                factor = f"{excess:.1f}x" if excess <= 100 else "more than 100x"
                advice = "simplify the rule, or set maxItems, maxProperties and maxLength on what it reads"
                yield forbidden(
                    f"{own}.{key}", f"estimated rule cost exceeds budget by factor of {factor} ({advice})"
                )
        yield from _check_details(schema, rule, own, has_old_values)


def _check_details(schema: Object, rule: Object, path: str, has_old_values: bool) -> Errors:
    if _is_transition(rule) and not has_old_values:
        detail = "oldSelf cannot be used on the uncorrelatable portion of the schema: below a list that is not a map"
        yield invalid(f"{path}.rule", rule["rule"], detail)
    if "optionalOldSelf" in rule and not _is_transition(rule):
        yield invalid(
            f"{path}.optionalOldSelf",
            rule["optionalOldSelf"],
            "may not be set if oldSelf is not used in rule",
        )
    if "\n" in rule.get("message", "").strip():
        yield invalid(f"{path}.message", rule["message"], "message must not contain line breaks")
    try:
        if "fieldPath" in rule:
            schema_at(schema, rule["fieldPath"])
    except ValueError as error:
        yield invalid(f"{path}.fieldPath", rule["fieldPath"], str(error))


def schema_at(schema: Object, json_path: str) -> Object:
    """Raises ValueError."""
    for name in field_names(json_path):
        inner = property_of(schema, name)
        if inner is None:
            raise ValueError("does not refer to a valid field")
        schema = inner
    return schema


class Validator:
    """Validates values of one schema: by OpenAPI's keywords, and then by its rules."""

    def __init__(self, schema: Object, is_resource: bool = True) -> None:
        self._schema = schema
        self._root = schema | {EMBEDDED: True} if is_resource else schema

    @cached_property
    def _lead_to_rules(self) -> set[int]:
        """The identities of the schemas that have a rule, or one below them."""
        found: set[int] = set()
        _mark(self._root, found)
        return found

    def __call__(self, value: Any, old: Any = ABSENT, path: str = "") -> Errors:
        errors = list(itertools.islice(check_value(self._schema, value, old, path), _MAX_ERRORS))
        yield from errors
        if not self._lead_to_rules:
            return
        if any(error.reason in _BLOCKING for error in errors):
            yield invalid(ROOT, None, "some validation rules were not checked because the object was invalid")
            return
        spent = 0.0
        for node in self._nodes(self._root, value, old, path):
            began = time.thread_time()
            try:
                yield from _run_rules(*node)
                # The first evaluation also loads the library, which is no fault of the object.
                spent += min(time.thread_time() - began, _CPU_SECONDS_PER_OBJECT / 2)
                if spent > _CPU_SECONDS_PER_OBJECT:
                    raise TooCostly("validation failed due to running out of cost budget")
            except TooCostly as error:
                yield invalid(
                    node[3] or ROOT, node[0].get("type"), f"{error}, no further validation rules will be run"
                )
                return

    def _nodes(
        self, schema: Object, value: Any, old: Any, path: str
    ) -> Iterator[tuple[Object, Any, Any, str]]:
        if id(schema) in self._lead_to_rules and value is not None:
            if RULES in schema:
                yield schema, value, old, path
            for child in children(schema, value, old, path):
                yield from self._nodes(*child)


def _mark(schema: Object, found: set[int]) -> bool:
    inner = [*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")]
    marked = [_mark(each, found) for each in inner if type(each) is dict]
    if RULES in schema or any(marked):
        found.add(id(schema))
    return id(schema) in found


def _run_rules(schema: Object, value: Any, old: Any, path: str) -> Errors:
    is_new = old is ABSENT or old is None
    due = [
        rule
        for rule in schema[RULES]
        if (not is_new or _is_optional(rule) if _is_transition(rule) else not is_same(value, old))
    ]
    if not due:
        return
    try:
        wants_old = not is_new and any("oldSelf" in str(rule) for rule in due)
        earlier = value_of(schema, in_order_of(schema, value, old)) if wants_old else None
        scope = Scope({"self": value_of(schema, value), "oldSelf": earlier})
    except ValueError as error:
        yield invalid(path or ROOT, schema.get("type"), f"the rules cannot be evaluated: {error}")
        return
    for rule in due:
        named = rule.get("message") or rule["rule"].strip()
        try:
            if not scope.holds(_source(rule, "rule")):
                message = scope.message(_source(rule, "messageExpression")) or rule.get("message")
                yield _failure(rule, value, path, message or f"failed rule: {named}")
        except TooCostly:
            raise
        except CelError as error:
            yield invalid(path or ROOT, schema.get("type"), f"{error} evaluating rule: {named}")


def _failure(rule: Object, value: Any, path: str, message: str) -> FieldError:
    path = at(path, ".".join(field_names(rule["fieldPath"]))) if "fieldPath" in rule else path or ROOT
    shown = "object" if type(value) is dict else "array" if type(value) is list else value
    return {
        "FieldValueForbidden": forbidden(path, message),
        "FieldValueRequired": required(path, message),
        "FieldValueDuplicate": duplicate(path, shown),
    }.get(rule.get("reason", ""), invalid(path, shown, message))


def _is_optional(rule: Object) -> bool:
    return bool(rule.get("optionalOldSelf"))


def _is_transition(rule: Object) -> bool:
    text = rule["rule"]
    return "oldSelf" in text and bool(re.search(r"(?<![\w.])oldSelf\b", _STRINGS_AND_COMMENTS.sub("", text)))


def _source(rule: Object, key: str) -> str:
    """The library takes no optional value from outside, so the expression makes its own."""
    text: str = rule.get(key, "")
    if text and _is_optional(rule):
        return f"cel.bind(oldSelf, oldSelf == null ? optional.none() : optional.of(oldSelf),\n{text}\n)"
    return text
