"""Faults on a watch that is open: events that come late, or never."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kubekit.apimachinery.errors import Expired
from kubekit.apimachinery.tasks import run_until_first_ends
from kubekit.apiserver.fault_injection.faults import ActiveFault, resource_of
from kubekit.apiserver.fault_injection.journal import EventEntry, Journals
from kubekit.apiserver.request import Request

_EXPIRED = Expired("too old resource version: a test made this watch miss events")
EXPIRED_LINE = orjson.dumps({"type": "ERROR", "object": _EXPIRED.status()}) + b"\n"


class Gap(NamedTuple):
    """Whose watches of which resource have missed events."""

    user: str
    resource: str


class FaultyWatch:
    """Stands between one watch and its client, and sees each line."""

    def __init__(
        self,
        request: Request,
        send: Send,
        faults: Callable[[], list[ActiveFault]],
        journals: Journals,
        gaps: dict[Gap, int],
    ) -> None:
        """In `gaps` it notes the newest version that it drops."""
        self._user = request.user.name
        self._resource = resource_of(request.target)
        self._send = send
        self._faults = faults
        self._journals = journals
        self._gaps = gaps
        self._is_stream = False
        # The fault for which it is dropping events.
        self._dropping_for: ActiveFault | None = None
        self._began_dropping = asyncio.Event()

    async def serve(self, app: ASGIApp, scope: Scope, receive: Receive) -> None:
        async def watch() -> None:
            await app(scope, receive, self._pass_on)
            if self._dropping_for:  # its time is up, but the client must not resume from before the gap
                await self._dropping_for.ended.wait()

        await run_until_first_ends(watch(), self._until_gap_ends())
        if self._dropping_for:
            await self._send({"type": "http.response.body", "body": EXPIRED_LINE})

    async def _until_gap_ends(self) -> None:
        await self._began_dropping.wait()
        assert self._dropping_for
        await self._dropping_for.ended.wait()

    async def _pass_on(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._is_stream = message["status"] == 200
        elif self._is_stream and message.get("body"):
            await self._hold_while_stale(message["body"])
            message = {**message, "body": self._without_missed(message["body"])}
            if not message["body"]:
                return
        elif self._dropping_for:
            return  # `serve` ends the stream
        await self._send(message)

    async def _hold_while_stale(self, lines: bytes) -> None:
        while holding := [active for active in self._faults() if active.fault.stale]:
            if not lines.startswith(b'{"type":"BOOKMARK"'):
                holding[0].strikes += 1
            await holding[0].ended.wait()

    def _without_missed(self, lines: bytes) -> bytes:
        missing = [active for active in self._faults() if active.fault.miss_events]
        journal = self._journals.of(self._user)
        is_recorded = bool(journal and journal.with_events)
        if not (missing or is_recorded or self._dropping_for):
            return lines
        kept = []
        for line in lines.splitlines(keepends=True):
            if event := self._event_in(line):
                if is_recorded:
                    self._journals.note_event(self._user, event)
                self._strike(event, missing)
            if not self._dropping_for:
                kept.append(line)
        return b"".join(kept)

    def _strike(self, event: EventEntry, missing: list[ActiveFault]) -> None:
        for active in missing:
            if active.strikes_event(event["type"], event["version"]):
                self._dropping_for = self._dropping_for or active
                self._began_dropping.set()
                gap = Gap(self._user, self._resource)
                self._gaps[gap] = max(self._gaps.get(gap, 0), event["version"])

    def _event_in(self, line: bytes) -> EventEntry | None:
        """None for a bookmark or an error."""
        event = orjson.loads(line)
        if event["type"] not in ("ADDED", "MODIFIED", "DELETED"):
            return None
        metadata = event["object"]["metadata"]
        return EventEntry(
            resource=self._resource,
            type=event["type"],
            namespace=metadata.get("namespace", ""),
            name=metadata.get("name", ""),
            version=int(metadata.get("resourceVersion", 0)),
        )
