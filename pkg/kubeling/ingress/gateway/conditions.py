"""Conditions, by which the Gateway API's objects say whether they work."""

from collections.abc import Iterable

from kubekit.apimachinery.objects import Object
from kubekit.component_helpers.ingress import Problem


def condition(kind: str, problem: Problem | None) -> Object:
    """True unless there is a problem."""
    if problem:
        return {"type": kind, "status": "False", "reason": problem.reason, "message": problem.message}
    return {"type": kind, "status": "True", "reason": kind, "message": ""}


def raised(kind: str, problem: Problem) -> Object:
    """One that is true in spite of a problem, or because of it."""
    return condition(kind, problem) | {"status": "True"}


def stamped(conditions: Iterable[Object], before: Iterable[Object], owner: Object, now: str) -> list[Object]:
    """With the generation that they speak of. The time moves only with the status."""
    since = {(each["type"], each["status"]): each["lastTransitionTime"] for each in before}
    generation = owner["metadata"]["generation"]
    return [
        each
        | {
            "observedGeneration": generation,
            "lastTransitionTime": since.get((each["type"], each["status"]), now),
        }
        for each in conditions
    ]
