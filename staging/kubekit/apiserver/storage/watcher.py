"""One watch's end of a collection: the events that it has yet to send."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sized
from typing import NamedTuple

from kubekit.apiserver.storage.entry import Entry
from kubekit.apiserver.storage.filter import Filter

WATCHER_BACKLOG_BYTES = 32 * 2**20

Event = tuple[str, Entry]  # ADDED, MODIFIED or DELETED, and the object


class Transition(NamedTuple):
    version: int
    old: Entry | None
    new: Entry | None
    time: float  # when this server heard of it
    deleter: str = ""


class Watcher:
    """A queue of (event type, entry). Its reader takes all that has gathered at once."""

    def __init__(self, wanted: Filter, after: int) -> None:
        self.wanted = wanted
        self.after = after
        self.wake = asyncio.Event()
        self.closed = False
        self.missed: list[Transition] = []
        # Those with the same filter, itself among them.
        self.audience: Sized = ()
        self.on_overflow: Callable[[], object] | None = None
        self._backlog: list[Event] = []
        self._backlog_bytes = 0

    def push(self, event: Event) -> None:
        if self.closed:
            return
        if not self._backlog:
            self.wake.set()
        self._backlog.append(event)
        self._backlog_bytes += len(event[1].data)
        if self._backlog_bytes > WATCHER_BACKLOG_BYTES:
            self.take()
            self.close()
            if self.on_overflow:
                self.on_overflow()

    def take(self) -> list[Event]:
        events = self._backlog
        self._backlog = []
        self._backlog_bytes = 0
        return events

    def close(self) -> None:
        self.closed = True
        self.wake.set()
