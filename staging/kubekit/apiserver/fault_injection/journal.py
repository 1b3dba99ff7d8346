"""The record of what a user asked for, and of what its watches told it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from kubekit.apiserver.fault_injection.changes import Change
from kubekit.apiserver.request import Request

# For all users together. Past it, the journals that were begun first are dropped whole.
MOST_ENTRIES = 200_000
_RBAC = "rbac.authorization.k8s.io"


class CallEntry(TypedDict):
    verb: str
    path: str
    group: str
    resource: str
    subresource: str
    namespace: str
    name: str
    code: int  # 0 if there was no answer
    changes: Sequence[Change]
    anyVersion: bool  # whether it accepts an answer from the past
    # The fields of its body on which further permissions depend.
    grants: dict[str, Any]


class EventEntry(TypedDict):
    resource: str
    type: str
    namespace: str
    name: str
    version: int


@dataclass
class Journal:
    # The cache's version when it was begun. What is no newer is state, and not an event.
    since: int
    with_events: bool = False
    # If set, the user's lists and watches across all namespaces show only this one.
    only_namespace: str = ""
    calls: list[CallEntry] = field(default_factory=list)
    # By version, since several watches may carry the same event.
    events: dict[int, EventEntry] = field(default_factory=dict)
    # Set and cleared at once, to wake whoever waits for news.
    grown: asyncio.Event = field(default_factory=asyncio.Event)

    def size(self) -> int:
        return 1 + len(self.calls) + len(self.events)


class Journals:
    def __init__(self) -> None:
        self._by_user: dict[str, Journal] = {}
        self._size = 0

    def of(self, user: str) -> Journal | None:
        return self._by_user.get(user)

    def begin(self, user: str, journal: Journal) -> Journal:
        """A user that has one keeps it."""
        if user not in self._by_user:
            self._by_user[user] = journal
            self._grow(journal)
        return self._by_user.get(user, journal)

    def drop(self, user: str) -> None:
        if journal := self._by_user.pop(user, None):
            self._size -= journal.size()

    def note_call(self, request: Request, code: int, changes: Sequence[Change]) -> None:
        if journal := self.of(request.user.name):
            journal.calls.append(_entry_for(request, code, changes))
            self._grow(journal)

    def note_event(self, user: str, event: EventEntry) -> None:
        journal = self.of(user)
        if journal and event["version"] > journal.since and event["version"] not in journal.events:
            journal.events[event["version"]] = event
            self._grow(journal)

    def _grow(self, journal: Journal) -> None:
        journal.grown.set()
        journal.grown.clear()
        self._size += 1
        while self._size > MOST_ENTRIES:
            self.drop(next(iter(self._by_user)))


def _entry_for(request: Request, code: int, changes: Sequence[Change]) -> CallEntry:
    target = request.target
    body = request.content if isinstance(request.content, dict) else {}
    name = target.name
    if target.verb == "create" and not name:
        name = changes[0]["key"][2] if changes else _name_in(body)
    return CallEntry(
        verb=target.verb,
        path=target.path,
        group=target.group,
        resource=target.resource,
        subresource=target.subresource,
        namespace=target.namespace,
        name=name,
        code=code,
        changes=changes,
        anyVersion=request.query.get("resourceVersion") == "0",
        grants={key: body[key] for key in ("rules", "roleRef") if key in body}
        if target.group == _RBAC
        else {},
    )


def _name_in(body: dict[str, Any]) -> str:
    match body:
        case {"metadata": {"name": str(name)}}:
            return name[:253]
    return ""
