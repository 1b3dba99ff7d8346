"""OpenAPI documents from the schema table, for `kubectl apply` and `kubectl explain`."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import orjson
from fastapi import APIRouter, Request
from starlette.responses import Response

from kubekit.api.schema import facts
from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.costly import HEAVY, compute
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.endpoints.discovery import served_groups
from kubekit.apiserver.endpoints.patching import APPLY, patch_formats
from kubekit.apiserver.endpoints.verbs import NO_SUCH_PATH
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.registry.kind import Kind
from kubekit.component_base.version import git_version

_STRING = {"type": "string"}
_TIME = {"type": "string", "format": "date-time"}
_LEAVES: dict[str, Object] = {
    "string": _STRING,
    "bytes": {"type": "string", "format": "byte"},
    "bool": {"type": "boolean"},
    "int32": {"type": "integer", "format": "int32"},
    "int64": {"type": "integer", "format": "int64"},
    "double": {"type": "number", "format": "double"},
    "IntOrString": {"format": "int-or-string", "oneOf": [{"type": "integer"}, _STRING]},
    "Quantity": {"oneOf": [_STRING, {"type": "number"}]},
    "Time": _TIME,
    "MicroTime": _TIME,
    "Duration": _STRING,
    "RawExtension": {"type": "object"},
    "FieldsV1": {"type": "object"},
}
_FIELD_KEYWORDS = {
    "patchStrategy": "x-kubernetes-patch-strategy",
    "patchMergeKey": "x-kubernetes-patch-merge-key",
    "listType": "x-kubernetes-list-type",
    "listMapKeys": "x-kubernetes-list-map-keys",
    "mapType": "x-kubernetes-map-type",
    "enum": "enum",
    "default": "default",
}
_V2_PROTOBUF = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf"


def openapi_routes(api: Api) -> APIRouter:
    router = APIRouter()

    def kinds_by_path() -> dict[str, tuple[Kind, ...]]:
        return {
            f"apis/{group}/{version}" if group else f"api/{version}": tuple(kinds)
            for group, versions in served_groups(api).items()
            for version, kinds in versions.items()
            if isinstance(kinds, list)
        }

    @router.get("/openapi/v3")
    async def index() -> Response:
        delegated = ["apis/{}/{}".format(*key) for key, each in api.delegates.items() if each.has_openapi]
        paths = {
            path: {"serverRelativeURL": f"/openapi/v3/{path}"} for path in (*kinds_by_path(), *delegated)
        }
        return Response(orjson.dumps({"paths": paths}), media_type="application/json")

    @router.get("/openapi/v3/{path:path}")
    async def document(path: str, request: Request) -> Response:
        kinds = kinds_by_path().get(path)
        if not kinds:
            raise NotFound(NO_SUCH_PATH)
        body, tag = await compute(HEAVY, _document, kinds)
        if request.headers.get("if-none-match") == tag:
            return Response(status_code=304, headers={"etag": tag})
        return Response(body, media_type="application/json", headers={"etag": tag})

    @router.get("/openapi/v2")
    async def version_2(request: Request) -> Response:
        """kubectl insists on this document for a `kind: List` file, but needs nothing in it."""
        if "protobuf" in request.headers.get("accept", ""):
            return Response(b"\x0a\x032.0", media_type=_V2_PROTOBUF)
        return Response(
            orjson.dumps({"swagger": "2.0", "info": _info(), "paths": {}}), media_type="application/json"
        )

    return router


def _info() -> Object:
    return {"title": "Kubernetes", "version": git_version()}


@lru_cache(maxsize=8)
def _document(kinds: Sequence[Kind]) -> tuple[bytes, str]:
    schemas: Object = {}
    paths = {path: item for kind in kinds for path, item in _paths(kind, _of_kind(kind, schemas))}
    # One at a time: a single call would not let the loop have a turn.
    schemas = {name: orjson.Fragment(orjson.dumps(schema)) for name, schema in schemas.items()}
    body = orjson.dumps(
        {"openapi": "3.0.0", "info": _info(), "paths": paths, "components": {"schemas": schemas}}
    )
    return body, f'"{hashlib.sha256(body).hexdigest()}"'


def _paths(kind: Kind, schema: Object) -> Iterator[tuple[str, Object]]:
    resource = kind.resource
    gvk = {"group": resource.group, "version": resource.version, "kind": resource.kind}
    answer = {"200": {"description": "OK", "content": {"application/json": {"schema": schema}}}}
    options = [
        {"name": n, "in": "query", "schema": _STRING} for n in ("dryRun", "fieldManager", "fieldValidation")
    ]

    def operation(action: str, *body_types: str) -> Object:
        body = {
            "parameters": options,
            "requestBody": {"content": {name: {"schema": schema} for name in body_types}},
        }
        common = {"responses": answer, "x-kubernetes-action": action, "x-kubernetes-group-version-kind": gvk}
        return common | (body if body_types else {})

    collection = resource.path("NAMESPACE").replace("NAMESPACE", "{namespace}")
    on_collection = {"list": ("get", operation("list")), "create": ("post", operation("post", "*/*"))}
    on_object = {
        "get": ("get", operation("get")),
        "update": ("put", operation("put", "*/*")),
        "patch": ("patch", operation("patch", *patch_formats(kind.schema), APPLY)),
        "delete": ("delete", operation("delete")),
    }
    for path, operations in (collection, on_collection), (collection + "/{name}", on_object):
        if item := dict(operations[verb] for verb in kind.verbs if verb in operations):
            yield path, item


def _of_kind(kind: Kind, schemas: Object) -> Object:
    own = kind.schema.openapi
    resource = kind.resource
    if own is None:
        return _reference(kind.schema.name, schemas)
    name = ".".join([*reversed(resource.group.split(".")), resource.version, resource.kind])
    common = {key: _STRING | _described(key) for key in ("apiVersion", "kind")}
    common["metadata"] = _reference("meta.v1.ObjectMeta", schemas) | _described("metadata")
    gvk = {"group": resource.group, "version": resource.version, "kind": resource.kind}
    schemas[name] = own | {
        "properties": own.get("properties", {}) | common,
        "x-kubernetes-group-version-kind": [gvk],
    }
    return {"$ref": f"#/components/schemas/{name}"}


def _reference(type_name: str, schemas: Object) -> Object:
    """The schema of a type, with the definitions that it needs added to `schemas`."""
    if type_name.startswith("[]"):
        return {"type": "array", "items": _reference(type_name[2:], schemas)}
    if type_name.startswith("{}"):
        return {"type": "object", "additionalProperties": _reference(type_name[2:], schemas)}
    definition = facts()["types"].get(type_name)
    if definition is None:
        return _LEAVES.get(type_name, {})
    package, _, short = type_name.rpartition(".")
    name = f"{facts()['packages'][package]}.{short}"
    if name not in schemas:
        schemas[name] = {}  # some types contain themselves
        special = definition.get("special")
        schemas[name] = _LEAVES.get(special, {}) if special else _struct(short, definition, schemas)
    return {"allOf": [{"$ref": f"#/components/schemas/{name}"}]}


def _struct(name: str, definition: Object, schemas: Object) -> Object:
    rows = list(_flat_rows(definition))
    properties = {
        row["name"]: _reference(row["type"], schemas)
        | {word: row[key] for key, word in _FIELD_KEYWORDS.items() if key in row}
        | _described(f"{name}.{row['name']}", row["name"])
        for row in rows
    }
    extras: dict[str, Any] = {
        "required": [row["name"] for row in rows if row.get("required")],
        "x-kubernetes-map-type": definition.get("mapType"),
        "x-kubernetes-group-version-kind": "gvk" in definition
        and [dict(zip(("group", "version", "kind"), definition["gvk"], strict=True))],
    }
    return {"type": "object", "properties": properties, **_described(name)} | {
        key: value for key, value in extras.items() if value
    }


def _described(*names: str) -> Object:
    return next(({"description": _descriptions()[name]} for name in names if name in _descriptions()), {})


@cache
def _descriptions() -> dict[str, str]:
    return dict(yaml_codec.load_file(Path(__file__).with_name("descriptions.yaml")))


def _flat_rows(definition: Object) -> Iterator[Object]:
    for row in definition["fields"]:
        yield from _flat_rows(facts()["types"][row["type"]]) if row.get("inline") else [row]
