"""The two API servers. Neither has controllers, so nothing changes but what a case changes.

Ours runs in this process. Upstream's runs in a lab, in the place of our own (`kubeling up --swap`).
"""

import contextlib
import http.client
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx
import orjson

from kubekit.apimachinery.objects import Object
from kubekit.client.config import load_kubeconfig
from kubeling.lab.network.addresses import SERVICE_RANGE
from kubeling.testing import Cluster
from kubeling.testing.in_process import InProcessCluster

_PATIENCE_SECONDS = 120
# In the place of a status code.
NO_ANSWER = 599


class Reply(NamedTuple):
    code: int
    body: Object
    warnings: list[str]


# Is given the method, the path with its query, the content type and the body.
Server = Callable[[str, str, str, bytes], Awaitable[Reply]]


def _reply(code: int, body: bytes, warning_headers: list[str]) -> Reply:
    warnings = [json.loads(header.partition(" - ")[2], strict=False) for header in warning_headers]
    return Reply(code, orjson.loads(body) if body.startswith(b"{") else {}, warnings)


@contextlib.asynccontextmanager
async def kubeling() -> AsyncIterator[Server]:
    flags = {"kube-apiserver": [f"--service-cluster-ip-range={SERVICE_RANGE}"]}
    async with InProcessCluster([], flags).running() as cluster:

        async def send(method: str, path: str, content_type: str, body: bytes) -> Reply:
            headers = {"authorization": "Bearer admin", "content-type": content_type}
            request = httpx.Request(method, f"https://kubeling{path}", headers=headers, content=body)
            response = await cluster.transport.handle_async_request(request)
            return _reply(response.status_code, await response.aread(), response.headers.get_list("warning"))

        yield send


@contextlib.contextmanager
def upstream(binaries: Path) -> Iterator[Server]:
    without = ["kube-controller-manager", "kube-scheduler"]
    swap = {"kube-apiserver": binaries / "kube-apiserver"}
    with Cluster.start(without=without, swap=swap, flags={"kube-apiserver": ["--v=0"]}) as cluster:
        config = load_kubeconfig(cluster.kubeconfig)
        connection = http.client.HTTPSConnection(
            urlsplit(config.server).netloc, context=config.tls_context(), timeout=_PATIENCE_SECONDS
        )

        async def send(method: str, path: str, content_type: str, body: bytes) -> Reply:
            """It blocks, which is cheapest: only one request is ever under way."""
            connection.request(method, path, body, {"content-type": content_type})
            try:
                response = connection.getresponse()
            except http.client.RemoteDisconnected:  # as it does when its handler panics
                connection.close()
                return Reply(NO_ANSWER, {}, [])
            return _reply(response.status, response.read(), response.headers.get_all("warning", []))

        with contextlib.closing(connection):
            yield send
