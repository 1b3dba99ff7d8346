"""The routes behind the page."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import orjson
from fastapi import FastAPI, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.staticfiles import StaticFiles

from kubekit.api.resources import PODS
from kubekit.apimachinery.errors import ApiError, NotFound, StatusError
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.tasks import background
from kubekit.client.http import Query
from kubekit.client.rest import Client
from kubekit.component_base.open_files import raise_open_file_limit
from kubekit.component_base.serving import listen, serve
from kubekit.component_helpers.pods import containers_of
from kubeling.inside.history import history
from kubeling.inside.reader import Reader
from kubeling.inside.ui.feed import Feed
from kubeling.inside.ui.guard import PageGuard
from kubeling.inside.ui.view_model import ViewModel
from kubeling.inside.why.answer import why
from kubeling.lab.control.client import SupervisorClient
from kubeling.lab.control.lab import Lab
from kubeling.lab.errors import LabError

_FRAME_SECONDS = 0.1
_LOG_TAIL: Query = {"tailLines": 200, "limitBytes": 2**20}
_NODE_ACTIONS = {
    "stop": SupervisorClient.stop_node,
    "start": SupervisorClient.start_node,
    "partition": SupervisorClient.partition_node,
    "heal": SupervisorClient.heal_node,
}


async def serve_map(
    client: Client, namespace: str, lab: Lab | None, port: int, announce: Callable[[str], None]
) -> None:
    await client.request("GET", "/version")  # a wrong cluster is an error now, and not an empty page
    raise_open_file_limit()
    listener = listen("127.0.0.1", port, "--port")
    feed = Feed(client, namespace, lab)

    def announce_if_heard(url: str) -> None:
        with contextlib.suppress(BrokenPipeError):  # a script took the first link, and stopped reading
            announce(url)

    guard = PageGuard(_routes(client, feed, lab), listener.getsockname()[1], announce_if_heard)
    async with background(feed.run()):
        await serve(guard, listener, end_streams=feed.model.close)


def _routes(client: Client, feed: Feed, lab: Lab | None) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.get("/updates")
    async def updates() -> Response:
        return StreamingResponse(_updates(feed.model), media_type="text/event-stream")

    @app.get("/why")
    async def explain(kind: str, namespace: str, name: str) -> Response:
        reader = Reader(client)
        return JSONResponse(await why(reader, await reader.resource(kind), namespace, name))

    @app.get("/history")
    async def changes(kind: str, namespace: str, name: str) -> Response:
        return JSONResponse(await history(client, await Reader(client).resource(kind), namespace, name))

    @app.get("/logs")
    async def logs(namespace: str, name: str) -> Response:
        containers = containers_of((await client.get(PODS, namespace, name))["spec"])
        return JSONResponse([await _log_of(client, namespace, name, each["name"]) for each in containers])

    @app.post("/nodes/{name}/{action}")
    async def act(name: str, action: str) -> Response:
        if not lab or action not in _NODE_ACTIONS:
            raise NotFound(f"only a lab's nodes can be told to {', '.join(_NODE_ACTIONS)}")
        await asyncio.to_thread(_NODE_ACTIONS[action], lab.supervisor, name)
        await feed.read_hosts()
        return JSONResponse({})

    @app.exception_handler(ApiError)
    @app.exception_handler(LabError)
    async def as_text(_: Request, error: Exception) -> Response:
        return Response(
            str(error), error.code if isinstance(error, StatusError) else 502, media_type="text/plain"
        )

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


async def _updates(model: ViewModel) -> AsyncIterator[bytes]:
    """Server-sent events: everything first, and then what has changed."""
    with model.viewer() as viewer:
        yield b"retry: 1000\n\n"
        while not viewer.closed:
            yield b"data: %s\n\n" % orjson.dumps(viewer.take())
            await asyncio.sleep(_FRAME_SECONDS)
            await viewer.wake.wait()


async def _log_of(client: Client, namespace: str, pod: str, container: str) -> Object:
    path = PODS.path(namespace, pod, "log")
    query = {**_LOG_TAIL, "container": container}
    try:
        async with client.stream("GET", path, query=query, accept="*/*", timeout=10) as response:
            return {"container": container, "text": (await response.aread()).decode(errors="replace")}
    except ApiError as error:
        return {"container": container, "error": str(error)}
