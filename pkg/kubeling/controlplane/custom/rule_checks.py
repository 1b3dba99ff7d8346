"""What a definition's CEL rules must satisfy: each compiles to a bool, and none can cost too much.

A rule's cost counts once for each time that its place can occur in an object. So a cheap rule on the items of a list
without `maxItems` can still be too costly.
"""

from dataclasses import dataclass, field

from kubekit.apimachinery.field_errors import Errors, FieldError, forbidden, invalid, required, unsupported
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.pruning import RULES
from kubekit.cel import types
from kubekit.cel.errors import CelError
from kubekit.cel.expressions import Environment
from kubekit.cel.schema_types import most_in_a_body
from kubeling.controlplane.custom.rules import environment_of, follow

_COST_OF_ONE_RULE = 10_000_000
_COST_OF_ALL_RULES = 100_000_000
_CULPRITS_NAMED = 4
_REASONS = ("FieldValueDuplicate", "FieldValueForbidden", "FieldValueInvalid", "FieldValueRequired")


def check_rule_fields(schema: Object, path: str) -> Errors:
    """All but the expressions."""
    for index, rule in enumerate(schema.get(RULES, ())):
        own = f"{path}.{RULES}[{index}]"
        yield from _check_texts(rule, own)
        if rule.get("reason", _REASONS[0]) not in _REASONS:
            yield unsupported(f"{own}.reason", rule["reason"], _REASONS)
        try:
            follow(schema, rule.get("fieldPath", ""))
        except ValueError as error:
            yield invalid(f"{own}.fieldPath", rule["fieldPath"], f"must be a valid path: {error}")


def has_line_breaks(text: str) -> bool:
    return "\n" in text.strip() or "\r" in text.strip()


def _check_texts(rule: Object, path: str) -> Errors:
    message = rule.get("message", "")
    if not rule["rule"].strip():
        yield required(f"{path}.rule", "rule is not specified")
    elif message.isspace():
        yield invalid(f"{path}.message", message, "must be non-empty if specified")
    elif has_line_breaks(message):
        yield invalid(f"{path}.message", message, "must not contain line breaks")
    elif has_line_breaks(rule["rule"]) and not message:
        yield required(f"{path}.message", "a rule of several lines needs a message")
    if rule.get("messageExpression", "").isspace():
        yield required(f"{path}.messageExpression", "messageExpression must be non-empty if specified")


@dataclass
class Compiler:
    """For all the rules of one schema, whose costs it adds up."""

    # By the path of an expression.
    _costs: dict[str, int] = field(default_factory=dict)

    def check(self, schema: Object, path: str, repeats: int | None, has_old_values: bool) -> Errors:
        """The rules of one node. `repeats` is None if only the size of a request limits how often it occurs."""
        plain = environment_of(schema, has_optional_old=False)
        with_optional = environment_of(schema, has_optional_old=True)
        if plain is None or with_optional is None:
            yield FieldError(
                f"{path}.{RULES}", "InternalError", "Internal error: rules need a value with a type"
            )
            return
        times = most_in_a_body(schema) if repeats is None else repeats
        for index, rule in enumerate(schema[RULES]):
            environment = with_optional if rule.get("optionalOldSelf") else plain
            yield from self._check_rule(rule, f"{path}.{RULES}[{index}]", environment, times, has_old_values)

    def check_total(self, path: str) -> Errors:
        total = sum(self._costs.values())
        if total <= _COST_OF_ALL_RULES:
            return
        for own in sorted(self._costs, key=lambda each: -self._costs[each])[:_CULPRITS_NAMED]:
            if self._costs[own] >= _COST_OF_ALL_RULES / 100:
                yield forbidden(own, "is among the costliest rules of a schema that is over its cost limit")
        subject = f"{RULES} estimated rule cost total for entire OpenAPIv3 schema"
        yield forbidden(path, _excess(subject, total / _COST_OF_ALL_RULES))

    def _check_rule(
        self, rule: Object, path: str, environment: Environment, times: int, has_old_values: bool
    ) -> Errors:
        is_transition = False
        try:
            program = environment.compile(rule["rule"], types.BOOL)
        except CelError as error:
            yield invalid(f"{path}.rule", rule["rule"], str(error))
        else:
            is_transition = "oldSelf" in program.variables
            yield from self._add_cost(path, "rule", program.cost * times)
            yield from self._check_message(rule, path, environment)
        if is_transition and not has_old_values:
            detail = "oldSelf cannot be used on the uncorrelatable portion of the schema"
            yield invalid(f"{path}.rule", rule["rule"], f"{detail}: below a list that is not a map")
        if not is_transition and "optionalOldSelf" in rule:
            detail = "may not be set if oldSelf is not used in rule"
            yield invalid(f"{path}.optionalOldSelf", rule["optionalOldSelf"], detail)

    def _check_message(self, rule: Object, path: str, environment: Environment) -> Errors:
        if "messageExpression" not in rule:
            return
        try:
            program = environment.compile(rule["messageExpression"], types.STRING)
        except CelError as error:
            yield invalid(
                f"{path}.messageExpression", rule["messageExpression"], f"messageExpression {error}"
            )
        else:
            yield from self._add_cost(path, "messageExpression", program.cost)

    def _add_cost(self, path: str, key: str, cost: int) -> Errors:
        self._costs[f"{path}.{key}"] = min(cost, 2**64 - 1)
        if cost > _COST_OF_ONE_RULE:
            yield forbidden(f"{path}.{key}", _excess(f"estimated {key} cost", cost / _COST_OF_ONE_RULE))


def _excess(subject: str, factor: float) -> str:
    shown = "more than 100x" if factor > 100 else f"{factor:.1f}x" if factor >= 1.5 else f"{factor:f}x"
    advice = "simplify the rule, or set maxItems, maxProperties and maxLength on what it reads"
    return f"{subject} exceeds budget by factor of {shown} ({advice})"
