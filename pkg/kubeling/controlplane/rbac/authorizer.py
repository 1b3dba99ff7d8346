"""The RBAC mode: a request is allowed if a rule of a role that is bound to its user allows it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from kubekit.api.rbac_v1 import PolicyRule, RoleRef, Subject
from kubekit.api.resources import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, ROLE_BINDINGS, ROLES
from kubekit.apiserver.authorization import Decision
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.request import Target, User
from kubekit.component_helpers.identities import account_user
from kubeling.controlplane.rbac.rules import allows


class Grant(NamedTuple):
    """What one binding gives. If its role is missing, there are no rules and `verdict` says so."""

    rules: Sequence[PolicyRule]
    verdict: Decision


class Rbac:
    """Sees a role or binding as soon as the write that made it is answered."""

    def __init__(self, api: Api) -> None:
        self._roles = api.mirror(ROLES)
        self._cluster_roles = api.mirror(CLUSTER_ROLES)
        # By (namespace or "", "User" or "Group", name), and then by the binding's name.
        self._bindings: dict[tuple[str, str, str], dict[str, tuple[RoleRef, Subject]]] = defaultdict(dict)
        self._grants = lru_cache(maxsize=8192)(self._find_grants)
        self._roles.on_change(lambda *_: self._grants.cache_clear())
        self._cluster_roles.on_change(lambda *_: self._grants.cache_clear())
        api.mirror(ROLE_BINDINGS).on_change(self._index)
        api.mirror(CLUSTER_ROLE_BINDINGS).on_change(self._index)

    async def __call__(self, user: User, target: Target) -> Decision:
        grants = self.grants_of(user, target.namespace)
        for rules, verdict in grants:
            for rule in rules:
                if allows(rule, target):
                    return verdict
        missing = ", ".join(verdict.reason for _, verdict in grants if not verdict.allowed)
        return Decision(False, missing and f"RBAC: {missing}")

    def grants_of(self, user: User, namespace: str) -> Sequence[Grant]:
        everywhere = self._grants(user.name, user.groups, "")
        return everywhere + self._grants(user.name, user.groups, namespace) if namespace else everywhere

    def rules_of(self, user: User, namespace: str) -> list[PolicyRule]:
        return [rule for grant in self.grants_of(user, namespace) for rule in grant.rules]

    def rules_in(self, role: RoleRef, namespace: str) -> Sequence[PolicyRule] | None:
        name = role["name"]
        found = (
            self._roles.get(namespace, name) if role["kind"] == "Role" else self._cluster_roles.get("", name)
        )
        return None if found is None else found.get("rules") or ()

    def _find_grants(self, name: str, groups: tuple[str, ...], namespace: str) -> tuple[Grant, ...]:
        bound: dict[str, tuple[RoleRef, Subject]] = {}
        for kind, subject_name in *(("Group", group) for group in groups), ("User", name):
            bound |= self._bindings.get((namespace, kind, subject_name), {})
        return tuple(self._grant(namespace, binding, *bound[binding]) for binding in sorted(bound))

    def _grant(self, namespace: str, binding: str, role: RoleRef, subject: Subject) -> Grant:
        rules = self.rules_in(role, namespace)
        role_name = json.dumps(role["name"])
        if rules is None:
            return Grant(
                (), Decision(False, f"{role['kind'].lower()}.rbac.authorization.k8s.io {role_name} not found")
            )
        source = f'RoleBinding "{binding}/{namespace}"' if namespace else f'ClusterRoleBinding "{binding}"'
        who = subject["name"]
        if subject["kind"] == "ServiceAccount":
            who += f"/{subject.get('namespace') or namespace}"
        reason = (
            f"RBAC: allowed by {source} of {role['kind']} {role_name} to {subject['kind']} {json.dumps(who)}"
        )
        return Grant(rules, Decision(True, reason))

    def _index(self, old: Any, new: Any) -> None:
        for key, _ in _subjects_of(old):
            self._bindings[key].pop(old["metadata"]["name"], None)
            if not self._bindings[key]:
                del self._bindings[key]
        for key, subject in _subjects_of(new):
            self._bindings[key][new["metadata"]["name"]] = new["roleRef"], subject
        self._grants.cache_clear()


def _subjects_of(binding: Any) -> Iterator[tuple[tuple[str, str, str], Subject]]:
    for subject in (binding or {}).get("subjects") or ():
        namespace = binding["metadata"].get("namespace", "")
        if subject["kind"] == "ServiceAccount":
            yield (
                (namespace, "User", account_user(subject.get("namespace") or namespace, subject["name"])),
                subject,
            )
        else:
            yield (namespace, subject["kind"], subject["name"]), subject
