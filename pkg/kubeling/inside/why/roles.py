"""Why a role or a binding grants nothing: it names something that is not there."""

from collections.abc import Iterator
from typing import Any

from kubekit.api.rbac_v1 import PolicyRule, Role, RoleBinding
from kubekit.api.resource import Resource
from kubekit.api.resources import CLUSTER_ROLES, ROLES, SERVICE_ACCOUNTS
from kubekit.apimachinery.objects import labels_of
from kubekit.client.discovery import Discovery
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.findings import Finding, closest, counted, note, some, verdict
from kubeling.inside.why.references import missing

VERBS = (
    *("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"),
    *("approve", "attest", "bind", "escalate", "impersonate", "proxy", "sign", "use"),
)
# Only authorization knows these, so discovery does not list them.
_UNLISTED = ("users", "groups", "uids", "userextras", "signers")
# Those of pods. No other is guessed at, since a custom resource or a kubelet may have its own.
_POD_SUBRESOURCES = (
    *("attach", "binding", "ephemeralcontainers", "eviction", "exec"),
    *("log", "portforward", "proxy", "resize", "status"),
)
_BUILT_IN = "kubernetes.io/bootstrapping"


async def why_binding(reader: Reader, binding: RoleBinding) -> Finding:
    """For a RoleBinding or a ClusterRoleBinding."""
    namespace = namespace_of(binding)
    named = binding["roleRef"]
    roles: Resource[Any] = ROLES if named["kind"] == "Role" else CLUSTER_ROLES
    others: Resource[Any] = CLUSTER_ROLES if named["kind"] == "Role" else ROLES
    causes = await missing(reader, roles, namespace, named["name"], "roleRef.name")
    if causes:
        if namespace and await reader.find(others, namespace, named["name"]):
            causes[0].text += f" There is a {others.kind} of that name."
            causes[0].fix = f"Change roleRef.kind to {others.kind}."
        causes[
            0
        ].fix += " A roleRef cannot be edited, so to change it, delete the binding and create it again."
    elif role := await reader.find(roles, namespace, named["name"]):
        of_role = await why_role(reader, role)
        if not of_role.healthy:
            causes.append(of_role)
        elif namespace and _is_only_cluster_wide(role, await reader.discovery()):
            text = "What its role grants belongs to no namespace, so a RoleBinding cannot grant it."
            causes.append(Finding(text, fix="Bind the role with a ClusterRoleBinding."))
    subjects = binding.get("subjects") or []
    if not subjects and _BUILT_IN not in labels_of(binding):  # system:node has none, on purpose
        causes.append(
            Finding("It has no subjects.", fix="Add a user, a group or a service account to subjects.")
        )
    # The default bindings also name accounts that only some clusters have.
    for number, subject in enumerate([] if _BUILT_IN in labels_of(binding) else subjects):
        field = f"subjects[{number}]"
        if subject["kind"] == "ServiceAccount":
            home = subject.get("namespace") or namespace
            causes += await missing(reader, SERVICE_ACCOUNTS, home, subject["name"], field)
        elif namespace and (namespace, subject["name"]) in await reader.names(SERVICE_ACCOUNTS, namespace):
            text = f"Its subject is the {subject['kind']} {subject['name']}, and not the ServiceAccount of that name."
            causes.append(Finding(text, fix=f"Set {field}.kind to ServiceAccount, and remove its apiGroup."))
    names = some(f"{subject['kind']} {subject['name']}" for subject in subjects)
    good = f"gives the {named['kind']} {named['name']} to {names}"
    return verdict(title_of(binding), causes, good, "does not grant what it names")


def _is_only_cluster_wide(role: Role, discovery: Discovery) -> bool:
    # A RoleBinding does reach its own Namespace object, and the roles that it may bind.
    cluster_wide = {each.plural for each in discovery.verbs if not each.namespaced}
    cluster_wide -= {"namespaces", "clusterroles"}
    cluster_wide -= {each.plural for each in discovery.verbs if each.namespaced}
    rules = role.get("rules") or []
    written = [name for rule in rules for name in rule.get("resources", ())]
    if any("use" in rule["verbs"] for rule in rules):  # the use of a policy is checked in the pod's namespace
        return False
    return bool(rules) and all(name.partition("/")[0] in cluster_wide for name in written)


async def why_role(reader: Reader, role: Role) -> Finding:
    """For a Role or a ClusterRole."""
    rules = role.get("rules") or []
    discovery = await reader.discovery()
    causes: list[Finding] = []
    # The default roles also name kinds of the past, on purpose.
    if _BUILT_IN not in labels_of(role):
        if not rules:
            fix = "Add one to rules."
            if "aggregationRule" in role:
                fix = "Give another ClusterRole the labels that aggregationRule selects."
            return Finding(f"{title_of(role)} grants nothing.", [Finding("It has no rules.", fix=fix)])
        for number, rule in enumerate(rules):
            causes += _slips_in(rule, f"rules[{number}]", discovery, bool(namespace_of(role)))
    return verdict(
        title_of(role), causes, f"has {counted(len(rules), 'rule')}", "has a rule that grants nothing"
    )


def _slips_in(rule: PolicyRule, field: str, discovery: Discovery, namespaced: bool) -> Iterator[Finding]:
    groups = rule.get("apiGroups", [])
    served = {each.group for each in discovery.verbs}
    for verb in rule.get("verbs") or ():
        if groups and verb not in (*VERBS, "*"):
            meant = {"read": "get, list and watch", "write": "create, update and patch"}.get(verb) or closest(
                verb, VERBS
            )
            yield Finding(
                f"No request has the verb {verb}.",
                fix=f"In {field}.verbs, write {meant or 'one such as get'}.",
            )
    if rule.get("resourceNames") == ["*"]:
        text = 'In resourceNames, "*" is no wildcard: it means an object with that very name.'
        yield Finding(text, fix=f"Remove {field}.resourceNames.")
    for written in rule.get("resources", ()):
        plural, _, subresource = written.partition("/")
        if plural == "pods" and "" in groups and subresource not in ("", *_POD_SUBRESOURCES):
            meant = closest(subresource, _POD_SUBRESOURCES) or "log"
            fix = f"In {field}.resources, write one that exists, such as pods/{meant}."
            yield Finding(f"Pods have no subresource {subresource}.", fix=fix)
        if plural in ("*", *_UNLISTED):
            continue
        homes = [each for each in discovery.verbs if each.plural == plural]
        reached = [each for each in homes if each.group in groups or "*" in groups]
        if reached:
            if namespaced and plural != "namespaces" and not any(each.namespaced for each in reached):
                text = f"{plural} belong to no namespace, so a Role cannot grant them."
                yield Finding(
                    text, fix="Move the rule to a ClusterRole, and bind that with a ClusterRoleBinding."
                )
        elif homes:
            text = f'{plural} are in the API group "{homes[0].group}", which the rule does not name.'
            yield Finding(text, fix=f'Add "{homes[0].group}" to {field}.apiGroups.')
        elif groups and all("." in group and group not in served for group in groups):
            # A role may be ready for a kind that only some clusters install.
            yield note(
                f"Its rule for {written} has no effect until the API group {some(groups)} is installed."
            )
        else:
            alias = discovery.names.get(plural.lower())
            meant = alias.plural if alias else closest(plural, (each.plural for each in discovery.verbs))
            fix = f"In {field}.resources, write {meant or 'a name from `kubectl api-resources`'}."
            yield Finding(f"The cluster has no resource named {plural}.", fix=fix)
