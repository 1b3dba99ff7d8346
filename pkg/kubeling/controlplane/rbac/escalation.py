"""Nobody hands out a permission that they do not hold, unless they may `escalate` or `bind` the role."""

import itertools
import math
from collections.abc import Sequence
from typing import cast

import orjson

from kubekit.api.rbac_v1 import PolicyRule
from kubekit.api.resources import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, ROLE_BINDINGS, ROLES
from kubekit.apimachinery.costly import HEAVY, compute
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.admission import Plugin, Write
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.request import Target
from kubeling.controlplane.rbac.authorizer import Rbac
from kubeling.controlplane.rbac.rules import not_covered

_EVERYTHING: list[PolicyRule] = [
    {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]},
    {"verbs": ["*"], "nonResourceURLs": ["*"]},
]
_MAX_PERMISSIONS = 20_000
_MAX_SHOWN = 20
# What the garbage collector changes, which grants nothing.
_BOOKKEEPING = ("ownerReferences", "finalizers", "managedFields", "resourceVersion")


def plugin(api: Api, rbac: Rbac) -> Plugin:
    async def may(write: Write, verb: str, plural: str, name: str) -> bool:
        target = Target(verb, "", ROLES.group, "v1", plural, namespace=write.namespace, name=name)
        return (await api.authorizer(write.user, target)).allowed

    async def check(write: Write) -> None:
        if write.resource.group != ROLES.group or write.operation == "DELETE":
            return
        if write.old and _substance(write.old) == _substance(write.new):
            return
        if write.resource in (ROLES, CLUSTER_ROLES):
            if not await may(write, "escalate", write.resource.plural, write.name if write.old else ""):
                await _require_held(write, rbac, write.new.get("rules") or ())
                aggregates = "aggregationRule" in write.new or "aggregationRule" in (write.old or {})
                if aggregates and any(not_covered(_EVERYTHING, rbac.rules_of(write.user, ""))):
                    raise write.refusal("must have cluster-admin privileges to use the aggregationRule")
        elif write.resource in (ROLE_BINDINGS, CLUSTER_ROLE_BINDINGS):
            role = write.new["roleRef"]
            roles = ROLES if role["kind"] == "Role" else CLUSTER_ROLES
            if not await may(write, "bind", roles.plural, role["name"]):
                if (rules := rbac.rules_in(role, write.namespace)) is None:
                    raise NotFound.of(roles, role["name"])
                await _require_held(write, rbac, rules)

    return Plugin(validate=check)


def _substance(obj: Object) -> Object:
    return obj | {
        "metadata": {key: value for key, value in obj["metadata"].items() if key not in _BOOKKEEPING}
    }


async def _require_held(write: Write, rbac: Rbac, rules: Sequence[PolicyRule]) -> None:
    # A small role can spell out billions of permissions, and each would be looked at.
    count = sum(
        math.prod(len(values) or 1 for values in rule.values()) for rule in cast(Sequence[Object], rules)
    )
    if count > _MAX_PERMISSIONS:
        raise write.refusal(
            f"a role of more than {_MAX_PERMISSIONS} permissions needs the right to escalate or bind"
        )
    user = write.user
    lacking = not_covered(rules, rbac.rules_of(user, write.namespace))
    if missing := await compute(HEAVY, lambda: list(itertools.islice(lacking, _MAX_SHOWN))):
        raise write.refusal(
            f"user {_quoted(user.name)} (groups={_quoted(user.groups)}) is attempting to grant RBAC permissions"
            " not currently held:\n" + "\n".join(map(_described, missing))
        )


def _described(permission: Target) -> str:
    if permission.resource:
        resource = "/".join(filter(None, [permission.resource, permission.subresource]))
        parts = {"APIGroups": permission.group, "Resources": resource}
        parts |= {"ResourceNames": permission.name} if permission.name else {}
    else:
        parts = {"NonResourceURLs": permission.path}
    parts["Verbs"] = permission.verb
    return "{" + ", ".join(f"{key}:{_quoted([value])}" for key, value in parts.items()) + "}"


def _quoted(value: object) -> str:
    return orjson.dumps(value).decode()
