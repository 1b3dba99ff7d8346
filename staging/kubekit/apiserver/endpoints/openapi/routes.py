"""Serves `/openapi/v2` and `/openapi/v3`.

Nothing is built until a client asks. A document is then built in a thread, once for all who are waiting, and kept for
as long as it describes the kinds that are served.
"""

import asyncio
import gzip
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson
from fastapi import APIRouter, Request
from starlette.responses import Response

from kubekit.apimachinery.costly import HEAVY, compute
from kubekit.apimachinery.errors import NotAcceptable, NotFound
from kubekit.apiserver.endpoints.discovery import served_groups
from kubekit.apiserver.endpoints.openapi import documents, protobuf
from kubekit.apiserver.endpoints.verbs import NO_SUCH_PATH
from kubekit.apiserver.negotiation import JSON, offers_in
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.registry.kind import Kind

_PROTOBUF = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf"
# What client-go asks for. It is not a valid media type, so the answer has the other name.
_PROTOBUF_AS_ASKED = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"


class _Written(NamedTuple):
    body: bytes
    zipped: bytes
    tag: str


@dataclass
class _Document:
    write: Callable[[Sequence[Kind]], bytes]
    media_type: str = JSON
    kinds: Sequence[Kind] = ()
    written: _Written | None = None
    writing: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def respond(self, request: Request, kinds: Sequence[Kind]) -> Response:
        async with self.writing:
            if self.written is None or self.kinds != kinds:
                self.written = await compute(HEAVY, self._write, kinds)
                self.kinds = kinds
            body, zipped, tag = self.written
        headers = {"etag": tag, "vary": "Accept-Encoding, Accept"}
        if request.headers.get("if-none-match") == tag:
            return Response(status_code=304, headers=headers)
        if "gzip" in request.headers.get("accept-encoding", ""):
            body = zipped
            headers["content-encoding"] = "gzip"
        return Response(body, media_type=self.media_type, headers=headers)

    def _write(self, kinds: Sequence[Kind]) -> _Written:
        body = self.write(kinds)
        return _Written(body, gzip.compress(body, 1), f'"{hashlib.sha256(body).hexdigest()}"')


def openapi_routes(api: Api) -> APIRouter:
    router = APIRouter()
    v2_json = _Document(lambda kinds: documents.as_json(documents.version_2(kinds)))
    v2_protobuf = _Document(lambda kinds: protobuf.encode(documents.version_2(kinds)), _PROTOBUF)
    v3_by_path: dict[str, _Document] = {}

    @router.get("/openapi/v2")
    async def version_2(request: Request) -> Response:
        kinds = [kind for kinds in _kinds_by_path(api).values() for kind in kinds]
        for media_type, _ in offers_in(request.headers.get("accept") or JSON):
            if media_type in (_PROTOBUF, _PROTOBUF_AS_ASKED):
                return await v2_protobuf.respond(request, kinds)
            if media_type in (JSON, "application/*", "*/*"):
                return await v2_json.respond(request, kinds)
        raise NotAcceptable(f"only the following media types are accepted: {JSON}, {_PROTOBUF}")

    @router.get("/openapi/v3")
    async def index() -> Response:
        delegated = ["apis/{}/{}".format(*key) for key, each in api.delegates.items() if each.has_openapi]
        paths = {
            path: {"serverRelativeURL": f"/openapi/v3/{path}"} for path in (*_kinds_by_path(api), *delegated)
        }
        return Response(orjson.dumps({"paths": paths}), media_type=JSON)

    @router.get("/openapi/v3/{path:path}")
    async def version_3(path: str, request: Request) -> Response:
        served = _kinds_by_path(api)
        for gone in v3_by_path.keys() - served.keys():
            del v3_by_path[gone]
        if path not in served:
            raise NotFound(NO_SUCH_PATH)
        if path not in v3_by_path:
            v3_by_path[path] = _Document(lambda kinds: documents.as_json(documents.version_3(kinds)))
        return await v3_by_path[path].respond(request, served[path])

    return router


def _kinds_by_path(api: Api) -> dict[str, list[Kind]]:
    return {
        f"apis/{group}/{version}" if group else f"api/{version}": kinds
        for group, versions in served_groups(api).items()
        for version, kinds in versions.items()
        if isinstance(kinds, list)
    }
