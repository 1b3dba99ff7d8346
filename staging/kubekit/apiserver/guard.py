"""The first thing that a request meets: who is it, and may they?

*Authentication* turns a certificate or a token into a user. The path is then read once, into a `Target`: the verb,
the resource, the namespace and the name. *Authorization* decides about that user and that target, and the handler
acts on the very same target, so the two cannot disagree about what a path means.

The guard also stands last. Whatever is raised behind it leaves as a `Status` object, which is how Kubernetes
reports every error.

The API server and the kubelet both use it. Upstream's twin is the chain of filters in `DefaultBuildHandlerChain`.
"""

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
        began = time.perf_counter()
        answered = False

        async def send_with_headers(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                if request.warnings:
                    message["headers"] = [*message["headers"], *warning_headers(request.warnings)]
                _record(request, message["status"], time.perf_counter() - began)
            await send(message)

        try:
            await self._identify(request)
            await self._require_permission(request)
            scope["path"] = request.target.path  # so that a router goes by the very path that was allowed
            await self.app(scope, receive, send_with_headers)
        except Exception as error:
            if isinstance(error, StatusError):
                status = error
            else:
                log.error("A request failed", error, trace=True, method=request.method, path=scope["path"])
                status = InternalError("Internal error: see the server's log")
            if answered:
                connection_of(scope).abort()  # it is too late for a Status
            else:
                response = await error_response(request, status)
                await response(scope, receive, send_with_headers)

    async def _identify(self, request: Request) -> None:
        """Finds out who asks, and for what. Raises Unauthorized."""
        try:
            request.user = await self.authenticate(request)
        except StatusError:
            with contextlib.suppress(StatusError):  # the audit log still says what was asked for
                request.target = self.target_of(request)
            raise
        request.target = self.target_of(request)
        if asks_to_impersonate(request):
            other = await impersonated(request, self.authorize)
            request.impersonator = request.user
            request.user = other

    async def _require_permission(self, request: Request) -> None:
        request.decision = await self.authorize(request.user, request.target)
        if not request.decision.allowed:
            raise refusal(request.user, request.target, request.decision.reason)


def guarded(
    app: FastAPI,
    authenticate: Callable[[Request], Awaitable[User]],
    authorize: Authorizer,
    target_of: Callable[[Request], Target] = lambda request: request.target,
) -> FastAPI:
    """Puts a guard before all of an application's routes. As a middleware it sees their errors before FastAPI does."""
    app.add_middleware(Guard, authenticate=authenticate, authorize=authorize, target_of=target_of)
    return app


def _record(request: Request, code: int, seconds: float) -> None:
    """Counts a request in the metrics."""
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
