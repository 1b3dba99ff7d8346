"""Whether a user may do something."""

import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple

from kubekit.apimachinery.errors import Forbidden
from kubekit.apiserver.request import Target, User


class Decision(NamedTuple):
    allowed: bool
    reason: str = ""


Authorizer = Callable[[User, Target], Awaitable[Decision]]

ALLOWED = Decision(True)
NO_OPINION = Decision(False)
PUBLIC_PATHS = frozenset({"/healthz", "/livez", "/readyz", "/version"})


async def allow_authenticated(user: User, target: Target) -> Decision:
    """The AlwaysAllow mode. Anonymous requests still reach only the public paths."""
    return Decision("system:authenticated" in user.groups or target.path in PUBLIC_PATHS)


async def allow_everyone(user: User, target: Target) -> Decision:
    return ALLOWED


async def allow_masters(user: User, target: Target) -> Decision:
    """Whatever the roles say, so that a mistake in them can be repaired."""
    return ALLOWED if "system:masters" in user.groups else NO_OPINION


def allow_paths(patterns: Sequence[str]) -> Authorizer:
    async def authorize(user: User, target: Target) -> Decision:
        return Decision(not target.resource and path_matches(patterns, target.path))

    return authorize


def path_matches(patterns: Iterable[str], path: str) -> bool:
    return any(path.startswith(each.rstrip("*")) if each.endswith("*") else path == each for each in patterns)


def any_of(authorizers: Sequence[Authorizer]) -> Authorizer:
    async def authorize(user: User, target: Target) -> Decision:
        reasons = []
        for authorizer in authorizers:
            decision = await authorizer(user, target)
            if decision.allowed:
                return decision
            reasons.append(decision.reason)
        return Decision(False, "\n".join(filter(None, reasons)))

    return authorize


async def require(authorize: Authorizer, user: User, target: Target) -> None:
    decision = await authorize(user, target)
    if not decision.allowed:
        raise refusal(user, target, decision.reason)


def refusal(user: User, target: Target, reason: str = "") -> Forbidden:
    who = f"User {json.dumps(user.name)} cannot {target.verb}"
    why = f": {reason}" if reason else ""
    if not target.resource:
        return Forbidden(f"forbidden: {who} path {json.dumps(target.path)}{why}")
    subject = ".".join(filter(None, [target.resource, target.group]))
    subject += f" {json.dumps(target.name)}" if target.name else ""
    resource = json.dumps("/".join(filter(None, [target.resource, target.subresource])))
    where = f"in the namespace {json.dumps(target.namespace)}" if target.namespace else "at the cluster scope"
    message = f"{subject} is forbidden: {who} resource {resource} in API group {json.dumps(target.group)} {where}{why}"
    return Forbidden(message, name=target.name, group=target.group, kind=target.resource)
