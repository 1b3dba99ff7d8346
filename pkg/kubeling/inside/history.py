"""An object's recent changes: who made each, when, and what it was."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, TypedDict

from kubekit.api.resource import Resource
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object
from kubekit.client.rest import Client
from kubeling.inside.diff import diff
from kubeling.inside.why.findings import counted, some

_VERBS = {"ADDED": "created", "MODIFIED": "changed", "DELETED": "deleted"}
# The Deployment controller writes this with the status, as part of its report.
_REVISION = "deployment.kubernetes.io/revision"
_NOISE = ("managedFields", "resourceVersion")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Change(TypedDict):
    time: str
    user: str
    action: str
    resourceVersion: str
    diff: list[str]
    statusOnly: bool
    afterGap: bool  # some changes just before this one are forgotten


class History(TypedDict):
    object: str
    changes: list[Change]
    note: str


class Run(TypedDict):
    """One edit, or all the status updates between two edits."""

    heading: str
    folded: bool
    changes: list[Change]


async def history(client: Client, resource: Resource[Any], namespace: str, name: str) -> History:
    title = f"{resource.kind.lower()}/{name}"
    answer = await _ask(client, resource, namespace, name)
    if "metadata" in answer:
        return {"object": title, "changes": [], "note": _without_history(answer)}
    changes = [_described(*step) for step in _steps(answer)]
    before = answer["before"]
    note = f"Earlier changes are forgotten. The last of them was by {before['user']}." if before else ""
    return {"object": title, "changes": changes, "note": note}


async def last_edit(client: Client, resource: Resource[Any], namespace: str, name: str) -> Change | None:
    """The latest change of the spec, with a diff of the spec alone. A creation has no diff."""
    answer = await _ask(client, resource, namespace, name)
    if "metadata" in answer:
        return None
    for change, old, new in reversed(list(_steps(answer))):
        if old.get("spec") != new.get("spec"):
            specs = (old.get("spec", {}), new.get("spec", {})) if old and new else ({}, {})
            return _described(change, *specs)
    return None


def runs_of(changes: list[Change]) -> list[Run]:
    runs = list[Run]()
    for status_only, group in groupby(changes, key=lambda change: change["statusOnly"]):
        if not status_only:
            runs += [Run(heading=heading_of(change), folded=False, changes=[change]) for change in group]
            continue
        updates = list(group)
        users = some(dict.fromkeys(map(_user_of, updates)))
        heading = f"{counted(len(updates), 'status update')} by {users}"
        if any(update["afterGap"] for update in updates):
            heading += ", and more that are forgotten"
        runs.append(Run(heading=heading, folded=True, changes=updates))
    return runs


def heading_of(change: Change) -> str:
    return f"{change['action']} by {_user_of(change)}"


def _user_of(change: Change) -> str:
    return change["user"] or "an unknown user"


async def _ask(client: Client, resource: Resource[Any], namespace: str, name: str) -> Object:
    try:
        answer: Object = await client.request(
            "GET", resource.path(namespace, name), query={"view": "history"}
        )
    except NotFound as error:
        where = f" in the namespace {namespace}" if resource.namespaced else ""
        raise NotFound(f"{error.message}{where}, and no recent change of it is remembered") from None
    return answer


def _steps(answer: Object) -> Iterator[tuple[Object, Object, Object]]:
    """Each change, with the object before and after it."""
    old = answer["before"] and answer["before"]["object"]
    for change in answer["changes"]:
        yield change, _without_noise(change.get("previous", old)), _without_noise(change["object"])
        old = change["object"]


def _described(change: Object, old: Object, new: Object) -> Change:
    return {
        "time": change["time"],
        "user": change["user"],
        "action": _VERBS[change["type"]],
        "resourceVersion": change["resourceVersion"],
        "diff": diff(old, new),
        "statusOnly": old != new and _without_status(old) == _without_status(new),
        "afterGap": "previous" in change,
    }


def _without_status(obj: Object) -> Object:
    metadata = obj.get("metadata", {})
    annotations = metadata.get("annotations", {}) | {_REVISION: None}
    return obj | {"status": None, "metadata": metadata | {"annotations": annotations}}


def _without_noise(obj: Object | None) -> Object:
    if not obj:
        return {}
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _NOISE}
    annotations = {
        key: value for key, value in metadata.pop("annotations", {}).items() if key != _LAST_APPLIED
    }
    metadata |= {"annotations": annotations} if annotations else {}
    return obj | {"metadata": metadata}


def _without_history(obj: Object) -> str:
    managers = [
        f"{entry.get('manager', 'unknown')} at {entry.get('time', 'an unknown time')}"
        for entry in obj["metadata"].get("managedFields", ())
    ]
    written = f" By their own account, these programs wrote it: {', '.join(managers)}." if managers else ""
    return f"This API server keeps no history of it.{written}"
