"""What stands in front of every route of a secure server: who is it, may they, and errors as Status."""

import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import lru_cache

from fastapi import FastAPI
from prometheus_client import Counter, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kubekit.apimachinery.errors import InternalError, StatusError
from kubekit.apimachinery.klog import get_logger
from kubekit.apiserver.authorization import Authorizer, refusal
from kubekit.apiserver.impersonation import asks_to_impersonate, impersonated
from kubekit.apiserver.request import Request, Target, User
from kubekit.apiserver.responses import error_response, warning_headers
from kubekit.component_base.connection import connection_of

log = get_logger(__name__)

_LABELS = ["verb", "group", "resource", "subresource"]
_REQUESTS = Counter("apiserver_request", "Requests that were answered.", [*_LABELS, "code"])
_DURATION = Histogram("apiserver_request_duration_seconds", "Time until the answer began.", _LABELS)


@dataclass
class Guard:
    """An ASGI middleware. The application finds the `Request` in `scope["request"]`."""

    app: ASGIApp
    authenticate: Callable[[Request], Awaitable[User]]
    authorize: Authorizer
    target_of: Callable[[Request], Target] = lambda request: request.target

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = scope["request"] = Request(scope, receive)
        began, answered = time.perf_counter(), False

        async def send_with_headers(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                if request.warnings:
                    message["headers"] = [*message["headers"], *warning_headers(request.warnings)]
                _record(request, message["status"], time.perf_counter() - began)
            await send(message)

        try:
            try:
                request.user = await self.authenticate(request)
            except StatusError:
                with contextlib.suppress(StatusError):  # the audit log still says what was asked for
                    request.target = self.target_of(request)
                raise
            request.target = self.target_of(request)
            if asks_to_impersonate(request):
                request.impersonator, request.user = request.user, await impersonated(request, self.authorize)
            decision = request.decision = await self.authorize(request.user, request.target)
            if not decision.allowed:
                raise refusal(request.user, request.target, decision.reason)
            scope["path"] = request.target.path  # so that a router goes by the very path that was allowed
            await self.app(scope, receive, send_with_headers)
        except Exception as error:
            if not isinstance(error, StatusError):
                log.error("A request failed", error, trace=True, method=request.method, path=scope["path"])
            if answered:
                connection_of(scope).abort()
            else:
                status = (
                    error
                    if isinstance(error, StatusError)
                    else InternalError("Internal error: see the server's log")
                )
                await error_response(status)(scope, receive, send_with_headers)


def guarded(
    app: FastAPI,
    authenticate: Callable[[Request], Awaitable[User]],
    authorize: Authorizer,
    target_of: Callable[[Request], Target] = lambda request: request.target,
) -> FastAPI:
    """As a middleware the guard sees a route's StatusError before FastAPI would answer it with 500."""
    app.add_middleware(Guard, authenticate=authenticate, authorize=authorize, target_of=target_of)
    return app


def _record(request: Request, code: int, seconds: float) -> None:
    target = request.target
    log.v(4).info(
        "HTTP", verb=target.verb, path=target.path, user=request.user.name, code=code, seconds=seconds
    )
    # A path that was refused or not found is the client's invention, and must not become a label.
    known = code < 400 or code in (409, 422)
    labels = (target.verb.upper(), target.group, target.resource, target.subresource) if known else ("",) * 4
    requests, duration = _series(labels, code)
    requests.inc()
    duration.observe(seconds)


@lru_cache(maxsize=2048)
def _series(labels: tuple[str, ...], code: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(*labels, code), _DURATION.labels(*labels)
