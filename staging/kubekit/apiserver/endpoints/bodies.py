"""Reading a request: its body in any of the three encodings, and its options."""

import codecs
import contextlib
import re
from collections.abc import Iterable
from functools import partial
from typing import Any

import orjson

from kubekit.api.schema import Schema, schema_of
from kubekit.apimachinery import protobuf, yaml_codec
from kubekit.apimachinery.costly import HEAVY, attempt, compute, weight_of
from kubekit.apimachinery.decoding import DecodeError, Decoder, Defaults
from kubekit.apimachinery.errors import BadRequest, Invalid, UnsupportedMediaType
from kubekit.apimachinery.field_errors import FieldError, invalid, too_long, unsupported
from kubekit.apimachinery.objects import Object, dig
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints import field_validation
from kubekit.apiserver.registry.deletion import POLICIES
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.request import Request

PROTOBUF = "application/vnd.kubernetes.protobuf"
APPLY = "application/apply-patch+yaml"
_MAX_YAML_VALUES = 200_000
_LIKE_JSON = re.compile(rb"[\s\xef\xbb\xbf]*+[{\[]")
_YAML_SLOWNESS = 12
_FIELD_VALIDATION = ("", "Ignore", "Strict", "Warn")
_OPTIONS_KIND = {"create": "CreateOptions", "update": "UpdateOptions", "patch": "PatchOptions"}


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def unsupported_media_type(*accepted: str) -> UnsupportedMediaType:
    return UnsupportedMediaType(
        f"the body of the request was in an unknown format - accepted media types include: {', '.join(accepted)}"
    )


async def parse_body(request: Request, body: bytes, schema: Schema) -> Any:
    request.content = await compute(weight_of_body(request, body), _parse, request, body, schema)
    return request.content


def load_yaml(request: Request, body: bytes) -> Any:
    """JSON is YAML too, and is much faster to read as what it is. Raises ValueError."""
    if _LIKE_JSON.match(body):
        with contextlib.suppress(orjson.JSONDecodeError):
            return field_validation.load_json(request, body.removeprefix(codecs.BOM_UTF8))
    on_duplicate = partial(field_validation.note_duplicate_in_yaml, request)
    return next(iter(yaml_codec.load_all(body, _MAX_YAML_VALUES, on_duplicate)), None)


def weight_of_body(request: Request, body: bytes) -> int:
    """YAML is slow to read, and its aliases can make much of little."""
    if not media_type(request).endswith("yaml"):
        return len(body)
    return len(body) * _YAML_SLOWNESS + (HEAVY if b"*" in body else 0)


def _parse(request: Request, body: bytes, schema: Schema) -> Any:
    content_type = media_type(request) or "application/json"
    try:
        if content_type == "application/json":
            return field_validation.load_json(request, body)
        if content_type == "application/yaml":
            return load_yaml(request, body)
        if content_type == PROTOBUF and schema.name:
            return protobuf.decode_body(body, schema.name)
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"the body cannot be read as {content_type}: {error}") from None
    raise unsupported_media_type("application/json", "application/yaml", *([PROTOBUF] if schema.name else []))


def decode_object(
    request: Request,
    content: Any,
    schema: Schema,
    api_version: str,
    kind: str,
    defaults: Defaults | None = None,
    decoded_before: Iterable[object] = (),
) -> Object:
    """The canonical form of an object that a client sent, with unknown fields treated as it asked."""
    if not isinstance(content, dict):
        raise BadRequest(f"the body must be a {kind} object")
    for key, expected in ("apiVersion", api_version), ("kind", kind):
        if (content.get(key) or expected) != expected:
            raise BadRequest(
                f"the {key} in the data ({str(content[key])[:100]}) does not match the expected {expected}"
            )
    decoder = Decoder(defaults, keeps_nulls=media_type(request) == APPLY, decoded_before=decoded_before)
    trouble = f'{kind} in version "{api_version.rpartition("/")[2]}" cannot be handled as a {kind}'
    try:
        obj: Object = decoder.decode(schema, content | {"apiVersion": api_version, "kind": kind})
    except DecodeError as error:
        raise BadRequest(f"{trouble}: {error}") from None
    field_validation.report(request, decoder.unknown, trouble)
    request.emptied[:] = decoder.emptied
    return obj


def decode_kind(request: Request, content: Any, kind: Kind, patched: Object | None = None) -> Object:
    """`patched` is the stored object, if `content` was made from it, and so shares the parts that are unchanged."""
    shared = []
    if patched:
        shared.append(patched["metadata"].get("managedFields"))
        if (
            request.target.subresource == "status"
        ):  # any other write gives the spec the defaults that it lacks
            shared.append(patched.get("spec"))
    resource = kind.resource
    return decode_object(
        request, content, kind.schema, resource.api_version, resource.kind, kind.defaults, shared
    )


async def read_object(request: Request, type_name: str, api_version: str, older_version: str = "") -> Object:
    """The body of a subresource or review, whose type is in the schema table."""
    schema = schema_of(type_name)
    content = await parse_body(request, await request.body(), schema)
    if older_version and dig(content, "apiVersion") == older_version:
        api_version = older_version
    kind = type_name.rpartition(".")[2]
    return await compute(weight_of(content), decode_object, request, content, schema, api_version, kind)


async def read_kind(request: Request, kind: Kind) -> Object:
    content = await parse_body(request, await request.body(), kind.schema)
    return await attempt(kind.weight + weight_of(content), decode_kind, request, content, kind)


def write_of(request: Request, kind: Kind, options: Object | None = None) -> Write:
    """`Writer` sets the operation, and the old and new objects."""
    target = request.target
    namespace = target.namespace if kind.resource.namespaced else ""
    options = _write_options(request) if options is None else options
    return Write(
        kind.resource,
        "CREATE",
        namespace,
        target.name,
        target.subresource,
        request.user,
        options,
        request.warnings,
        request.annotations,
        emptied=request.emptied,
        manager=options.get("fieldManager")
        or request.headers.get("user-agent", "").partition("/")[0][:128]
        or "unknown",
    )


def _write_options(request: Request) -> Object:
    if not request.query:
        return {}
    options: Object = {
        key: request.query[key] for key in ("fieldManager", "fieldValidation") if key in request.query
    }
    errors = _read_dry_run(request, options)
    if options.get("fieldValidation", "") not in _FIELD_VALIDATION:
        errors.append(unsupported("fieldValidation", options["fieldValidation"], _FIELD_VALIDATION))
    if len(options.get("fieldManager", "")) > 128:
        errors.append(too_long("fieldManager", 128))
    if errors:
        raise Invalid.of("meta.k8s.io", _OPTIONS_KIND.get(request.target.verb, "Options"), "", errors)
    return options


async def read_delete_options(request: Request) -> Object:
    schema = schema_of("meta.v1.DeleteOptions")
    if body := await request.body():
        content = await parse_body(request, body, schema)
    else:
        content = {
            "gracePeriodSeconds": request.number("gracePeriodSeconds"),
            "propagationPolicy": request.query.get("propagationPolicy"),
            "orphanDependents": request.switch("orphanDependents")
            if "orphanDependents" in request.query
            else None,
        }
    try:
        options: Object = await compute(weight_of(content), Decoder().decode, schema, content)
    except DecodeError as error:
        raise BadRequest(f"the body cannot be handled as DeleteOptions: {error}") from None
    return checked_delete_options(request, options)


def checked_delete_options(request: Request, options: Object) -> Object:
    errors = _read_dry_run(request, options)
    policy = options.get("propagationPolicy")
    if policy is not None and policy not in POLICIES:
        errors.append(unsupported("propagationPolicy", policy, POLICIES))
    if policy and "orphanDependents" in options:
        errors.append(
            invalid("propagationPolicy", policy, "orphanDependents and propagationPolicy cannot be both set")
        )
    if errors:
        raise Invalid.of("meta.k8s.io", "DeleteOptions", "", errors)
    return options


def _read_dry_run(request: Request, options: Object) -> list[FieldError]:
    if asked := [value for key, value in request.query_items if key == "dryRun"]:
        options["dryRun"] = asked
    given = options.get("dryRun", [])
    return [unsupported("dryRun", given, ["All"])] if set(given) - {"All"} else []
