"""Writing an answer in the form that the Accept header asks for."""

import asyncio
import gzip
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import orjson

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.errors import BadRequest, NotAcceptable
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.endpoints.tables import metadata_only, table_of
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.registry.reads import Page
from kubekit.apiserver.request import Request
from kubekit.apiserver.responses import JSON, Response
from kubekit.apiserver.storage.entry import Entry, without_type

YAML = "application/yaml"
_FORMS = ("Table", "PartialObjectMetadata", "PartialObjectMetadataList")
_GZIP_FROM_BYTES = 128 * 1024


class Accepted(NamedTuple):
    media_type: str
    form: str  # one of _FORMS, or "" for the object itself


def accepted_by(request: Request) -> Accepted:
    return _negotiate(request.headers.get("accept") or JSON)


@lru_cache(maxsize=64)
def _negotiate(accept: str) -> Accepted:
    for offer in accept.split(","):
        media_type, *rest = (part.strip() for part in offer.split(";"))
        parameters = dict(part.partition("=")[::2] for part in rest)
        form = parameters.get("as", "")
        if form and (
            form not in _FORMS or (parameters.get("g"), parameters.get("v")) != ("meta.k8s.io", "v1")
        ):
            continue
        if media_type in (JSON, YAML, "*/*", "application/*"):
            return Accepted(YAML if media_type == YAML else JSON, form)
    raise NotAcceptable(f"only the following media types are accepted: {JSON}, {YAML}")


async def render_each(request: Request, kind: Kind, entries: Sequence[Entry]) -> list[bytes]:
    """Each entry by itself, as JSON."""
    form = accepted_by(request).form
    if not form:
        return await kind.json_of(entries)
    objects = await kind.objects_of(entries)
    if form != "Table":
        return [orjson.dumps(metadata_only(obj)) for obj in objects]
    versions = ({"resourceVersion": obj["metadata"].get("resourceVersion", "")} for obj in objects)
    return [
        orjson.dumps(_table(request, kind, [obj], meta)) for obj, meta in zip(objects, versions, strict=True)
    ]


async def respond_with_entry(request: Request, kind: Kind, entry: Entry, code: int = 200) -> Response:
    [data] = await render_each(request, kind, [entry])
    return await _respond(request, data, code)


async def respond_with_value(request: Request, value: object, code: int = 200) -> Response:
    return await _respond(request, orjson.dumps(value), code)


async def respond_with_page(request: Request, kind: Kind, page: Page) -> Response:
    metadata: Object = {"resourceVersion": str(page.version)}
    if page.continue_token:
        metadata["continue"] = page.continue_token
    if page.remaining:
        metadata["remainingItemCount"] = page.remaining
    form = accepted_by(request).form
    if form == "Table":
        return await respond_with_value(
            request, _table(request, kind, await kind.objects_of(page.entries), metadata)
        )
    head = {
        "kind": kind.list_kind or f"{kind.resource.kind}List",
        "apiVersion": kind.resource.api_version,
        "metadata": metadata,
    }
    if form:
        head |= {"kind": "PartialObjectMetadataList", "apiVersion": "meta.k8s.io/v1"}
    if form or kind.strategy.conversion or not page.entries:
        items = b",".join(await render_each(request, kind, page.entries))
    else:
        items = b"{" + b",{".join([without_type(entry.data) for entry in page.entries])
    return await _respond(request, b"".join([orjson.dumps(head)[:-1], b',"items":[', items, b"]}"]), 200)


def success(code: int | None = None, **details: str) -> Object:
    status = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success"}
    extras = {"details": {key: value for key, value in details.items() if value}, "code": code}
    return status | {key: value for key, value in extras.items() if value}


def _table(request: Request, kind: Kind, objects: Sequence[Object], metadata: Object) -> Object:
    include = request.query.get("includeObject") or "Metadata"
    if include not in ("Metadata", "Object", "None"):
        raise BadRequest("the parameter includeObject must be Metadata, Object or None")
    return table_of(kind.strategy.columns, objects, metadata, include)


def _wants_indentation(request: Request) -> bool:
    if "pretty" in request.query:
        return request.switch("pretty")
    return request.headers.get("user-agent", "").startswith(("curl", "Wget", "Mozilla"))


async def _respond(request: Request, data: bytes, code: int) -> Response:
    media_type = accepted_by(request).media_type
    if media_type == YAML:
        data = yaml_codec.dump(orjson.loads(data)).encode()
    elif _wants_indentation(request):
        data = orjson.dumps(orjson.loads(data), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    response = Response(data, code, media_type)
    if len(data) >= _GZIP_FROM_BYTES and "gzip" in request.headers.get("accept-encoding", ""):
        response.body = await asyncio.to_thread(gzip.compress, data, 1)
        response.headers += [(b"content-encoding", b"gzip"), (b"vary", b"Accept-Encoding")]
    return response
