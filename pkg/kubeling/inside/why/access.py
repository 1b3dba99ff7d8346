"""`why --can-i`: the binding that allows a request, or those that come nearest.

The verdict is the API server's own, from a SubjectAccessReview. The bindings are then read to explain it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from kubekit.api.rbac_v1 import PolicyRule, RoleBinding, Subject
from kubekit.api.resource import Resource
from kubekit.api.resources import (
    CLUSTER_ROLE_BINDINGS,
    CLUSTER_ROLES,
    ROLE_BINDINGS,
    ROLES,
    SELF_SUBJECT_ACCESS_REVIEWS,
    SELF_SUBJECT_REVIEWS,
    SERVICE_ACCOUNTS,
    SUBJECT_ACCESS_REVIEWS,
)
from kubekit.apimachinery.objects import AnyObject, Object
from kubekit.component_helpers.identities import account_user
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.findings import Finding, closest, instead, kubectl, note, some
from kubeling.inside.why.references import missing
from kubeling.inside.why.roles import VERBS

_ACCOUNTS = "system:serviceaccount:"
_SUBRESOURCES = (
    "attach",
    "binding",
    "eviction",
    "exec",
    "log",
    "portforward",
    "proxy",
    "scale",
    "status",
    "token",
)
_MOST_NEAR = 3
# A binding that is further than this from allowing the request was not meant for it.
_FURTHEST = 4


@dataclass
class Question:
    user: str
    groups: list[str]
    verb: str
    namespace: str = ""
    group: str = ""
    resource: str = ""  # with its subresource, as a rule writes it
    name: str = ""
    url: str = ""  # in place of a resource


class _Miss(NamedTuple):
    distance: int
    text: str
    fix: str


async def why_can(
    reader: Reader, verb: str, what: str, namespace: str, user: str = "", groups: Sequence[str] = ()
) -> Finding:
    """`what` is as for `kubectl auth can-i`: RESOURCE, RESOURCE/NAME or a URL. RESOURCE/SUBRESOURCE works too."""
    question = Question(user, [*groups, *_groups_of(user)], verb)
    await _set_target(reader, question, what, namespace)
    status = await _review(reader, question)
    where = f" in {question.namespace}" if question.namespace else ""
    action = f"{verb} {what}{where}"
    ranked = await _ranked_bindings(reader, question)
    if status.get("allowed"):
        causes = [note(f"{_described(binding)} allows it.") for binding, misses in ranked if not misses]
        if "system:masters" in question.groups:
            causes.append(note("The group system:masters may do everything, and needs no binding."))
        causes = causes or [
            note(status.get("reason") or "No binding allows it, but another authorizer does.")
        ]
        return Finding(f"{question.user} may {action}.", causes, healthy=True)
    finding = Finding(f"{question.user} may not {action}.", await _slips_in(reader, question))
    near = [(binding, misses) for binding, misses in ranked if 0 < _distance(misses) <= _FURTHEST]
    for binding, misses in near[:_MOST_NEAR]:
        if _distance(misses) <= _distance(near[0][1]) + 1:
            causes = [Finding(miss.text, fix=miss.fix) for miss in misses]
            finding.causes.append(Finding(f"{_described(binding)} comes near.", causes))
    if not near:
        finding.causes.append(Finding("No binding comes near.", fix=_new_grant(question)))
    return finding


async def _set_target(reader: Reader, question: Question, what: str, namespace: str) -> None:
    if what.startswith("/"):
        question.url = what
        return
    kind, *rest = what.split("/")
    subresource = rest.pop() if len(rest) > 1 or (rest and rest[0] in _SUBRESOURCES) else ""
    question.name = "/".join(rest)
    question.namespace = namespace
    question.group = question.resource = "*"
    if kind != "*":
        resource = await reader.resource(kind)
        question.group = resource.group
        question.resource = f"{resource.plural}/{subresource}" if subresource else resource.plural
        question.namespace = namespace if resource.namespaced else ""


def _groups_of(user: str) -> list[str]:
    """Those that the API server gives to a user of that name."""
    if user == "system:anonymous":
        return ["system:unauthenticated"]
    groups = ["system:authenticated"]
    if user.startswith(_ACCOUNTS):
        groups += ["system:serviceaccounts", f"system:serviceaccounts:{user.split(':')[2]}"]
    return groups


async def _review(reader: Reader, question: Question) -> Object:
    """Without a user, it is about the caller, whom it then writes into the question."""
    resource, _, subresource = question.resource.partition("/")
    attributes = {"verb": question.verb, "group": question.group, "resource": resource}
    attributes |= {"subresource": subresource, "namespace": question.namespace, "name": question.name}
    spec: Object = {"resourceAttributes": attributes}
    if question.url:
        spec = {"nonResourceAttributes": {"verb": question.verb, "path": question.url}}
    if question.user:
        path = SUBJECT_ACCESS_REVIEWS.path()
        spec |= {"user": question.user, "groups": question.groups}
    else:
        path = SELF_SUBJECT_ACCESS_REVIEWS.path()
        caller = (await reader.client.request("POST", SELF_SUBJECT_REVIEWS.path(), {}))["status"]["userInfo"]
        question.user = caller["username"]
        question.groups = caller.get("groups", [])
    status: Object = (await reader.client.request("POST", path, {"spec": spec}))["status"]
    return status


async def _slips_in(reader: Reader, question: Question) -> list[Finding]:
    findings = []
    if not question.url and question.verb not in (*VERBS, "*"):
        text = f"No request has the verb {question.verb}. {instead(question.verb, VERBS)}"
        findings.append(Finding(text, fix="Ask again with a verb such as get, list or create."))
    if question.user.startswith(_ACCOUNTS):
        namespace, _, name = question.user.removeprefix(_ACCOUNTS).partition(":")
        findings += await missing(reader, SERVICE_ACCOUNTS, namespace, name, "the name after --as")
    elif (question.namespace, question.user) in await reader.names(SERVICE_ACCOUNTS, question.namespace):
        fix = f"For that, ask with --as {account_user(question.namespace, question.user)}."
        findings.append(
            Finding(f"{question.user} is a user, and not the ServiceAccount of that name.", fix=fix)
        )
    return findings


async def _ranked_bindings(reader: Reader, question: Question) -> list[tuple[RoleBinding, list[_Miss]]]:
    """Nearest first, each with what keeps it from allowing the request."""
    everywhere = bool(await reader.names(ROLE_BINDINGS, ""))
    bindings: list[RoleBinding] = [
        *(await reader.select(ROLE_BINDINGS, "" if everywhere else question.namespace) or ()),
        *(await reader.select(CLUSTER_ROLE_BINDINGS) or ()),
    ]
    ranked = []
    for binding in bindings:
        misses = [*_misses_of_subjects(binding, question), *_misses_of_place(binding, question)]
        if _distance(misses) > _FURTHEST:
            continue
        named = binding["roleRef"]
        roles: Resource[Any] = ROLES if named["kind"] == "Role" else CLUSTER_ROLES
        if role := await reader.find(roles, namespace_of(binding), named["name"]):
            of_rules = [
                list(_misses_of_rule(rule, role, number, question))
                for number, rule in enumerate(role.get("rules") or ())
            ]
            misses += min(
                of_rules, key=_distance, default=[_Miss(3, "Its role has no rules.", _new_grant(question))]
            )
        elif absent := await missing(reader, roles, namespace_of(binding), named["name"], "roleRef.name"):
            misses.append(_Miss(1, absent[0].text, absent[0].fix))
        else:
            continue
        # Everyone has the default bindings, which were not written for this request.
        if not misses or not binding["metadata"]["name"].startswith(
            ("system:", "kubeling:", "cluster-admin")
        ):
            ranked.append((binding, misses))
    return sorted(ranked, key=lambda pair: _distance(pair[1]))


def _misses_of_subjects(binding: RoleBinding, question: Question) -> Iterator[_Miss]:
    subjects = binding.get("subjects") or []
    names = [_name_of(subject, binding) for subject in subjects]
    for subject, name in zip(subjects, names, strict=True):
        if name in question.groups if subject["kind"] == "Group" else name == question.user:
            return
    alike = closest(question.user.rpartition(":")[2], (subject["name"] for subject in subjects))
    written = some(f"the {subject['kind']} {name}" for subject, name in zip(subjects, names, strict=True))
    wanted = f"the User {question.user}"
    if question.user.startswith(_ACCOUNTS):
        namespace, _, name = question.user.removeprefix(_ACCOUNTS).partition(":")
        wanted = f"the ServiceAccount {name}, with the namespace {namespace},"
    fix = f"Add {wanted} to its subjects with {_edit(binding)}."
    yield _Miss(1 if alike else 4, f"It is for {written or 'nobody'}.", fix)


def _name_of(subject: Subject, binding: RoleBinding) -> str:
    if subject["kind"] == "ServiceAccount":
        return account_user(subject.get("namespace") or namespace_of(binding), subject["name"])
    return subject["name"]


def _misses_of_place(binding: RoleBinding, question: Question) -> Iterator[_Miss]:
    home = namespace_of(binding)
    if home and home != question.namespace:
        yield _Miss(2, f"It holds only for objects in the namespace {home}.", _new_grant(question))


def _misses_of_rule(rule: PolicyRule, role: AnyObject, number: int, question: Question) -> Iterator[_Miss]:
    def miss(distance: int, key: str, present: Sequence[str], wanted: str) -> _Miss:
        written = some(f'"{each}"' for each in present) or "none"
        text = f'The nearest rule of its role has the {key} {written}, and not "{wanted}".'
        fix = f'Add "{wanted}" to rules[{number}].{key} with {_edit(role)}.'
        # Many people may hold a ClusterRole, and the default ones are put back at each start.
        return _Miss(distance, text, fix if namespace_of(role) and distance < 3 else _new_grant(question))

    verbs = rule.get("verbs") or []
    if not _lists(verbs, question.verb):
        yield miss(1, "verbs", verbs, question.verb)
    if question.url:
        urls = rule.get("nonResourceURLs", [])
        if not any(
            url == question.url or (url.endswith("*") and question.url.startswith(url[:-1])) for url in urls
        ):
            yield miss(3, "nonResourceURLs", urls, question.url)
        return
    resources = rule.get("resources", [])
    subresource = question.resource.partition("/")[2]
    if not _lists(resources, question.resource) and not (subresource and f"*/{subresource}" in resources):
        yield miss(
            1 if closest(question.resource, resources) else 3, "resources", resources, question.resource
        )
    if not _lists(rule.get("apiGroups", []), question.group):
        yield miss(1, "apiGroups", rule.get("apiGroups", []), question.group)
    if (names := rule.get("resourceNames")) and question.name not in names:
        yield _Miss(
            1,
            f"The rule is only for the names {some(names)}.",
            f"Change rules[{number}].resourceNames with {_edit(role)}.",
        )


def _lists(values: Sequence[str], value: str) -> bool:
    return value in values or "*" in values


def _distance(misses: list[_Miss]) -> int:
    return sum(miss.distance for miss in misses)


def _described(binding: RoleBinding) -> str:
    where = f" in {namespace_of(binding)}" if namespace_of(binding) else ""
    return f"{title_of(binding)}{where}, of the {binding['roleRef']['kind']} {binding['roleRef']['name']},"


def _edit(obj: AnyObject) -> str:
    return kubectl(namespace_of(obj), "edit", title_of(obj))


def _new_grant(question: Question) -> str:
    """Two commands that grant just what was asked."""
    kind = "role" if question.namespace else "clusterrole"
    plural, slash, subresource = question.resource.partition("/")
    name = "-".join([question.verb, *(question.url or question.resource).strip("/").split("/")]).replace(
        "*", "all"
    )
    target = [f"--resource={plural}{f'.{question.group}' if question.group else ''}{slash}{subresource}"]
    target += [f"--resource-name={question.name}"] if question.name else []
    target = [f"--non-resource-url={question.url}"] if question.url else target
    subject = f"--user={question.user}"
    if question.user.startswith(_ACCOUNTS):
        subject = f"--serviceaccount={question.user.removeprefix(_ACCOUNTS)}"
    role = kubectl(question.namespace, "create", kind, name, f"--verb={question.verb}", *target)
    binding = kubectl(question.namespace, "create", f"{kind}binding", name, f"--{kind}={name}", subject)
    return f"Run {role} and {binding}."
