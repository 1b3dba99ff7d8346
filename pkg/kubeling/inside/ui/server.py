"""The routes behind the page."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import orjson
from fastapi import FastAPI, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.staticfiles import StaticFiles

from kubekit.api.core_v1 import Pod
from kubekit.api.resources import PODS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ApiError, NotFound, StatusError
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.tasks import background
from kubekit.client.http import Query
from kubekit.client.rest import Client
from kubekit.component_base.open_files import raise_open_file_limit
from kubekit.component_base.serving import listen, serve
from kubekit.component_helpers.pods import containers_of
from kubeling.inside.history import history, runs_of
from kubeling.inside.reader import Reader, namespace_of
from kubeling.inside.ui.feed import Feed
from kubeling.inside.ui.guard import PageGuard
from kubeling.inside.ui.view_model import ViewModel
from kubeling.inside.why.answer import why
from kubeling.inside.why.containers import statuses_of
from kubeling.lab.control.client import SupervisorClient
from kubeling.lab.control.lab import Lab
from kubeling.lab.errors import LabError

_FRAME_SECONDS = 0.1
# The page hears something at least this often, so it can tell when this command is frozen.
_HEARTBEAT_SECONDS = 2
# A browser has six connections for all its tabs, so no question may hold one for long.
_ANSWER_SECONDS = 15
_LOG_TAIL: Query = {"tailLines": 500, "limitBytes": 2**22, "timestamps": "true"}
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
        async with asyncio.timeout(_ANSWER_SECONDS):
            return JSONResponse(await why(reader, await reader.resource(kind), namespace, name))

    @app.get("/history")
    async def changes(kind: str, namespace: str, name: str) -> Response:
        async with asyncio.timeout(_ANSWER_SECONDS):
            answer = await history(client, await Reader(client).resource(kind), namespace, name)
        return JSONResponse({"runs": runs_of(answer["changes"]), "note": answer["note"]})

    @app.get("/logs")
    async def logs(namespace: str, name: str, previous: bool = False) -> Response:
        async with asyncio.timeout(_ANSWER_SECONDS):
            pod = await client.get(PODS, namespace, name)
            containers = containers_of(pod["spec"])
            return JSONResponse([await _log_of(client, pod, each["name"], previous) for each in containers])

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

    @app.exception_handler(TimeoutError)
    async def too_slow(_request: Request, _error: Exception) -> Response:
        return Response(
            f"The cluster has not answered within {_ANSWER_SECONDS} s.", 504, media_type="text/plain"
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
            await clock.wait(viewer.wake, _HEARTBEAT_SECONDS)


async def _log_of(client: Client, pod: Pod, container: str, previous: bool) -> Object:
    """Each line begins with its time, by which the page tells the new ones."""
    status = next((each for each in statuses_of(pod) if each["name"] == container), None)
    log = {"container": container, "restarts": status["restartCount"] if status else 0}
    if previous and not (status and status.get("lastState")):
        return log | {"error": "It has not been restarted, so there is no previous container."}
    path = PODS.path(namespace_of(pod), pod["metadata"]["name"], "log")
    query = {**_LOG_TAIL, "container": container, "previous": "true" if previous else None}
    try:
        async with client.stream("GET", path, query=query, accept="*/*", timeout=5) as response:
            text = (await response.aread()).decode(errors="replace")
    except ApiError as error:
        return log | {"error": str(error)}
    return log | {"lines": text.removesuffix("\n").split("\n") if text else []}
