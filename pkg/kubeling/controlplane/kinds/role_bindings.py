"""RoleBindings and ClusterRoleBindings: who has which role."""

from kubekit.api.rbac_v1 import RoleBinding, RoleRef, Subject
from kubekit.api.resources import CLUSTER_ROLE_BINDINGS, ROLE_BINDINGS, ROLES
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, invalid, required, unsupported
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Column, Strategy
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies

_GROUP_OF_SUBJECT = {"ServiceAccount": "", "User": ROLES.group, "Group": ROLES.group}


def _default_subject(subject: Subject) -> None:
    if group := _GROUP_OF_SUBJECT.get(subject.get("kind", "")):
        subject["apiGroup"] = subject.get("apiGroup") or group


def _default_role_reference(reference: RoleRef) -> None:
    reference["apiGroup"] = reference.get("apiGroup") or ROLES.group


def _validate_binding(binding: RoleBinding) -> Errors:
    role = binding.get("roleRef", {})
    namespaced = binding["kind"] == "RoleBinding"
    kinds = ["Role", "ClusterRole"] if namespaced else ["ClusterRole"]
    if role.get("apiGroup") != ROLES.group:
        yield unsupported("roleRef.apiGroup", role.get("apiGroup", ""), [ROLES.group])
    if role.get("kind") and role["kind"] not in kinds:
        yield unsupported("roleRef.kind", role["kind"], kinds)
    if complaint := names.path_segment(role.get("name", "")):
        yield invalid("roleRef.name", role["name"], complaint)
    for index, subject in enumerate(binding.get("subjects") or ()):
        path = f"subjects[{index}]"
        kind = subject.get("kind", "")
        if kind not in _GROUP_OF_SUBJECT:
            yield unsupported(f"{path}.kind", kind, _GROUP_OF_SUBJECT)
        elif subject.get("apiGroup", "") != _GROUP_OF_SUBJECT[kind]:
            yield unsupported(f"{path}.apiGroup", subject["apiGroup"], [_GROUP_OF_SUBJECT[kind]])
        if kind == "ServiceAccount":
            if subject.get("name") and (complaint := names.dns_subdomain(subject["name"])):
                yield invalid(f"{path}.name", subject["name"], complaint)
            if not namespaced and not subject.get("namespace"):
                yield required(f"{path}.namespace")


def _validate_binding_update(new: RoleBinding, old: RoleBinding) -> Errors:
    if new.get("roleRef") != old["roleRef"]:
        yield invalid("roleRef", new.get("roleRef"), "cannot change roleRef")


def _subjects_column(name: str, kind: str) -> Column:
    def cell(binding: RoleBinding) -> str:
        return ", ".join(
            f"{subject.get('namespace', '')}/{subject['name']}"
            if kind == "ServiceAccount"
            else subject["name"]
            for subject in binding.get("subjects") or ()
            if subject["kind"] == kind
        )

    return Column(name, cell, wide=True)


def _strategies(_: ControlPlane) -> Strategies:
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
    return {ROLE_BINDINGS: bindings, CLUSTER_ROLE_BINDINGS: bindings}


RULES = KindRules(
    _strategies, defaults={"rbac.v1.Subject": _default_subject, "rbac.v1.RoleRef": _default_role_reference}
)
