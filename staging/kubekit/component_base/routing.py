"""Putting routes together into a FastAPI application, the same way in every program."""

from fastapi import APIRouter, FastAPI
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

# Load balancers and monitors ask with either.
READ = ["GET", "HEAD"]


def application(*routers: APIRouter) -> FastAPI:
    """It serves these routes and nothing else: no pages about itself, and no redirects."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    for router in routers:
        app.include_router(router)
    return app


class AnsweredBy(Response):
    """Lets a route hand its request to code that answers by itself, as an upgraded stream does."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__()
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)
