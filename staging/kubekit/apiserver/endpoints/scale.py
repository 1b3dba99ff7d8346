"""The `scale` subresource: a view of an object's replica count that is the same for every kind."""

import contextlib
from functools import partial
from typing import Any

from starlette.types import ASGIApp

from kubekit.api.schema import schema_of
from kubekit.apimachinery import names
from kubekit.apimachinery.costly import attempt, weight_of
from kubekit.apimachinery.decoding import DecodeError, Decoder
from kubekit.apimachinery.errors import BadRequest, Invalid, Unclassified
from kubekit.apimachinery.field_errors import invalid
from kubekit.apimachinery.objects import Object, clone, dig
from kubekit.apiserver.endpoints.apply import apply, read_configuration
from kubekit.apiserver.endpoints.bodies import APPLY, decode_object, media_type, read_object, write_of
from kubekit.apiserver.endpoints.patching import read_patch
from kubekit.apiserver.endpoints.rendering import respond_with_value
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.registry.metadata import validate_new
from kubekit.apiserver.registry.reads import get_entry
from kubekit.apiserver.registry.strategy import ScaleFields
from kubekit.apiserver.request import Request

_SHOWN_METADATA = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")


async def scale(api: Api, kind: Kind, request: Request) -> ASGIApp:
    fields = kind.strategy.scale
    target = request.target
    schema = schema_of("autoscaling.v1.Scale")
    assert fields
    if target.verb == "get":
        entry = await get_entry(api.cache, kind, target.namespace, target.name)
    elif target.verb == "patch" and media_type(request) == APPLY:
        config = await read_configuration(request, schema, "autoscaling/v1", "Scale")
        _require_valid(
            Decoder().decode(schema, {**config, "metadata": {"name": target.name} | config["metadata"]}),
            target.name,
        )
        check = partial(_refuse_another_count, fields) if kind.schema.kind == "custom" else None
        entry, _ = await apply(api, kind, request, _as_configuration(kind, config, fields), check)
    else:

        def decode(content: object, _: Object) -> Object:
            return decode_object(request, content, schema, "autoscaling/v1", "Scale")

        # A custom resource takes no strategic patch, not even for its scale.
        patch_schema = kind.schema if kind.schema.kind == "custom" else schema
        patched = await read_patch(request, patch_schema, decode) if target.verb == "patch" else None
        sent = {} if patched else await read_object(request, "autoscaling.v1.Scale", "autoscaling/v1")

        async def edit(old: Object) -> Object:
            new = scaled(old, await patched(scale_of(old, fields)) if patched else sent, fields)
            if kind.schema.kind == "custom":  # a struct that was made to hold the count may have defaults
                with contextlib.suppress(DecodeError):  # an old fault, which is for validation to judge
                    new = await attempt(weight_of(new), kind.normalized, new)
            return new

        entry = await api.writer.update(kind, write_of(request, kind), edit)
    return await respond_with_value(request, scale_of(await kind.object_of(entry), fields))


def scale_of(obj: Object, fields: ScaleFields) -> Object:
    wanted = dig(obj, *fields.spec_replicas)
    selector = fields.selector(obj)
    return {
        "kind": "Scale",
        "apiVersion": "autoscaling/v1",
        "metadata": {key: obj["metadata"][key] for key in _SHOWN_METADATA if key in obj["metadata"]},
        "spec": {"replicas": wanted} if wanted else {},
        "status": {"replicas": dig(obj, *fields.status_replicas, default=0)}
        | ({"selector": selector} if selector else {}),
    }


def _as_configuration(kind: Kind, scale: Object, fields: ScaleFields) -> Object:
    spec = scale.get("spec") or {}
    config: Any = (spec["replicas"] or 0) if "replicas" in spec else None
    for key in reversed(fields.spec_replicas):
        config = None if config is None else {key: config}
    metadata = {key: value for key, value in scale["metadata"].items() if key in _SHOWN_METADATA}
    return {
        "apiVersion": kind.resource.api_version,
        "kind": kind.resource.kind,
        "metadata": metadata,
        **(config or {}),
    }


def _refuse_another_count(fields: ScaleFields, new: Object, live: Object) -> None:
    """This is a fault of upstream 1.34. It is kept, or an operator could pass its tests here and fail there."""
    if dig(live, *fields.spec_replicas) not in (None, dig(new, *fields.spec_replicas)):
        raise Unclassified(
            "as on Kubernetes 1.34, an apply cannot change the scale of a custom resource:"
            " use an update or a merge patch"
        )


def _require_valid(scale: Object, name: str) -> None:
    if (given := scale["metadata"].get("name", "")) != name:
        raise BadRequest(f"the name of the object ({given}) does not match the name on the URL ({name})")
    faults = list(validate_new(scale["metadata"], names.dns_subdomain))
    if (replicas := (scale.get("spec") or {}).get("replicas") or 0) < 0:
        faults.append(invalid("spec.replicas", replicas, "must be greater than or equal to 0"))
    if faults:
        raise Invalid.of("autoscaling", "Scale", name, faults)


def scaled(old: Object, wanted: Object, fields: ScaleFields) -> Object:
    _require_valid(wanted, old["metadata"]["name"])
    replicas = wanted["spec"].get("replicas", 0)
    new = holder = clone(old)
    for key in fields.spec_replicas[:-1]:
        holder = holder.setdefault(key, {})
    holder[fields.spec_replicas[-1]] = replicas
    new["metadata"] |= {key: value for key, value in wanted["metadata"].items() if key in _SHOWN_METADATA}
    return new
