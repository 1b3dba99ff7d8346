"""What is compared of an answer, and how two answers differ.

The wording of a message is each server's own. What counts is the code, the reason, the paths of the fields that
are blamed, what each warning is about, and the object, less what every cluster chooses for itself.
"""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from kubekit.apimachinery.objects import Object

from .cases import Path, places

VERDICT = "verdict"
# The API server's own loops write the status of these, at a time of their choosing.
SELF_WRITTEN = (
    "APIService",
    "CustomResourceDefinition",
    "FlowSchema",
    "PriorityLevelConfiguration",
    "ValidatingAdmissionPolicy",
)
MANAGERS = ("maker", "writer")

_DELIBERATE_WARNING = "but nothing acts on them"
_SUBJECT = re.compile(r'(?:unknown|duplicate) field "[^"]*"|[a-z][^ ]*(?=: )')
# Cases have no time after 2022.
_RECENT_TIME = re.compile(r"20(?:2[3-9]|[3-9]\d)-\d\d-\d\dT[\d:.]+Z")
_TOKEN_VOLUME = re.compile(r"kube-api-access-\w{5}")
_ALLOCATED = {"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"}
_WAY_TO_A_POD = re.compile(r"^(?:spec\.jobTemplate\.)?(?:spec\.)?template\.")
_ABSENT = "<absent>"


@dataclass
class Answer:
    code: int
    reason: str = ""
    fields: list[str] = field(default_factory=list)
    # What each warning is about: mostly a field's path.
    warnings: list[str] = field(default_factory=list)
    object: Object | None = None
    # For the reader only: the message, or the warnings.
    text: str = ""

    @property
    def accepted(self) -> bool:
        return self.code < 300


class Difference(NamedTuple):
    aspect: str
    # The same for all cases that differ for the same reason.
    cause: str


def answer_of(code: int, body: Object, warnings: list[str], sent: Any) -> Answer:
    """`sent` is all that the case has told the server. What is not in it, the server has chosen."""
    if code >= 300:
        causes = (body.get("details") or {}).get("causes") or ()
        blamed = sorted({cause.get("field", "") for cause in causes})
        return Answer(code, body.get("reason", ""), blamed, text=body.get("message", "")[:1500])
    warnings = [text for text in warnings if _DELIBERATE_WARNING not in text]
    subjects = sorted({match[0] if (match := _SUBJECT.match(text)) else "(general)" for text in warnings})
    comparable = _without_own_choices(body, orjson.dumps(sent).decode())
    return Answer(code, warnings=subjects, object=comparable, text="; ".join(warnings)[:1500])


def _without_own_choices(obj: Object, sent: str) -> Object:
    metadata = obj.get("metadata", {})
    metadata.pop("resourceVersion", None)
    text = _TOKEN_VOLUME.sub("<token>", _RECENT_TIME.sub("<now>", orjson.dumps(obj).decode()))
    for key in "uid", "name":
        if (value := metadata.get(key)) and value not in sent:
            text = text.replace(value, f"<{key}>")
    result: Object = orjson.loads(text)
    kind = result.get("kind", "")
    if entries := result.get("metadata", {}).get("managedFields"):
        entries[:] = sorted((each for each in entries if each.get("manager") in MANAGERS), key=_entry_order)
    if kind in SELF_WRITTEN:
        result.pop("status", None)
    elif kind == "Service":
        _hide_allocations(result["spec"], sent)
    elif kind == "CertificateSigningRequest":  # the two administrators have other names
        for key in "username", "uid", "groups", "extra":
            result["spec"].pop(key, None)
    elif kind.endswith("Review"):  # and other roles
        result["status"] = {}
    return result


def _entry_order(entry: Object) -> list[str]:
    return [entry.get(key, "") for key in ("manager", "operation", "subresource", "apiVersion")]


def _hide_allocations(spec: Object, sent: str) -> None:
    for holder in spec, *spec.get("ports", ()):
        for key in _ALLOCATED & holder.keys():
            value = holder[key][0] if key == "clusterIPs" else holder[key]
            if not re.search(rf"\b{re.escape(str(value))}\b", sent):
                holder[key] = "<allocated>"


def difference(ours: Answer, theirs: Answer) -> Difference | None:
    """The gravest one."""
    if ours.accepted != theirs.accepted:
        who, refusal = ("upstream", theirs) if ours.accepted else ("Kubeling", ours)
        blamed = shape(refusal.fields[0]) if refusal.fields else refusal.code
        return Difference(VERDICT, f"only {who} refuses: {blamed}")
    if (ours.code, ours.reason) != (theirs.code, theirs.reason):
        return Difference("code", f"{ours.code} {ours.reason} for {theirs.code} {theirs.reason}")
    if ours.fields != theirs.fields:
        return Difference("fields", _first_odd(ours.fields, theirs.fields))
    if ours.warnings != theirs.warnings:
        return Difference("warnings", _first_odd(ours.warnings, theirs.warnings))
    if ours.object != theirs.object:
        path = unequal_values(ours.object, theirs.object)[0][0]
        if path.startswith("metadata.managedFields"):
            return Difference("ownership", ".".join(shape(path).split(".")[2:6]))
        return Difference("object", shape(path))
    return None


def unequal_values(ours: Any, theirs: Any) -> list[tuple[str, Any, Any]]:
    """Each with its path. Those in `managedFields` come last, since they mostly follow from the others."""
    left = _leaves(ours)
    right = _leaves(theirs)
    rows = [(path, left.get(path, _ABSENT), right.get(path, _ABSENT)) for path in left | right]
    return sorted((row for row in rows if row[1] != row[2]), key=lambda row: "managedFields" in row[0])


def _leaves(obj: Any) -> dict[str, Any]:
    return {
        _text(path): value for path, value in places(obj) if not (value and isinstance(value, dict | list))
    }


def _text(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]


def _first_odd(ours: list[str], theirs: list[str]) -> str:
    if missing := sorted(set(theirs) - set(ours)):
        return f"missing: {shape(missing[0])}"
    return f"extra: {shape(min(set(ours) - set(theirs)))}"


def shape(path: str) -> str:
    """A field's path without indexes and keys, and the same in a pod as in its template."""
    general = _WAY_TO_A_POD.sub("", re.sub(r"\[[^\]]*\]", "[]", path))
    return general.replace("initContainers", "containers")
