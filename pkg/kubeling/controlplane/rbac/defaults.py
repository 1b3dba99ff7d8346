"""The default roles and bindings. Each start of a server gives back what has been taken from them."""

import contextlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from kubekit.api.rbac_v1 import PolicyRule, Subject
from kubekit.api.resource import Resource
from kubekit.api.resources import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, ROLE_BINDINGS, ROLES
from kubekit.apimachinery.errors import AlreadyExists
from kubekit.apimachinery.objects import Object, annotations_of, clone
from kubekit.apimachinery.tasks import gather_all
from kubekit.apiserver.registry.api import Api
from kubekit.controller.rules import parse_rule
from kubeling.controlplane.rbac.rules import not_covered

_AUTOUPDATE = "rbac.authorization.kubernetes.io/autoupdate"


async def ensure_default_policy(api: Api) -> None:
    await gather_all(_ensure(api, resource, obj) for resource, obj in _default_policy())


def default_rules(role: str) -> list[PolicyRule]:
    return [parse_rule(text) for text in _roles()[role].get("rules", ())]


async def _ensure(api: Api, resource: Resource[Any], wanted: Object) -> None:
    namespace = wanted["metadata"].get("namespace", "")
    name = wanted["metadata"]["name"]
    stored = api.mirror(resource).get(namespace, name)
    if stored is None:
        with contextlib.suppress(AlreadyExists):  # another server is starting too
            await api.create(resource, wanted)
    elif annotations_of(stored).get(_AUTOUPDATE) == "false":
        return
    elif stored.get("roleRef") != wanted.get("roleRef"):  # which no update can change
        await api.delete(resource, namespace, name)
        await api.create(resource, wanted)
    elif _restored(clone(stored), wanted) != stored:
        await api.update(resource, namespace, name, lambda obj: _restored(obj, wanted))


def _restored(obj: Object, wanted: Object) -> Object:
    """Adds what is missing, and keeps what an operator has added."""
    for key in "labels", "annotations":
        obj["metadata"][key] = wanted["metadata"][key] | obj["metadata"].get(key, {})
    rules = obj.get("rules") or []
    subjects = obj.get("subjects") or []
    if lost_rules := [rule for rule in wanted.get("rules", ()) if any(not_covered([rule], rules))]:
        obj["rules"] = rules + lost_rules
    if lost_subjects := [subject for subject in wanted.get("subjects", ()) if subject not in subjects]:
        obj["subjects"] = subjects + lost_subjects
    if "aggregationRule" in wanted:
        obj.setdefault("aggregationRule", wanted["aggregationRule"])
    return obj


@cache
def _roles() -> dict[str, Object]:
    roles, controllers = (
        yaml.load(Path(__file__).with_name(name).read_bytes(), yaml.CSafeLoader)
        for name in ("roles.yaml", "controller_roles.yaml")
    )
    return dict(roles) | {
        f"system:controller:{account}": {"rules": rules, "bound": [f"account kube-system/{account}"]}
        for account, rules in controllers.items()
    }


def _default_policy() -> Iterator[tuple[Resource[Any], Object]]:
    for key, entry in _roles().items():
        namespace, _, name = key.rpartition("/")
        roles, bindings = (ROLES, ROLE_BINDINGS) if namespace else (CLUSTER_ROLES, CLUSTER_ROLE_BINDINGS)
        role: Object = {"metadata": _metadata(namespace, name), "rules": default_rules(key)}
        if "part of" in entry:
            role["metadata"]["labels"] |= _part_of(entry["part of"])
        if entry.get("aggregated"):
            role["aggregationRule"] = {"clusterRoleSelectors": [{"matchLabels": _part_of(name)}]}
        yield roles, role
        if "bound" in entry:
            binding = {
                "metadata": _metadata(namespace, entry.get("binding", name)),
                "roleRef": {"apiGroup": roles.group, "kind": roles.kind, "name": name},
                "subjects": [_subject(text) for text in entry["bound"]],
            }
            yield bindings, binding


def _metadata(namespace: str, name: str) -> Object:
    return ({"namespace": namespace} if namespace else {}) | {
        "name": name,
        "labels": {"kubernetes.io/bootstrapping": "rbac-defaults"},
        "annotations": {_AUTOUPDATE: "true"},
    }


def _part_of(role: str) -> dict[str, str]:
    return {f"{ROLES.group}/aggregate-to-{role}": "true"}


def _subject(text: str) -> Subject:
    kind, name = text.split()
    if kind == "account":
        namespace, name = name.split("/")
        return {"kind": "ServiceAccount", "namespace": namespace, "name": name}
    return {"kind": kind.title(), "apiGroup": ROLES.group, "name": name}
