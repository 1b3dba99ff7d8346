"""Whether a user may do something."""

import json
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from kubekit.apimachinery.errors import Forbidden
from kubekit.apiserver.request import Target, User


class Decision(NamedTuple):
    allowed: bool
    reason: str = ""


Authorizer = Callable[[User, Target], Awaitable[Decision]]

PUBLIC_PATHS = frozenset({"/healthz", "/livez", "/readyz", "/version", "/version/"})


async def allow_authenticated(user: User, target: Target) -> Decision:
    """The AlwaysAllow mode. Anonymous requests still reach only the public paths."""
    return Decision("system:authenticated" in user.groups or target.path in PUBLIC_PATHS)


def refusal(user: User, target: Target, reason: str = "") -> Forbidden:
    who, why = f"User {json.dumps(user.name)} cannot {target.verb}", f": {reason}" if reason else ""
    if not target.resource:
        return Forbidden(f"forbidden: {who} path {json.dumps(target.path)}{why}")
    subject = ".".join(filter(None, [target.resource, target.group]))
    subject += f" {json.dumps(target.name)}" if target.name else ""
    resource = json.dumps("/".join(filter(None, [target.resource, target.subresource])))
    where = f"in the namespace {json.dumps(target.namespace)}" if target.namespace else "at the cluster scope"
    message = f"{subject} is forbidden: {who} resource {resource} in API group {json.dumps(target.group)} {where}{why}"
    return Forbidden(message, name=target.name, group=target.group, kind=target.resource)
