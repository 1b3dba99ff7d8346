"""Writing an answer in the form that the Accept header asks for."""

import asyncio
import gzip
from collections.abc import AsyncIterator, Sequence

import orjson

from kubekit.apimachinery.costly import HEAVY, compute
from kubekit.apimachinery.errors import BadRequest, NotAcceptable
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.endpoints.tables import metadata_only, table_of
from kubekit.apiserver.negotiation import METADATA, METADATA_LIST, TABLE, accepted_by, style_of
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.registry.reads import Page
from kubekit.apiserver.request import Request
from kubekit.apiserver.responses import Response
from kubekit.apiserver.storage.entry import Entry, size_of, without_type

_GZIP_FROM_BYTES = 128 * 1024
BATCH_BYTES = 512 * 1024


async def in_batches(entries: Sequence[Entry]) -> AsyncIterator[Sequence[Entry]]:
    """So that a long list is never decoded all at once, and other requests get their turn in between."""
    start = 0
    size = 0
    for end, entry in enumerate(entries, start=1):
        size += len(entry.data)
        if size >= BATCH_BYTES:
            yield entries[start:end]
            await asyncio.sleep(0)
            start = end
            size = 0
    if start < len(entries):
        yield entries[start:]


async def render_each(request: Request, kind: Kind, entries: Sequence[Entry]) -> list[bytes]:
    """Each entry by itself, as JSON."""
    _, form, form_version = accepted_by(request)
    if not form:
        return await kind.json_of(entries)

    def render(obj: Object) -> bytes:
        if form != TABLE:
            return orjson.dumps(metadata_only(obj, form_version))
        version = {"resourceVersion": obj["metadata"].get("resourceVersion", "")}
        return orjson.dumps(_table(request, kind, [obj], version))

    objects = await kind.objects_of(entries)
    return await compute(size_of(entries), lambda: list(map(render, objects)))


async def respond_with_entry(request: Request, kind: Kind, entry: Entry, code: int = 200) -> Response:
    if accepted_by(request).form == METADATA_LIST:
        raise NotAcceptable(f"a single object cannot be sent as a {METADATA_LIST}")
    [data] = await render_each(request, kind, [entry])
    return await _respond(request, await _styled(request, data), code)


async def respond_with_value(request: Request, value: object, code: int = 200) -> Response:
    return await _respond(request, await _styled(request, orjson.dumps(value)), code)


async def respond_with_page(request: Request, kind: Kind, page: Page) -> Response:
    """The list's own fields, and then its items, a batch at a time."""
    if accepted_by(request).form == METADATA:
        raise NotAcceptable(f"you requested {METADATA}, but the requested object is a list")
    style = style_of(request)
    head, key = _head_of(request, kind, page)
    if not page.entries:
        return await respond_with_value(request, head | {key: []})
    pieces = [style.opening(head, key)]
    async for entries in in_batches(page.entries):
        items = await _items_of(request, kind, entries)
        pieces += [await compute(style.weight_of(items), style.items, items), style.separator]
    pieces[-1] = style.closing
    return await _respond(request, await compute(len(pieces) // 16 * HEAVY, b"".join, pieces), 200)


def _head_of(request: Request, kind: Kind, page: Page) -> tuple[Object, str]:
    """A list without its items, and the key that they go under."""
    metadata: Object = {"resourceVersion": str(page.version)}
    if page.continue_token:
        metadata["continue"] = page.continue_token
    if page.remaining:
        metadata["remainingItemCount"] = page.remaining
    _, form, form_version = accepted_by(request)
    if form == TABLE:
        table = _table(request, kind, [], metadata)
        del table["rows"]
        return table, "rows"
    head = {
        "kind": kind.list_kind or f"{kind.resource.kind}List",
        "apiVersion": kind.resource.api_version,
        "metadata": metadata,
    }
    if form:
        head |= {"kind": METADATA_LIST, "apiVersion": form_version}
    return head, "items"


async def _items_of(request: Request, kind: Kind, entries: Sequence[Entry]) -> bytes:
    """As JSON, with commas between them."""
    form = accepted_by(request).form
    if form == TABLE:
        objects = await kind.objects_of(entries)
        table = await compute(size_of(entries), _table, request, kind, objects, {})
        return orjson.dumps(table["rows"])[1:-1]
    if form or kind.strategy.conversion:
        return b",".join(await render_each(request, kind, entries))
    return b"{" + b",{".join([without_type(entry.data) for entry in entries])


def success(code: int | None = None, **details: str) -> Object:
    status = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success"}
    extras = {"details": {key: value for key, value in details.items() if value}, "code": code}
    return status | {key: value for key, value in extras.items() if value}


def _table(request: Request, kind: Kind, objects: Sequence[Object], metadata: Object) -> Object:
    include = request.query.get("includeObject") or "Metadata"
    if include not in ("Metadata", "Object", "None"):
        raise BadRequest("the parameter includeObject must be Metadata, Object or None")
    return table_of(kind.strategy.columns, objects, metadata, include, accepted_by(request).form_version)


async def _styled(request: Request, data: bytes) -> bytes:
    style = style_of(request)
    return await compute(style.weight_of(data), style.whole, data)


async def _respond(request: Request, data: bytes, code: int) -> Response:
    response = Response(data, code, accepted_by(request).media_type)
    if len(data) >= _GZIP_FROM_BYTES and "gzip" in request.headers.get("accept-encoding", ""):
        response.body = await asyncio.to_thread(gzip.compress, data, 1)
        response.headers += [(b"content-encoding", b"gzip"), (b"vary", b"Accept-Encoding")]
    return response
