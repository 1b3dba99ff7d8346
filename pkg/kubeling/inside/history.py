"""An object's recent changes, as diffs of its YAML."""

import difflib
from typing import Any, TypedDict

from kubekit.api.resource import Resource
from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object
from kubekit.client.rest import Client

_VERBS = {"ADDED": "created", "MODIFIED": "changed", "DELETED": "deleted"}
_NOISE = ("managedFields", "resourceVersion")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# difflib's time grows with the square of this.
_LONGEST_COMPARED = 3000


class Change(TypedDict):
    time: str
    user: str
    action: str
    resourceVersion: str
    diff: list[str]


class History(TypedDict):
    object: str
    changes: list[Change]
    note: str


async def history(client: Client, resource: Resource[Any], namespace: str, name: str) -> History:
    title = f"{resource.kind.lower()}/{name}"
    try:
        answer = await client.request("GET", resource.path(namespace, name), query={"view": "history"})
    except NotFound as error:
        where = f" in the namespace {namespace}" if resource.namespaced else ""
        raise NotFound(f"{error.message}{where}, and no recent change of it is remembered") from None
    if "metadata" in answer:
        return {"object": title, "changes": [], "note": _without_history(answer)}
    before = answer["before"]
    changes = list[Change]()
    old = _lines(before and before["object"])
    for change in answer["changes"]:
        new = _lines(change["object"])
        changes.append(
            {
                "time": change["time"],
                "user": change["user"],
                "action": _VERBS[change["type"]],
                "resourceVersion": change["resourceVersion"],
                "diff": diff(old, new),
            }
        )
        old = new
    note = f"Earlier changes are forgotten. The last of them was by {before['user']}." if before else ""
    return {"object": title, "changes": changes, "note": note}


def diff(old: list[str], new: list[str]) -> list[str]:
    """Changed lines begin with + or -. Of the others, only those that they are nested in are kept."""
    if max(len(old), len(new)) > _LONGEST_COMPARED:
        in_old = set(old)
        in_new = set(new)
        return [f"-{line}" for line in old if line not in in_new] + [
            f"+{line}" for line in new if line not in in_old
        ]
    lines: list[str] = []
    shown: set[int] = set()
    for verb, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        if verb != "equal":
            first = new[new_start] if verb == "insert" else old[start]
            lines += [f" {new[row]}" for row in _parents(new, new_start, first) if row not in shown]
            lines += [f"-{line}" for line in old[start:end]] + [f"+{line}" for line in new[new_start:new_end]]
            shown.update(_parents(new, new_start, first), range(new_start, new_end))
    return lines


def _parents(lines: list[str], position: int, line: str) -> list[int]:
    rows = []
    depth = _depth(line)
    for row in reversed(range(position)):
        if _depth(lines[row]) < depth:
            rows.append(row)
            depth = _depth(lines[row])
    return rows[::-1]


def _depth(line: str) -> int:
    """A list's items are as far left as its key, but belong to it."""
    content = line.lstrip(" ")
    return len(line) - len(content) + content.startswith("- ")


def _lines(obj: Object | None) -> list[str]:
    if not obj:
        return []
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _NOISE}
    annotations = {
        key: value for key, value in metadata.pop("annotations", {}).items() if key != _LAST_APPLIED
    }
    metadata |= {"annotations": annotations} if annotations else {}
    return yaml_codec.dump(obj | {"metadata": metadata}).rstrip("\n").split("\n")


def _without_history(obj: Object) -> str:
    managers = [
        f"{entry.get('manager', 'unknown')} at {entry.get('time', 'an unknown time')}"
        for entry in obj["metadata"].get("managedFields", ())
    ]
    written = f" By their own account, these programs wrote it: {', '.join(managers)}." if managers else ""
    return f"This API server keeps no history of it.{written}"
