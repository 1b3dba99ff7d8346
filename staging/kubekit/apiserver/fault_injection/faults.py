"""A fault: whose requests it strikes, which of them, and how."""

import asyncio
from dataclasses import dataclass, field

from pydantic import BaseModel, ConfigDict, Field

from kubekit.apiserver.request import Request, Target


class Fault(BaseModel):
    model_config = ConfigDict(extra="forbid")

    user: str
    # Empty means all. A resource is written as `resource_of` gives it.
    verbs: list[str] = []
    resources: list[str] = []
    # It lets `skip` requests or events pass, and then strikes `times` requests, or all if that is unset.
    skip: int = Field(0, ge=0)
    times: int | None = Field(None, ge=1)
    # Counts and strikes only the requests that are about to change what is stored.
    changes_only: bool = False

    # The request is refused with this status, or it waits this long.
    code: int | None = Field(None, ge=400, le=599)
    delay: float = Field(0, ge=0, le=3600)
    # The request is handled, and its connection is cut in place of an answer.
    lose_answer: bool = False
    # So too, and none of the user's later requests is handled: as if it had died at that moment.
    freeze: bool = False
    # A list that accepts any version, with `resourceVersion=0`, shows this one.
    list_version: int = Field(0, ge=0)

    # Events are held back, also on watches that are open already, and sent when the fault ends.
    stale: bool = False
    # Events are dropped, and when the fault ends the watch ends as expired.
    miss_events: bool = False
    # If set, the dropping begins with an event of this type, and `skip` counts only those.
    event_type: str = ""


def resource_of(target: Target) -> str:
    """Such as "pods", "pods/status" or "deployments.apps/scale"."""
    resource = f"{target.resource}.{target.group}" if target.group else target.resource
    return f"{resource}/{target.subresource}" if target.subresource else resource


@dataclass
class ActiveFault:
    fault: Fault
    # The cache's version when it was set.
    since: int
    strikes: int = 0
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    _skipped: int = 0
    # By version, since several watches may carry the same event.
    _skipped_events: set[int] = field(default_factory=set)

    def concerns(self, request: Request) -> bool:
        fault = self.fault
        return (
            fault.user == request.user.name
            and (not fault.verbs or request.target.verb in fault.verbs)
            and (not fault.resources or resource_of(request.target) in fault.resources)
        )

    def strikes_request(self) -> bool:
        """Counts a request that it concerns."""
        if self._skipped < self.fault.skip:
            self._skipped += 1
            return False
        if self.fault.times is not None and self.strikes >= self.fault.times:
            return False
        self.strikes += 1
        return True

    def strikes_event(self, event_type: str, version: int) -> bool:
        """Counts an event of a watch that it concerns."""
        if version <= self.since or version in self._skipped_events:
            return False
        if not self.strikes:
            if self.fault.event_type not in ("", event_type):
                return False
            if len(self._skipped_events) < self.fault.skip:
                self._skipped_events.add(version)
                return False
        self.strikes += 1
        return True
