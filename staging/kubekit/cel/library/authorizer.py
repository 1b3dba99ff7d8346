"""`authorizer.group('apps').resource('deployments').check('create').allowed()`, and its like.

Each method adds a part to a question, and `check` asks it. But an evaluation runs in a thread, and cannot wait for an
authorizer. So `check` raises `Unanswered`. Whoever evaluates gets the answer, notes it, and evaluates again.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from kubekit.apimachinery import names
from kubekit.cel.library import prices
from kubekit.cel.library.overload import Overload, method
from kubekit.cel.types import Type
from kubekit.cel.values import Value

# Pairs such as ("verb", "create").
Question = frozenset[tuple[str, str]]

# So that one expression can make two checks, and not three.
_COST_OF_A_CHECK = 350_000


@dataclass(frozen=True, slots=True)
class Decision(Value):
    TYPE = Type("kubernetes.authorization.Decision")
    allowed: bool
    reason: str


class Unanswered(Exception):
    def __init__(self, question: Question) -> None:
        self.question = question


@dataclass(frozen=True, eq=False)
class _Asking(Value):
    answers: Mapping[Question, Decision]
    parts: Mapping[str, str] = field(default_factory=dict)


class Authorizer(_Asking):
    TYPE = Type("kubernetes.authorization.Authorizer")


class PathCheck(_Asking):
    TYPE = Type("kubernetes.authorization.PathCheck")


class GroupCheck(_Asking):
    TYPE = Type("kubernetes.authorization.GroupCheck")


class ResourceCheck(_Asking):
    TYPE = Type("kubernetes.authorization.ResourceCheck")


def _step(
    before: type[_Asking], part: str, after: type[_Asking], price: prices.Price = prices.UNIT
) -> Overload:
    def add(asking: _Asking, value: str) -> _Asking:
        if part in ("path", "resource") and not value.strip():
            raise ValueError(f"{part} must not be empty")
        return after(asking.answers, {**asking.parts, part: value})

    return method(part, f"{before.TYPE}, string -> {after.TYPE}", add, price)


def _as_account(authorizer: Authorizer, namespace: str, name: str) -> Authorizer:
    if names.dns_label(namespace) or names.dns_subdomain(name):
        raise ValueError("invalid service account namespace or name")
    return Authorizer(authorizer.answers, {"account": f"{namespace}:{name}"})


def _check(asking: _Asking, verb: str) -> Decision:
    question = frozenset({**asking.parts, "verb": verb}.items())
    if question not in asking.answers:
        raise Unanswered(question)
    return asking.answers[question]


def _of_decision(name: str, result: str, read: Callable[[Decision], Any]) -> Overload:
    return method(name, f"{Decision.TYPE} -> {result}", read)


def _parsing_a_selector(_: int, size: int) -> int:
    requirements = math.ceil(size / 2)
    return prices.NEW_LIST + prices.reading(size) + 50 * requirements


OVERLOADS = [
    method("serviceAccount", f"{Authorizer.TYPE}, string, string -> {Authorizer.TYPE}", _as_account),
    _step(Authorizer, "path", PathCheck),
    _step(Authorizer, "group", GroupCheck),
    _step(GroupCheck, "resource", ResourceCheck),
    _step(ResourceCheck, "subresource", ResourceCheck),
    _step(ResourceCheck, "namespace", ResourceCheck),
    _step(ResourceCheck, "name", ResourceCheck),
    _step(ResourceCheck, "fieldSelector", ResourceCheck, prices.by_sizes(_parsing_a_selector)),
    _step(ResourceCheck, "labelSelector", ResourceCheck, prices.by_sizes(_parsing_a_selector)),
    method("check", f"{PathCheck.TYPE}, string -> {Decision.TYPE}", _check, prices.fixed(_COST_OF_A_CHECK)),
    method(
        "check", f"{ResourceCheck.TYPE}, string -> {Decision.TYPE}", _check, prices.fixed(_COST_OF_A_CHECK)
    ),
    _of_decision("allowed", "bool", lambda decision: decision.allowed),
    _of_decision("reason", "string", lambda decision: decision.reason),
    # Our authorizers always come to a decision.
    _of_decision("errored", "bool", lambda _: False),
    _of_decision("error", "string", lambda _: ""),
]
