"""The one handler behind every resource path.

Pods, Deployments and custom resources are all served by the same eight functions here, one for each *verb*. The
guard has already worked out the verb from the method and the path: GET on a collection is `list`, and with
`?watch=true` it is `watch`. What differs between kinds is data, in a `Kind` and its `Strategy`.

Each function reads the request, hands the work to the registry (`registry/reads.py`, `registry/writes.py`), and
renders the result in the form that the client accepts.

Upstream's twin is k8s.io/apiserver/pkg/endpoints/handlers.
"""

import contextlib
import dataclasses

from starlette.types import ASGIApp

from kubekit.api.resources import NAMESPACES
from kubekit.apimachinery import names
from kubekit.apimachinery.errors import BadRequest, Conflict, MethodNotAllowed, NotFound
from kubekit.apimachinery.objects import Object, clone
from kubekit.apimachinery.tasks import gather_all
from kubekit.apiserver.endpoints.apply import apply, read_configuration
from kubekit.apiserver.endpoints.bodies import (
    APPLY,
    decode_kind,
    media_type,
    read_delete_options,
    read_kind,
    write_of,
)
from kubekit.apiserver.endpoints.list_options import filter_of, version_of
from kubekit.apiserver.endpoints.patching import read_patch
from kubekit.apiserver.endpoints.rendering import (
    respond_with_entry,
    respond_with_page,
    respond_with_value,
    success,
)
from kubekit.apiserver.endpoints.scale import scale
from kubekit.apiserver.endpoints.watch import watch
from kubekit.apiserver.limits import is_stream
from kubekit.apiserver.negotiation import accepted_by
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.registry.reads import get_entry, list_entries
from kubekit.apiserver.request import Request, Target

NO_SUCH_PATH = "the server could not find the requested resource"
NO_SUCH_METHOD = "the server does not allow this method on the requested resource"
_DELETIONS_AT_ONCE = 16


async def handle_resource(api: Api, request: Request) -> ASGIApp:
    """Finds the kind and runs the verb. Returns the response."""
    target = request.target
    kind = api.kinds.get((target.group, target.version, target.resource))
    if kind is None:
        raise NotFound(NO_SUCH_PATH)
    _check_target(kind, target)
    if kind.strategy.deprecation:
        request.warnings.append(kind.strategy.deprecation)
    if handler := kind.strategy.handlers.get(target.subresource):
        if target.verb == "create" and not is_stream(target):
            accepted_by(request, has_table=False)  # a review, a token or an eviction is no row of any table
        return await handler(request)
    accepted_by(request)  # refuse now, and not after a write
    if target.subresource == "scale" and kind.strategy.scale:
        return await scale(api, kind, request)
    if target.subresource and target.subresource not in kind.parts:
        raise NotFound(NO_SUCH_PATH)
    return await _VERBS[target.verb](api, kind, request)


def _check_target(kind: Kind, target: Target) -> None:
    """Refuses a path or a verb that this kind does not have."""
    subresource = kind.subresources.get(target.subresource)
    if (target.subresource and not subresource) or (target.rest and target.subresource != "proxy"):
        raise NotFound(NO_SUCH_PATH)
    # The caller was authorized in that namespace, which says nothing about what lies outside it.
    is_namespace_itself = kind.resource == NAMESPACES and not target.below_namespace
    if target.namespace and not kind.resource.namespaced and not is_namespace_itself:
        raise NotFound(NO_SUCH_PATH)
    if target.verb == "proxy" or (target.verb == "watch" and target.subresource):
        raise NotFound(NO_SUCH_PATH)
    across_namespaces = (
        kind.resource.namespaced and not target.namespace and target.verb not in ("list", "watch")
    )
    if across_namespaces and target.name:
        raise NotFound(NO_SUCH_PATH)
    if subresource:
        allowed = target.verb in subresource["verbs"] or target.subresource == "proxy"
    else:
        on_collection = target.verb in ("create", "deletecollection")
        fits_path = target.verb in ("list", "watch") or on_collection != bool(target.name)
        allowed = target.verb in kind.verbs and fits_path
    if across_namespaces or not allowed:
        raise MethodNotAllowed(NO_SUCH_METHOD)
    for name in target.namespace, "" if target.field_selector else target.name:
        if complaint := names.path_segment(name):
            raise BadRequest(f"Name parameter invalid: {name!r}: {complaint}")


async def _get(api: Api, kind: Kind, request: Request) -> ASGIApp:
    target = request.target
    if request.query and not target.subresource and (view := api.views.get(request.query.get("view", ""))):
        return await view(request)
    entry = await get_entry(api.cache, kind, target.namespace, target.name, version_of(request))
    return await respond_with_entry(request, kind, entry)


async def _list(api: Api, kind: Kind, request: Request) -> ASGIApp:
    version = version_of(request)
    limit = request.number("limit") or 0
    request.number("timeoutSeconds")  # only a watch uses it, but it must be a number
    match = request.query.get("resourceVersionMatch")
    page = await list_entries(
        api.cache,
        kind,
        filter_of(request, kind),
        version=version,
        exact=match == "Exact" or bool(version and limit and not match),
        limit=0 if version == 0 else limit,
        continue_token=request.query.get("continue", ""),
    )
    return await respond_with_page(request, kind, page)


async def _create(api: Api, kind: Kind, request: Request) -> ASGIApp:
    write = write_of(request, kind)
    sent = await read_kind(request, kind)
    entry = await api.writer.create(kind, write, sent)
    return await respond_with_entry(request, kind, entry, 201)


async def _update(api: Api, kind: Kind, request: Request) -> ASGIApp:
    """PUT: replaces the whole object. For a few kinds it creates one that is missing."""
    write = write_of(request, kind)
    sent = await read_kind(request, kind)
    if (name := sent["metadata"].get("name", "")) != write.name:
        raise BadRequest(f"the name of the object ({name}) does not match the name on the URL ({write.name})")

    async def replace(old: Object) -> Object:
        if (uid := sent["metadata"].get("uid")) not in (None, old["metadata"]["uid"]):
            why = f"Precondition failed: UID in precondition: {uid}, UID in object meta: {old['metadata']['uid']}"
            raise Conflict.of(kind.resource, write.name, why)
        return clone(sent)

    try:
        entry = await api.writer.update(kind, write, replace)
        return await respond_with_entry(request, kind, entry)
    except NotFound:
        if write.subresource or not kind.strategy.create_on_update:
            raise
    sent["metadata"].pop("resourceVersion", None)
    await api.authorize_creation(request)
    entry = await api.writer.create(kind, write, sent)
    return await respond_with_entry(request, kind, entry, 201)


async def _patch(api: Api, kind: Kind, request: Request) -> ASGIApp:
    """PATCH: changes a part of the object. `kubectl apply --server-side` is a patch too."""
    if media_type(request) == APPLY:
        config = await read_configuration(
            request, kind.schema, kind.resource.api_version, kind.resource.kind, kind.weight
        )
        return await respond_with_entry(request, kind, *await apply(api, kind, request, config))
    patched = await read_patch(
        request, kind.schema, lambda content, old: decode_kind(request, content, kind, old), kind.weight
    )
    entry = await api.writer.update(kind, write_of(request, kind), patched)
    return await respond_with_entry(request, kind, entry)


async def _delete(api: Api, kind: Kind, request: Request) -> ASGIApp:
    """DELETE: answers with the object if something still keeps it, and otherwise mostly with a Status."""
    write = write_of(request, kind, await read_delete_options(request))
    if await api.writer.delete_if_damaged(kind, write):
        resource = kind.resource
        return await respond_with_value(
            request, success(name=write.name, group=resource.group, kind=resource.plural)
        )
    deleted = await api.writer.delete(kind, write)
    if deleted.gone and not kind.strategy.returns_deleted_object:
        resource = kind.resource
        uid = write.old["metadata"]["uid"]
        return await respond_with_value(
            request, success(name=write.name, group=resource.group, kind=resource.plural, uid=uid)
        )
    return await respond_with_entry(request, kind, deleted.entry)


async def _delete_collection(api: Api, kind: Kind, request: Request) -> ASGIApp:
    write = write_of(request, kind, await read_delete_options(request))
    wanted = filter_of(request, kind)
    page = await list_entries(api.cache, kind, wanted, limit=request.number("limit") or 0)
    if not wanted.labels and not wanted.fields:  # everything is to go, also what no list can show
        for key in api.cache.store.damaged_in(kind.collection, wanted.namespace):
            await api.writer.delete_if_damaged(kind, dataclasses.replace(write, name=key.name))
    remaining = iter(page.entries)

    async def delete_remaining() -> None:
        for entry in remaining:
            with contextlib.suppress(NotFound):
                await api.writer.delete(kind, dataclasses.replace(write, name=entry.key.name))

    await gather_all(delete_remaining() for _ in page.entries[:_DELETIONS_AT_ONCE])
    return await respond_with_page(request, kind, page)


_VERBS = {
    "get": _get,
    "list": _list,
    "watch": watch,
    "create": _create,
    "update": _update,
    "patch": _patch,
    "delete": _delete,
    "deletecollection": _delete_collection,
}
