"""Server-side apply: a PATCH whose body says all that its manager wants, and which may create the object."""

import contextlib
from collections.abc import Callable
from typing import Any

from kubekit.api.schema import Schema
from kubekit.apimachinery.costly import attempt, compute, weight_of
from kubekit.apimachinery.decoding import DecodeError, Decoder
from kubekit.apimachinery.errors import AlreadyExists, BadRequest, Conflict, Invalid, NotFound, Unclassified
from kubekit.apimachinery.field_errors import required
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.ownership.shapes import require_shape
from kubekit.apimachinery.ownership.structure import stated_fields
from kubekit.apimachinery.patch import PatchError
from kubekit.apiserver.endpoints.bodies import decode_kind, load_yaml, weight_of_body, write_of
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.registry.versions import entries_as_of, others_in_use, views_of
from kubekit.apiserver.registry.writes import require_readable_version
from kubekit.apiserver.request import Request
from kubekit.apiserver.storage.entry import Entry


async def read_configuration(
    request: Request, schema: Schema, api_version: str, kind: str, weight: int = 0
) -> Object:
    """Checked but left as it was sent, because a zero or an empty value is a claim too. `weight` is the kind's."""
    if not request.query.get("fieldManager"):
        raise Invalid.of(
            "meta.k8s.io", "PatchOptions", "", [required("fieldManager", "is required for apply patch")]
        )
    decoder = Decoder()
    try:
        body = await request.body()
        config: Any = await compute(weight_of_body(request, body), load_yaml, request, body)
        request.content = config
        await compute(weight_of(config), decoder.decode, schema, config)
        if schema.openapi:
            await compute(weight_of(config), require_shape, schema.openapi, config)
        await compute(weight + weight_of(config), stated_fields, schema, config)
    except (DecodeError, PatchError) as error:
        raise _untyped(error) from None
    except ValueError as error:
        raise BadRequest(f"error decoding YAML: {error}") from None
    if not config or (config.get("apiVersion"), config.get("kind")) != (api_version, kind):
        raise BadRequest(f"an applied configuration must have apiVersion {api_version} and kind {kind}")
    if decoder.unknown:
        raise _untyped(f".{decoder.unknown[0]}: field not declared in schema")
    metadata = config["metadata"] = config.get("metadata") or {}
    if metadata.pop("managedFields", None) is not None:
        raise BadRequest("metadata.managedFields must be nil")
    return dict(config)


async def apply(
    api: Api,
    kind: Kind,
    request: Request,
    config: Object,
    check: Callable[[Object, Object], None] | None = None,
) -> tuple[Entry, int]:
    """Returns the stored object and the status code. `check` may refuse the result, given it and the live object."""
    write = write_of(request, kind)
    ownership = api.writer.ownership(kind, write, "Apply")
    write.manager = ""  # the entries are worked out here, and not from the difference

    async def applied(live: Object) -> Object:
        weight = kind.weight + weight_of(config) + weight_of(live)
        others = others_in_use(kind, api.versions_of(kind), live)
        entries = live["metadata"].get("managedFields", [])
        # Only a manager that has applied before can give anything up.
        if others and any(map(ownership.manager.wrote, entries)):
            entries = await entries_as_of(kind, others, live)
        try:
            merged = await compute(weight, ownership.merged, live, config, entries)
            new = await attempt(weight, decode_kind, request, merged, kind)
            weight = max(weight, weight_of(new))  # defaults may have made it larger
            views = await views_of(kind, others, live, new)
            force = request.switch("force")
            await compute(weight, ownership.record_apply, live, kind.blank, config, merged, new, force, views)
            if check:
                check(new, live)
            return new
        except PatchError as error:
            raise _untyped(error) from None

    while True:
        try:
            return await api.writer.update(kind, write, applied), 200
        except NotFound as missing:
            if write.subresource or missing.details.get("kind") != kind.resource.plural:
                raise
        obj = await applied(kind.blank)
        meta = obj["metadata"]
        if (name := meta.get("name", "")) != write.name:
            raise BadRequest(
                f"the name of the object ({name}) does not match the name on the URL ({write.name})"
            )
        if "uid" in meta:
            raise Conflict.of(kind.resource, write.name, "uid mismatch: no existing object was found")
        require_readable_version(meta)
        meta.pop("resourceVersion", None)
        await api.authorize_creation(request)
        with contextlib.suppress(AlreadyExists):  # someone else was first: apply to theirs
            return await api.writer.create(kind, write, obj), 201


def _untyped(cause: object) -> Unclassified:
    return Unclassified(f"failed to create typed patch object: {cause}")
