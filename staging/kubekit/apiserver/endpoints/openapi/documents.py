"""Puts an OpenAPI document together. The two versions say the same about an operation, in different places.

A document can have megabytes, so these functions run in a thread.
"""

from collections.abc import Iterator, Sequence

import orjson

from kubekit.apimachinery.costly import checkpoint
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.endpoints.openapi import custom, prose
from kubekit.apiserver.endpoints.openapi.built_in import GVK, SCALARS, Definitions, rows_of
from kubekit.apiserver.endpoints.openapi.operations import Operation, operations_of
from kubekit.apiserver.registry.kind import Kind
from kubekit.component_base.version import git_version

_ANSWER_TYPES = ["application/json", "application/yaml"]
_PATH_PARAMETERS = {"name": "The name of the object.", "namespace": "The namespace to look in."}


def version_2(kinds: Sequence[Kind]) -> Object:
    paths, schemas = _paths_and_schemas(kinds, 2)
    return {"swagger": "2.0", "info": _info(), "paths": paths, "definitions": schemas}


def version_3(kinds: Sequence[Kind]) -> Object:
    paths, schemas = _paths_and_schemas(kinds, 3)
    return {"openapi": "3.0.0", "info": _info(), "paths": paths, "components": {"schemas": schemas}}


def as_json(value: object, levels: int = 3) -> bytes:
    """The outer levels go a key at a time: a single call for it all would not let the loop have a turn."""
    if levels and isinstance(value, dict):
        value = {key: orjson.Fragment(as_json(inner, levels - 1)) for key, inner in value.items()}
    return orjson.dumps(value)


def _info() -> Object:
    return {"title": "Kubernetes", "version": git_version()}


def _paths_and_schemas(kinds: Sequence[Kind], version: int) -> tuple[Object, Object]:
    built_in = Definitions(version)
    of_custom_kinds: Object = {}
    paths: Object = {}
    for kind in kinds:
        checkpoint()
        if kind.schema.openapi is not None:
            of_custom_kinds |= custom.definitions_of(kind, built_in)
        for operation in operations_of(kind, built_in):
            if operation.path not in paths:
                paths[operation.path] = {"parameters": list(_path_parameters(operation.path, version))}
            paths[operation.path][operation.method] = _in_v2(operation) if version == 2 else _in_v3(operation)
    # A custom kind can have the name of a built-in type, and must not take its place.
    return paths, of_custom_kinds | built_in.by_name


def _in_v2(operation: Operation) -> Object:
    parameters = list(_query_parameters(operation.options, 2))
    if operation.body is not None:
        body = {
            "name": "body",
            "in": "body",
            "required": operation.method != "delete",
            "schema": operation.body,
        }
        parameters.insert(0, body)
    return _in_both(operation) | {
        "consumes": list(operation.body_types),
        "produces": _ANSWER_TYPES,
        "parameters": parameters,
        "responses": _responses(operation, {"schema": operation.answer}),
    }


def _in_v3(operation: Operation) -> Object:
    answer = {"content": {media_type: {"schema": operation.answer} for media_type in _ANSWER_TYPES}}
    written = _in_both(operation) | {
        "parameters": list(_query_parameters(operation.options, 3)),
        "responses": _responses(operation, answer),
    }
    if operation.body is not None:
        content = {media_type: {"schema": operation.body} for media_type in operation.body_types}
        written["requestBody"] = {"content": content, "required": operation.method != "delete"}
    return written


def _in_both(operation: Operation) -> Object:
    return {
        "description": operation.description,
        "operationId": operation.name,
        "x-kubernetes-action": operation.action,
        GVK: operation.gvk,
    }


def _responses(operation: Operation, answer: Object) -> Object:
    responses = {"200": {"description": "OK"} | answer}
    if operation.action in ("post", "put", "patch"):
        responses["201"] = {"description": "Created"} | answer
    return responses


def _path_parameters(path: str, version: int) -> Iterator[Object]:
    for name, description in _PATH_PARAMETERS.items():
        if f"{{{name}}}" in path:
            yield _parameter(name, "path", "string", description, version) | {"required": True}


def _query_parameters(options: str, version: int) -> Iterator[Object]:
    for owner, row in rows_of(options) if options else ():
        # A list is a parameter that may be repeated. Anything more complex cannot be put in a query.
        scalar = SCALARS.get(row["type"].removeprefix("[]"))
        if scalar and owner == options:
            yield _parameter(
                row["name"], "query", scalar["type"], prose.of_field(owner, row["name"]), version
            )


def _parameter(name: str, place: str, type_name: str, description: str, version: int) -> Object:
    typed = {"type": type_name} if version == 2 else {"schema": {"type": type_name}}
    return {"name": name, "in": place, "description": description, **typed}
