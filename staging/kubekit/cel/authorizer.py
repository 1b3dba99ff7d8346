"""`authorizer.group('apps').resource('deployments').check('create').allowed()`, and its like.

A function cannot wait for an authorizer. So `check` notes what it was asked and fails, and
whoever evaluates gets the answers and evaluates again.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

Question = frozenset[tuple[str, str]]

# By question: whether it is allowed and why, or None while that is not known.
ANSWERS: ContextVar[dict[Question, tuple[bool, str] | None]] = ContextVar("answers")
_PARTS = ("path", "group", "resource", "subresource", "namespace", "name", "fieldSelector", "labelSelector")


def _with(part: str) -> Callable[[dict[str, str], str], dict[str, str]]:
    return lambda question, value: question | {part: value}


def _check(question: dict[str, str], verb: str) -> dict[str, Any]:
    parts = {key: value for key, value in question.items() if isinstance(value, str)}
    answer = ANSWERS.get().setdefault(frozenset((parts | {"verb": verb}).items()), None)
    if answer is None:
        raise ValueError("too many authorization checks")
    return {"allowed": answer[0], "reason": answer[1]}


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"map:{part}(string) map": _with(part) for part in _PARTS},
    "map:serviceAccount(string, string) map": lambda _, namespace, name: {"account": f"{namespace}:{name}"},
    "map:check(string) map": _check,
    "map:allowed() bool": lambda decision: decision["allowed"],
    "map:reason() string": lambda decision: decision["reason"],
    "map:errored() bool": lambda _: False,
    "map:error() string": lambda _: "",
}
