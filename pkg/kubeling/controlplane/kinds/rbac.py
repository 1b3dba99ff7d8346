"""Roles and their bindings."""

from collections.abc import Callable
from typing import Any

from kubekit.api.rbac_v1 import Subject
from kubekit.api.resources import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, ROLE_BINDINGS, ROLES
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, invalid, required, unsupported
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Column, Strategy
from kubeling.controlplane.context import ControlPlane, Strategies

_GROUP_OF_SUBJECT = {"ServiceAccount": "", "User": ROLES.group, "Group": ROLES.group}


def _default_subject(subject: Subject) -> None:
    if group := _GROUP_OF_SUBJECT.get(subject.get("kind", "")):
        subject["apiGroup"] = subject.get("apiGroup") or group


def _default_role_reference(reference: Object) -> None:
    reference["apiGroup"] = reference.get("apiGroup") or ROLES.group


DEFAULTS: dict[str, Callable[[Any], None]] = {
    "rbac.v1.Subject": _default_subject,
    "rbac.v1.RoleRef": _default_role_reference,
}


def _validate_role(role: Object) -> Errors:
    for index, rule in enumerate(role.get("rules") or ()):
        path = f"rules[{index}]"
        if urls := rule.get("nonResourceURLs"):
            if role["kind"] == "Role":
                yield invalid(
                    f"{path}.nonResourceURLs", urls, "namespaced rules cannot apply to non-resource URLs"
                )
            if any(rule.get(key) for key in ("apiGroups", "resources", "resourceNames")):
                complaint = "rules cannot apply to both regular resources and non-resource URLs"
                yield invalid(f"{path}.nonResourceURLs", urls, complaint)
            continue
        for key, what in ("apiGroups", "api group"), ("resources", "resource"):
            if not rule.get(key):
                yield required(f"{path}.{key}", f"resource rules must supply at least one {what}")
    if "aggregationRule" in role and not role["aggregationRule"].get("clusterRoleSelectors"):
        yield required("aggregationRule.clusterRoleSelectors", "an aggregation rule needs at least one")


def _validate_binding(binding: Object) -> Errors:
    role, namespaced = binding.get("roleRef", {}), binding["kind"] == "RoleBinding"
    kinds = ["Role", "ClusterRole"] if namespaced else ["ClusterRole"]
    if role.get("apiGroup") != ROLES.group:
        yield unsupported("roleRef.apiGroup", role.get("apiGroup", ""), [ROLES.group])
    if role.get("kind") and role["kind"] not in kinds:
        yield unsupported("roleRef.kind", role["kind"], kinds)
    if complaint := names.path_segment(role.get("name", "")):
        yield invalid("roleRef.name", role["name"], complaint)
    for index, subject in enumerate(binding.get("subjects") or ()):
        path, kind = f"subjects[{index}]", subject.get("kind", "")
        if kind not in _GROUP_OF_SUBJECT:
            yield unsupported(f"{path}.kind", kind, _GROUP_OF_SUBJECT)
        elif subject.get("apiGroup", "") != _GROUP_OF_SUBJECT[kind]:
            yield unsupported(f"{path}.apiGroup", subject["apiGroup"], [_GROUP_OF_SUBJECT[kind]])
        if kind == "ServiceAccount":
            if subject.get("name") and (complaint := names.dns_subdomain(subject["name"])):
                yield invalid(f"{path}.name", subject["name"], complaint)
            if not namespaced and not subject.get("namespace"):
                yield required(f"{path}.namespace")


def _validate_binding_update(new: Object, old: Object) -> Errors:
    if new.get("roleRef") != old["roleRef"]:
        yield invalid("roleRef", new.get("roleRef"), "cannot change roleRef")


def _subjects_column(name: str, kind: str) -> Column:
    def cell(binding: Object) -> str:
        return ", ".join(
            f"{subject.get('namespace', '')}/{subject['name']}"
            if kind == "ServiceAccount"
            else subject["name"]
            for subject in binding.get("subjects") or ()
            if subject["kind"] == kind
        )

    return Column(name, cell, wide=True)


def strategies(_: ControlPlane) -> Strategies:
    roles = Strategy(check_name=names.path_segment, validate=_validate_role, create_on_update=True)
    bindings = Strategy(
        check_name=names.path_segment,
        validate=_validate_binding,
        validate_update=_validate_binding_update,
        create_on_update=True,
        columns=[
            NAME,
            Column("Role", lambda binding: "{kind}/{name}".format_map(binding["roleRef"])),
            AGE,
            *(_subjects_column(f"{kind}s", kind) for kind in ("User", "Group", "ServiceAccount")),
        ],
    )
    return {ROLES: roles, CLUSTER_ROLES: roles, ROLE_BINDINGS: bindings, CLUSTER_ROLE_BINDINGS: bindings}
