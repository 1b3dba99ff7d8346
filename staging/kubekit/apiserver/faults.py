"""Faults that a test asks the API server to show to one user: errors, delays and watches that fall behind.

PUT /debug/faults/NAME sets one, GET says how often it has struck, and DELETE ends it.
"""

import asyncio
from dataclasses import dataclass, field

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kubekit.apimachinery.errors import BadRequest, NotFound, StatusError
from kubekit.apiserver.request import Request

_MOST_FAULTS = 1000


class Fault(BaseModel):
    model_config = ConfigDict(extra="forbid")

    user: str
    # Empty means all. A resource is written as in RBAC: "pods" or "pods/status".
    verbs: list[str] = []
    resources: list[str] = []
    # How many requests it strikes; all of them if unset.
    times: int | None = Field(None, ge=1)
    code: int | None = Field(None, ge=400, le=599)
    delay: float = Field(0, ge=0, le=3600)
    # Events are held back, also on watches that are open already, and sent when the fault ends.
    stale: bool = False


@dataclass
class _Active:
    fault: Fault
    strikes: int = 0
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    def matches(self, request: Request) -> bool:
        fault = self.fault
        target = request.target
        resource = "/".join(filter(None, [target.resource, target.subresource]))
        return (
            fault.user == request.user.name
            and (not fault.verbs or target.verb in fault.verbs)
            and (not fault.resources or resource in fault.resources)
            and (fault.times is None or self.strikes < fault.times)
        )


class Faults:
    def __init__(self) -> None:
        self._active: dict[str, _Active] = {}

    def middleware(self, app: ASGIApp) -> ASGIApp:
        """Goes behind the guard, which says who is asking. Only requests for resources are struck."""

        async def with_faults(scope: Scope, receive: Receive, send: Send) -> None:
            request: Request = scope["request"]

            async def send_when_allowed(message: Message) -> None:
                while message.get("body") and (holding := self._striking(request, stale=True)):
                    holding[0].strikes += 1
                    await holding[0].ended.wait()
                await send(message)

            if request.target.resource:
                await self._strike(request)
            await app(scope, receive, send_when_allowed if request.target.verb == "watch" else send)

        return with_faults

    def routes(self) -> APIRouter:
        router = APIRouter(prefix="/debug/faults")

        @router.put("/{name}")
        async def begin(name: str, connection: HTTPConnection) -> dict[str, int]:
            try:
                fault = Fault.model_validate_json(await connection.scope["request"].body())
            except ValidationError as error:
                problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
                raise BadRequest(f"this is not a fault: {'; '.join(problems)}") from None
            if len(self._active) >= _MOST_FAULTS:
                raise BadRequest(f"at most {_MOST_FAULTS} faults can be set at once")
            if name in self._active:
                self._active[name].ended.set()
            self._active[name] = _Active(fault)
            return {"strikes": 0}

        @router.get("/{name}")
        async def report(name: str) -> dict[str, int]:
            if name not in self._active:
                raise NotFound("there is no such fault")
            return {"strikes": self._active[name].strikes}

        @router.delete("/{name}")
        async def end(name: str) -> dict[str, int]:
            answer: dict[str, int] = await report(name)
            self._active.pop(name).ended.set()
            return answer

        return router

    def _striking(self, request: Request, *, stale: bool) -> list[_Active]:
        return [a for a in self._active.values() if a.fault.stale == stale and a.matches(request)]

    async def _strike(self, request: Request) -> None:
        for active in self._striking(request, stale=False):
            active.strikes += 1
            if active.fault.delay:
                await asyncio.sleep(active.fault.delay)
            if active.fault.code:
                raise _failure(active.fault.code)


def _failure(code: int) -> StatusError:
    error = StatusError.from_status({"code": code, "message": "a test asked for this request to fail"})
    error.reason = type(error).reason
    return error
