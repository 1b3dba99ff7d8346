"""Runs a schema's `x-kubernetes-validations` on an object: rules in CEL, for what OpenAPI cannot say.

A rule sees the value at its place as `self`. One that also reads `oldSelf` is a transition rule, and runs only where
an update has an earlier value. All the rules on one object share one budget. `rule_checks` has made sure, when the
definition was written, that each compiles and is likely to stay within it.
"""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from kubekit.apimachinery.costly import checkpoint, leave_the_loop
from kubekit.apimachinery.field_errors import Errors, FieldError, at, duplicate, forbidden, invalid, required
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.pruning import RULES, property_of
from kubekit.cel import types
from kubekit.cel.errors import CelError, OutOfBudget, TooCostly
from kubekit.cel.expressions import Environment, message_from
from kubekit.cel.interpreter import Budget, Scope
from kubekit.cel.schema_types import type_of_schema
from kubekit.cel.schema_values import value_of
from kubekit.cel.values import NONE, Optional
from kubeling.controlplane.custom.walk import ABSENT, ROOT, Place

_STEP = re.compile(r"""\.([^.\[\]]+)|\['((?:\\['\\abfnrtv]|[^'\\])*)'\]""")
_CONTROL = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


def environment_of(schema: Object, has_optional_old: bool) -> Environment | None:
    """For the rules of one node. None if the node has no type."""
    own = type_of_schema(schema, "selfType")
    if own is None:
        return None
    return Environment({"self": own, "oldSelf": types.OPTIONAL.of(own) if has_optional_old else own})


def follow(schema: Object, json_path: str) -> tuple[Object, str]:
    """The schema at a path such as `.spec['a.b']`, and that path as errors spell it. Raises ValueError."""
    spelled = ""
    position = 0
    while position < len(json_path):
        step = _STEP.match(json_path, position)
        if not step:
            raise ValueError("must be a path of field names, such as .spec.size")
        name = step[1] or re.sub(r"\\(.)", lambda escape: _CONTROL.get(escape[1], escape[1]), step[2])
        inner = property_of(schema, name)
        if inner is None:
            raise ValueError("does not refer to a valid field")
        spelled = at(spelled, name) if "properties" in schema else f"{spelled}[{name}]"
        schema = inner
        position = step.end()
    return schema, spelled


@dataclass
class Run:
    """Of the rules, on one object."""

    # Receives the failures of rules on values that have not changed.
    warnings: list[str] = field(default_factory=list)
    budget: Budget = field(default_factory=Budget)
    # By path. All the items of a list may ask about that list.
    _unchanged: dict[str, bool] = field(default_factory=dict)

    def is_unchanged(self, place: Place) -> bool:
        if place.path not in self._unchanged:
            self._unchanged[place.path] = place.is_unchanged()
        return self._unchanged[place.path]


class _Stop(Exception):
    def __init__(self, error: FieldError) -> None:
        self.error = error


class Rules:
    """Those of one schema and all that lies below it. Each is compiled when an object first needs it."""

    def __init__(self, schema: Object) -> None:
        self._schema = schema
        # By the identity of a node, and whether its `oldSelf` is optional.
        self._environments: dict[tuple[int, bool], Environment | None] = {}

    @cached_property
    def _lead_to_rules(self) -> set[int]:
        """The identities of the schemas that have a rule, or one below them."""
        leave_the_loop()  # a schema may be large
        found: set[int] = set()
        _mark(self._schema, found)
        return found

    def exist(self) -> bool:
        return bool(self._lead_to_rules)

    def check(self, value: Any, old: Any, path: str, run: Run) -> Errors:
        root = Place(self._schema, value, old, path)
        try:
            for place, paired, typed in self._places(root, root, ABSENT):
                yield from self._check_place(place, paired, typed, run)
        except _Stop as stop:
            yield stop.error

    def _places(self, place: Place, paired: Place, typed: Any) -> Iterator[tuple[Place, Place, Any]]:
        """Each that has rules, with the nearest one around it that has an earlier value, and its value in CEL."""
        if id(place.schema) not in self._lead_to_rules or place.value is None:
            return
        if place.old is not ABSENT:
            paired = place
        if RULES in place.schema:
            if typed is ABSENT:
                typed = value_of(place.schema, place.value)
            yield place, paired, typed
        for key, child in place.children():
            yield from self._places(child, paired, ABSENT if typed is ABSENT else typed[key])

    def _environment(self, schema: Object, has_optional_old: bool) -> Environment | None:
        key = (id(schema), has_optional_old)
        if key not in self._environments:
            leave_the_loop()
            self._environments[key] = environment_of(schema, has_optional_old)
        return self._environments[key]

    def _check_place(self, place: Place, paired: Place, typed: Any, run: Run) -> Errors:
        has_old = place.old is not ABSENT and place.old is not None
        wants_old = has_old and any("oldSelf" in rule["rule"] for rule in place.schema[RULES])
        old = value_of(place.schema, place.old) if wants_old else ABSENT
        for rule in place.schema[RULES]:
            checkpoint()
            is_optional = bool(rule.get("optionalOldSelf"))
            environment = self._environment(place.schema, is_optional)
            if environment is None:
                continue
            values = {"self": typed} if old is ABSENT else {"self": typed, "oldSelf": old}
            if is_optional:
                values["oldSelf"] = NONE if old is ABSENT else Optional(old)
            yield from _check_rule(rule, environment, Scope(values, run.budget), place, paired, run)


def _check_rule(
    rule: Object, environment: Environment, scope: Scope, place: Place, paired: Place, run: Run
) -> Errors:
    named = (rule.get("message") or rule["rule"]).strip()
    path = place.path or ROOT
    kind = place.schema.get("type", "")
    try:
        program = environment.stored(rule["rule"])
        is_transition = "oldSelf" in program.variables
        if is_transition and "oldSelf" not in scope.values:
            return
        if scope.evaluate(program.tree) is True:
            return
        message = message_from(scope, environment, rule.get("messageExpression", ""))
    except CelError as error:
        yield invalid(path, kind, f"{error} evaluating rule: {named}")
        return
    except TooCostly as error:
        detail = f"{error}, so the remaining rules are skipped; the costly one is"
        raise _Stop(invalid(path, kind, f"{detail}: {named}")) from None
    except OutOfBudget as error:
        raise _Stop(invalid(path, kind, f"{error}, so the remaining rules are skipped")) from None
    failure = _failure(rule, place, message or (named if "message" in rule else f"failed rule: {named}"))
    if not is_transition and run.is_unchanged(paired):
        run.warnings.append(f"{failure.path}: {failure.message}")
    else:
        yield failure


def _failure(rule: Object, place: Place, message: str) -> FieldError:
    path = place.path
    if "fieldPath" in rule:
        with contextlib.suppress(ValueError):
            path = at(path, follow(place.schema, rule["fieldPath"])[1])
    path = path or ROOT
    kind = place.schema.get("type", "")
    match rule.get("reason"):
        case "FieldValueForbidden":
            return forbidden(path, message)
        case "FieldValueRequired":
            return required(path, message)
        case "FieldValueDuplicate":
            return duplicate(path, kind)
    return invalid(path, kind, message)


def _mark(schema: Object, found: set[int]) -> bool:
    inner = [*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")]
    marked = [_mark(each, found) for each in inner if type(each) is dict]
    if RULES in schema or any(marked):
        found.add(id(schema))
    return id(schema) in found
