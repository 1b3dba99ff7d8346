"""The expressions of one ValidatingAdmissionPolicy, and their verdict on one request.

First its `matchConditions` say whether the policy applies. Then every validation is evaluated, and then the audit
annotations. Each of the three has a budget of its own. A variable is evaluated when it is first read, and at most once
for each of the three.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from kubekit.apimachinery.objects import Object
from kubekit.cel import types
from kubekit.cel.errors import CelError, OutOfBudget, TooCostly
from kubekit.cel.expressions import Environment, message_from
from kubekit.cel.interpreter import Defined, Scope
from kubekit.cel.syntax import Node
from kubekit.cel.types import Type
from kubeling.controlplane.admission.conditions import OF_AUTHORIZER, OF_REQUEST, all_hold, value_of

_LONGEST_ANNOTATION = 10 * 1024
_PLAIN_TYPES = (
    *(types.BOOL, types.BYTES, types.DOUBLE, types.DURATION, types.INT),
    *(types.NULL, types.STRING, types.TIMESTAMP, types.UINT),
)


class Failure(NamedTuple):
    message: str
    reason: str = "Invalid"
    # Of the validation.
    position: int = 0
    # Whether the request is denied whatever the binding's actions are.
    always_denies: bool = False


@dataclass
class Verdict:
    failures: list[Failure] = field(default_factory=list)
    annotations: dict[str, str] = field(default_factory=dict)


class Variables:
    """The types of a policy's `variables`. Each may read those before it."""

    def __init__(self) -> None:
        self._types: dict[str, Type] = {}
        self.type = Type(Defined.TYPE.name, field_type=self._types.get)

    def add(self, name: str, found: Type) -> None:
        self._types[name] = _remembered(found)


def _remembered(found: Type) -> Type:
    """Upstream keeps only plain types, and lists and maps of them."""
    if found.name in (types.LIST.name, types.MAP.name):
        return found.of(*map(_remembered, found.parameters))
    return found if found in _PLAIN_TYPES else types.DYN


def declared_for(spec: Object) -> dict[str, Type]:
    """What all of a policy's expressions can read."""
    return OF_REQUEST | ({"params": types.DYN} if "paramKind" in spec else {})


class Policy:
    """Its expressions are compiled when a request first needs them, in that request's thread."""

    def __init__(self, spec: Object) -> None:
        self.spec = spec

    @cached_property
    def _compiled(self) -> tuple[Environment, dict[str, Node]]:
        """The environment, and the tree of each variable."""
        variables = Variables()
        environment = Environment(declared_for(self.spec) | OF_AUTHORIZER | {"variables": variables.type})
        trees = {}
        for variable in self.spec.get("variables", ()):
            try:
                tree = environment.stored(variable["expression"]).tree
            except CelError:
                continue  # whoever reads it finds that it is missing
            trees[variable["name"]] = tree
            variables.add(variable["name"], tree.type)
        return environment, trees

    def judge(self, values: Mapping[str, Any], namespace: Object | None) -> Verdict:
        environment, _ = self._compiled
        verdict = Verdict()
        try:
            if all_hold(self.spec.get("matchConditions", ()), environment, self._scope(values)):
                values = {**values, "namespaceObject": namespace}
                self._validate(self._scope(values), verdict)
                self._annotate(self._scope(values), verdict)
        except (CelError, OutOfBudget) as error:
            verdict = Verdict()
            self._note_error(verdict, Failure(str(error)))
        return verdict

    def _scope(self, values: Mapping[str, Any]) -> Scope:
        _, trees = self._compiled
        return Scope({**values, "variables": Defined()}, definitions=trees.get)

    def _note_error(self, verdict: Verdict, failure: Failure) -> None:
        if self.spec["failurePolicy"] == "Fail":
            verdict.failures.append(failure)

    def _validate(self, scope: Scope, verdict: Verdict) -> None:
        environment, _ = self._compiled
        for position, validation in enumerate(self.spec.get("validations", ())):
            try:
                if value_of(scope, environment, validation["expression"]) is not True:
                    message = self._message(scope, validation)
                    verdict.failures.append(Failure(message, validation.get("reason", "Invalid"), position))
            except CelError as error:
                self._note_error(verdict, Failure(str(error), position=position))

    def _message(self, scope: Scope, validation: Object) -> str:
        environment, _ = self._compiled
        try:
            computed = message_from(scope, environment, validation.get("messageExpression", ""))
        except TooCostly:
            computed = ""
        stated: str = validation.get("message", "").strip()
        return computed or stated or f"failed expression: {validation['expression'].strip()}"

    def _annotate(self, scope: Scope, verdict: Verdict) -> None:
        environment, _ = self._compiled
        for annotation in self.spec.get("auditAnnotations", ()):
            try:
                value = value_of(scope, environment, annotation["valueExpression"])
            except CelError as error:
                self._note_error(verdict, Failure(str(error), always_denies=True))
                continue
            if type(value) is str and value.strip():
                verdict.annotations[annotation["key"]] = value.strip()[:_LONGEST_ANNOTATION]
