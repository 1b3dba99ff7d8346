"""The CEL expressions of webhooks and policies: what they can read, and how they are run.

A policy may match any kind, so `object` has no type, and a mistake in a field's name shows only when it is read.
`policy_status` looks for such mistakes beforehand, and warns of them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from kubekit.apimachinery.costly import HEAVY, compute
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.request import Target, User
from kubekit.cel.errors import CelError, OutOfBudget, TooCostly
from kubekit.cel.expressions import Environment
from kubekit.cel.interpreter import Budget, Scope
from kubekit.cel.library.authorizer import Authorizer, Decision, Question, ResourceCheck, Unanswered
from kubekit.cel.types import BOOL, DYN, INT, LIST, MAP, STRING, TIMESTAMP, Type, object_type
from kubeling.controlplane.admission.reviews import Review

T = TypeVar("T")

_COST_OF_MATCHING = 2_500_000
_STRINGS = LIST.of(STRING)


def _type(name: str, *strings: str, **others: Type) -> Type:
    return object_type(f"kubernetes.{name}", dict.fromkeys(strings, STRING) | others)


_KIND = _type("GroupVersionKind", "group", "version", "kind")
_RESOURCE = _type("GroupVersionResource", "group", "version", "resource")
_REQUEST = _type(
    "AdmissionRequest",
    *("subResource", "requestSubResource", "name", "namespace", "operation"),
    kind=_KIND,
    requestKind=_KIND,
    resource=_RESOURCE,
    requestResource=_RESOURCE,
    userInfo=_type("UserInfo", "username", "uid", groups=_STRINGS, extra=MAP.of(STRING, _STRINGS)),
    dryRun=BOOL,
    options=DYN,
)
_NAMESPACE_METADATA = _type(
    "NamespaceMetadata",
    *("name", "generateName", "namespace", "UID", "resourceVersion"),
    labels=MAP.of(STRING, STRING),
    annotations=MAP.of(STRING, STRING),
    creationTimestamp=TIMESTAMP,
    deletionTimestamp=TIMESTAMP,
    deletionGracePeriodSeconds=INT,
    generation=INT,
    finalizers=_STRINGS,
)
_CONDITION = _type("NamespaceCondition", "status", "type", "message", "reason", lastTransitionTime=TIMESTAMP)
_NAMESPACE = _type(
    "Namespace",
    metadata=_NAMESPACE_METADATA,
    spec=_type("NamespaceSpec", finalizers=_STRINGS),
    status=_type("NamespaceStatus", "phase", conditions=LIST.of(_CONDITION)),
)

# The variables that every expression has, and those that all but a `messageExpression` have.
OF_REQUEST = {"object": DYN, "oldObject": DYN, "request": _REQUEST, "namespaceObject": _NAMESPACE}
OF_AUTHORIZER = {"authorizer": Authorizer.TYPE, "authorizer.requestResource": ResourceCheck.TYPE}


async def evaluate(review: Review, request: Object, work: Callable[[dict[str, Any]], T]) -> T:
    """Calls `work` in a thread with the variables' values, and again after each new question to the authorizer."""
    answers: dict[Question, Decision] = {}
    write = review.write
    own_resource = {
        "group": write.resource.group,
        "resource": write.resource.plural,
        "subresource": write.subresource,
        "namespace": write.namespace,
        "name": write.name,
    }
    values = {
        "object": request["object"],
        "oldObject": request["oldObject"],
        "request": request | {"object": None, "oldObject": None, "uid": ""},
        "namespaceObject": None,
        "authorizer": Authorizer(answers),
        "authorizer.requestResource": ResourceCheck(answers, own_resource),
    }
    while True:
        outcome = await compute(HEAVY, _attempt, work, values)
        if isinstance(outcome, list):
            return outcome[0]
        answers[outcome] = await _ask(review, dict(outcome))


def _attempt(work: Callable[[dict[str, Any]], T], values: dict[str, Any]) -> list[T] | Question:
    try:
        return [work(values)]
    except Unanswered as unanswered:
        return unanswered.question


def value_of(scope: Scope, environment: Environment, text: str) -> Any:
    """Raises CelError and OutOfBudget."""
    try:
        return scope.evaluate(environment.stored(text).tree)
    except (CelError, TooCostly) as error:
        raise CelError(f"expression '{text}' resulted in error: {error}") from None


def all_hold(conditions: Sequence[Object], environment: Environment, scope: Scope) -> bool:
    """For `matchConditions`: one that is false outweighs any that fail. Raises CelError."""
    scope.budget = Budget(_COST_OF_MATCHING)
    failure = ""
    for condition in conditions:
        try:
            if value_of(scope, environment, condition["expression"]) is False:
                return False
        except OutOfBudget as error:
            raise CelError(str(error)) from None
        except CelError as error:
            failure = failure or str(error)
    if failure:
        raise CelError(failure)
    return True


async def _ask(review: Review, question: Mapping[str, str]) -> Decision:
    user = review.write.user
    if account := question.get("account"):
        groups = "system:serviceaccounts", f"system:serviceaccounts:{account.partition(':')[0]}"
        user = User(f"system:serviceaccount:{account}", groups)
    target = Target(question["verb"], version="*", field_selector=question.get("fieldSelector", ""))
    for part in "path", "group", "resource", "subresource", "namespace", "name":
        setattr(target, part, question.get(part, ""))
    decision = await review.api.authorizer(user, target)
    return Decision(decision.allowed, decision.reason)
