"""Faults that lie in wait for a message, and what is known of each request."""

import asyncio
import contextvars
from collections.abc import Callable
from dataclasses import dataclass, field

from kubeling.testing.simulation.processes import Process

# Where a trap can lie: at a request, at an event of a watch, at a write to the store, and just after such a write.
REQUEST = "request"
EVENT = "event"
STORE = "store"
STORED = "stored"


@dataclass(eq=False)
class Message:
    """A request, or a watch's event on its way back to the sender of the request."""

    sender: Process
    agent: str  # the user agent, which also names the controller
    method: str
    path: str
    arrived_at: float = 0

    @property
    def is_heartbeat(self) -> bool:
        return "/leases" in self.path or "/apiservers/" in self.path

    @property
    def who(self) -> str:
        controller = self.agent.partition("/")[2]
        return self.sender.program.name + (f" ({controller})" if controller else "")

    def __str__(self) -> str:
        return f"{self.method} {self.path} of {self.who}"


# In an API server: the request that the running task serves.
serving: contextvars.ContextVar[Message | None] = contextvars.ContextVar("serving", default=None)


@dataclass(eq=False)
class Trap:
    effect: str
    seconds: float
    wants: Callable[[Message], bool]
    sprung: asyncio.Future[Message] = field(
        default_factory=lambda: asyncio.get_running_loop().create_future()
    )
    # Called on the spot, before any other task has run.
    then: Callable[[], object] = lambda: None


class Traps:
    def __init__(self) -> None:
        self._set: dict[str, list[Trap]] = {way: [] for way in (REQUEST, EVENT, STORE, STORED)}

    async def catch(self, way: str, trap: Trap) -> Message:
        """Waits until the trap has caught a message."""
        self._set[way].append(trap)
        try:
            return await trap.sprung
        finally:
            if trap in self._set[way]:
                self._set[way].remove(trap)

    def spring(self, way: str, message: Message) -> Trap | None:
        """The oldest trap that wants this message, which is then used up."""
        for trap in self._set[way]:
            if not trap.sprung.done() and trap.wants(message):
                self._set[way].remove(trap)
                trap.sprung.set_result(message)
                trap.then()
                return trap
        return None
