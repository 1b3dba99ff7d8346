"""The two middlewares: one records each request, and the other does to it what the faults ask for."""

import asyncio
from dataclasses import dataclass, field
from functools import partial

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kubekit.apimachinery.errors import StatusError
from kubekit.apiserver.fault_injection.changes import OBSERVER, Change, Observer
from kubekit.apiserver.fault_injection.faults import ActiveFault, resource_of
from kubekit.apiserver.fault_injection.journal import Journals
from kubekit.apiserver.fault_injection.watches import EXPIRED_LINE, FaultyWatch, Gap
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.request import Request
from kubekit.apiserver.responses import Response
from kubekit.component_base.connection import connection_of

_UPGRADED = 101


@dataclass
class _Exchange:
    """What has become of one request."""

    changes: list[Change] = field(default_factory=list)
    # The fault that keeps its answer from the client.
    silenced_by: ActiveFault | None = None
    is_recorded: bool = False


class Injector:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.faults: dict[str, ActiveFault] = {}  # by the name that the test gave it
        self.journals = Journals()
        # The newest event that was dropped. No watch may resume from before it.
        self._gaps: dict[Gap, int] = {}

    def recording(self, app: ASGIApp) -> ASGIApp:
        """Goes before the guard, so that it sees the requests that are forbidden too."""

        async def with_record(scope: Scope, receive: Receive, send: Send) -> None:
            scope["exchange"] = _Exchange()

            async def send_and_record(message: Message) -> None:
                if message["type"] == "http.response.start":
                    self._record(scope, message["status"])
                await send(message)

            await app(scope, receive, send_and_record)
            self._record(scope, _UPGRADED)  # only a request that took over its connection has had no status

        return with_record

    def striking(self, app: ASGIApp) -> ASGIApp:
        """Goes behind the guard, which says who is asking. Only requests for resources are struck."""

        async def with_faults(scope: Scope, receive: Receive, send: Send) -> None:
            request: Request = scope["request"]
            if request.target.resource and self._is_under_test(request.user.name):
                await self._serve(app, scope, receive, send)
            else:
                await app(scope, receive, send)

        return with_faults

    def _is_under_test(self, user: str) -> bool:
        return bool(self.journals.of(user)) or any(each.fault.user == user for each in self.faults.values())

    def _concerning(self, request: Request) -> list[ActiveFault]:
        return [active for active in self.faults.values() if active.concerns(request)]

    async def _serve(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        request: Request = scope["request"]
        exchange: _Exchange = scope["exchange"]
        if frozen := self._freezing(request.user.name):
            await self._cut_off(scope, frozen)
            return
        self._confine(request)
        for active in self._concerning(request):
            await self._strike_on_arrival(active, request, exchange)

        if request.target.verb == "watch":
            await self._serve_watch(app, scope, receive, send)
            return

        async def send_unless_silenced(message: Message) -> None:
            if not exchange.silenced_by:
                await send(message)

        observing = OBSERVER.set(self._observer_for(request, exchange))
        try:
            await app(scope, receive, send_unless_silenced)
        except StatusError:
            if not exchange.silenced_by:  # a refusal is an answer, and can be lost like any other
                raise
        finally:
            OBSERVER.reset(observing)
        if exchange.silenced_by:
            await self._cut_off(scope, exchange.silenced_by)

    async def _serve_watch(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        request: Request = scope["request"]
        resumed_from = request.query.get("resourceVersion", "")
        gap = self._gaps.get(Gap(request.user.name, resource_of(request.target)), 0)
        if silenced_by := scope["exchange"].silenced_by:
            await self._cut_off(scope, silenced_by)
        elif resumed_from.isdecimal() and 0 < int(resumed_from[:20]) < gap:
            await Response(EXPIRED_LINE)(scope, receive, send)
        else:
            watch = FaultyWatch(request, send, partial(self._concerning, request), self.journals, self._gaps)
            await watch.serve(app, scope, receive)

    async def _strike_on_arrival(self, active: ActiveFault, request: Request, exchange: _Exchange) -> None:
        fault = active.fault
        if fault.stale or fault.miss_events or fault.changes_only:
            return
        if fault.list_version:
            _turn_back(request, active)
        elif active.strikes_request():
            if fault.delay:
                await asyncio.sleep(fault.delay)
            _strike(active, exchange)

    def _observer_for(self, request: Request, exchange: _Exchange) -> Observer | None:
        def strike_before_change() -> None:
            for active in self._concerning(request):
                if active.fault.changes_only and active.strikes_request():
                    _strike(active, exchange)

        target = request.target
        kind = self.api.kinds.get((target.group, target.version, target.resource))
        return Observer(kind.collection, strike_before_change, exchange.changes) if kind else None

    def _confine(self, request: Request) -> None:
        """Lets several copies of an operator share the cluster, though each would watch all namespaces."""
        journal = self.journals.of(request.user.name)
        target = request.target
        if journal and journal.only_namespace and target.verb in ("list", "watch") and not target.namespace:
            kind = self.api.kinds.get((target.group, target.version, target.resource))
            if kind and kind.resource.namespaced:
                target.namespace = journal.only_namespace

    def _freezing(self, user: str) -> ActiveFault | None:
        for active in self.faults.values():
            if active.fault.user == user and active.fault.freeze and active.strikes:
                return active
        return None

    async def _cut_off(self, scope: Scope, active: ActiveFault) -> None:
        """Ends the request with no answer: at once, or for a freeze when that is over."""
        self._record(scope, 0)
        if active.fault.freeze:
            await active.ended.wait()
        connection_of(scope).abort()
        # Or the server would answer in our place.
        while (await scope["request"].receive())["type"] != "http.disconnect":
            pass

    def _record(self, scope: Scope, code: int) -> None:
        exchange: _Exchange = scope["exchange"]
        if not exchange.is_recorded:
            exchange.is_recorded = True
            self.journals.note_call(scope["request"], code, exchange.changes)


def _strike(active: ActiveFault, exchange: _Exchange) -> None:
    fault = active.fault
    if fault.lose_answer or fault.freeze:
        exchange.silenced_by = active
    elif fault.code:
        error = StatusError.from_status(
            {"code": fault.code, "message": "a test asked for this request to fail"}
        )
        error.reason = type(error).reason
        raise error


def _turn_back(request: Request, active: ActiveFault) -> None:
    """Any other list is promised the present, by upstream too."""
    if (
        request.target.verb == "list"
        and request.query.get("resourceVersion") == "0"
        and active.strikes_request()
    ):
        request.query["resourceVersion"] = str(active.fault.list_version)
        request.query["resourceVersionMatch"] = "Exact"
        request.query.pop("limit", None)  # which a list of any version ignores
