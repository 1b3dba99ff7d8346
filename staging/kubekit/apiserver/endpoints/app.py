"""The API server's FastAPI application."""

from collections.abc import Mapping
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from kubekit.apimachinery.errors import MethodNotAllowed, NotFound
from kubekit.apiserver.authentication import Authentication
from kubekit.apiserver.authorization import Authorizer
from kubekit.apiserver.endpoints.discovery import discovery_routes
from kubekit.apiserver.endpoints.openapi.routes import openapi_routes
from kubekit.apiserver.endpoints.verbs import NO_SUCH_METHOD, NO_SUCH_PATH, handle_resource
from kubekit.apiserver.fault_injection.injector import Injector
from kubekit.apiserver.fault_injection.routes import debug_routes
from kubekit.apiserver.guard import Guard
from kubekit.apiserver.limits import Limits
from kubekit.apiserver.paths import read_api_path
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.request import Request, User
from kubekit.component_base.health import Check, health_routes, metrics_route
from kubekit.component_base.routing import application
from kubekit.component_base.version import version_info

_HEALTH_PATHS = ("/healthz", "/livez", "/readyz")
_OTHER_PATHS = ("/api", "/apis", "/metrics", "/openapi/v2", "/openapi/v3", "/version")


@dataclass
class _ResourcePaths:
    """Takes resource requests before FastAPI, which would try its routes one by one."""

    app: ASGIApp
    api: Api
    limits: Limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = scope["request"]
        target = request.target
        if delegate := self.api.delegates.get((target.group, target.version)):
            response = await delegate.handler(request)
            await response(scope, receive, send)
        elif target.resource:
            async with self.limits.room_for(request):
                response = await handle_resource(self.api, request)
                await response(scope, receive, send)
        else:
            request.timeout()  # these paths answer at once, but it must be a duration
            await self.app(scope, receive, send)


def create_app(
    api: Api,
    authentication: Authentication,
    authorizer: Authorizer,
    ready: Mapping[str, Check],
    limits: Limits,
    injector: Injector | None = None,
) -> ASGIApp:
    api.authorizer = authorizer
    app = application(
        health_routes(ready=ready), metrics_route(), discovery_routes(api), openapi_routes(api), *api.routers
    )

    @app.get("/")
    async def index() -> dict[str, list[str]]:
        served = {kind.resource.path().rpartition("/")[0] for kind in api.kinds.values()}
        return {"paths": sorted(served.union(_HEALTH_PATHS, _OTHER_PATHS))}

    @app.get("/version")
    async def version() -> dict[str, str]:
        return version_info()

    @app.exception_handler(HTTPException)
    async def as_status(_: HTTPConnection, error: HTTPException) -> None:
        raise MethodNotAllowed(NO_SUCH_METHOD) if error.status_code == 405 else NotFound(NO_SUCH_PATH)

    @app.exception_handler(Exception)
    async def leave_to_guard(_: HTTPConnection, error: Exception) -> None:
        raise error

    routed: ASGIApp = _ResourcePaths(app, api, limits)
    if injector:
        app.include_router(debug_routes(injector))
        routed = injector.striking(routed)

    async def authenticate(request: Request) -> User:
        # Tokens, roles and admission are all read from the cache. It must hold what we have acknowledged.
        if not request.target.path.startswith(_HEALTH_PATHS):
            await api.cache.catch_up_with_own_writes()
        return await authentication(request)

    guarded = Guard(routed, authenticate, authorizer, read_api_path)
    return injector.recording(guarded) if injector else guarded
