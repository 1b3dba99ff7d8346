"""The requests that a user made, and the least RBAC rules that allow them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from typing import NamedTuple

from kubekit.apimachinery.objects import Object

_RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class Call:
    """One request. For a path that names no resource, such as /version, the verb is the HTTP method."""

    verb: str
    group: str
    resource: str
    subresource: str
    namespace: str
    name: str
    path: str
    code: int  # the HTTP status, or 0 if its answer was lost

    def __str__(self) -> str:
        if not self.resource:
            return f"{self.verb} {self.path}"
        resource = f"{self.resource}.{self.group}" if self.group else self.resource
        return f"{self.verb} " + "/".join(filter(None, [resource, self.name, self.subresource]))


def call_of(entry: Object) -> Call:
    """From an entry of the API server's journal."""
    return Call(**{field.name: entry[field.name] for field in fields(Call)})


class Permission(NamedTuple):
    """To do one thing: to a resource, or else on a path."""

    verb: str
    group: str = ""
    resource: str = ""  # with its subresource
    only_name: str = ""
    path: str = ""


def needed_rules(entries: Iterable[Object], is_everyones: Callable[[Permission], bool]) -> list[Object]:
    """One rule for each resource, and then one for each path."""
    permissions = {permission for entry in entries for permission in _permissions_for(entry)}
    verbs: dict[Permission, set[str]] = defaultdict(set)
    for permission in permissions:
        is_implied = permission.only_name and permission._replace(only_name="") in permissions
        if not is_implied and not is_everyones(permission):
            verbs[permission._replace(verb="")].add(permission.verb)
    in_order = sorted(verbs, key=lambda subject: (subject.path, subject))
    return [_rule(subject, sorted(verbs[subject])) for subject in in_order]


def _permissions_for(entry: Object) -> Iterator[Permission]:
    verb = entry["verb"]
    if not entry["resource"]:
        yield Permission(verb, path=entry["path"])
        return
    resource = "/".join(filter(None, [entry["resource"], entry["subresource"]]))
    yield Permission(verb, entry["group"], resource)
    what_changed = {change["what"] for change in entry["changes"]}
    if "created" in what_changed:  # an apply or an update that makes the object must be allowed to
        yield Permission("create", entry["group"], resource)
    if what_changed:
        yield from _permissions_to_grant(entry["grants"])


def _permissions_to_grant(body: Object) -> Iterator[Permission]:
    """Whoever writes a role must hold its rules, and whoever binds one must be allowed to bind it."""
    match body.get("roleRef"):
        case {"kind": str(kind), "name": str(name)}:
            yield Permission("bind", _RBAC, f"{kind.lower()}s", only_name=name)
    for rule in body.get("rules") or ():
        for verb in rule.get("verbs") or ():
            for path in rule.get("nonResourceURLs") or ():
                yield Permission(verb, path=path)
            for group in rule.get("apiGroups") or ():
                for resource in rule.get("resources") or ():
                    for name in rule.get("resourceNames") or [""]:
                        yield Permission(verb, group, resource, name)


def _rule(subject: Permission, verbs: list[str]) -> Object:
    if subject.path:
        return {"nonResourceURLs": [subject.path], "verbs": verbs}
    rule = {"apiGroups": [subject.group], "resources": [subject.resource], "verbs": verbs}
    if subject.only_name:
        rule["resourceNames"] = [subject.only_name]
    return rule
