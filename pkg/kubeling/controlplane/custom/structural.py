"""What a definition's schema must be: structural, with valid patterns, defaults and rules.

Structural means that every field has one type, stated outside of allOf, anyOf, oneOf and not.
Pruning, defaults and field ownership all rest on that.
"""

from collections.abc import Iterator
from typing import NamedTuple

from kubekit.api.schema import schema_of
from kubekit.apimachinery.decoding import DecodeError, Decoder
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required, unsupported
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.patterns import compile_pattern
from kubekit.apimachinery.pruning import (
    EMBEDDED,
    INT_OR_STRING,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    PRESERVE,
    RULES,
    Pruner,
)
from kubekit.cel.cost import most_in_a_body
from kubeling.controlplane.custom.rules import Validator, check_rules

_TYPES = ("array", "boolean", "integer", "number", "object", "string")
_UNSUPPORTED = (
    "$ref",
    "$schema",
    "id",
    "definitions",
    "dependencies",
    "patternProperties",
    "additionalItems",
    "uniqueItems",
)
_ONLY_IN_STRUCTURE = (
    *("type", "additionalProperties", "default", "title", "description", "nullable"),
    *(PRESERVE, EMBEDDED, INT_OR_STRING, LIST_TYPE, LIST_KEYS, MAP_TYPE, RULES),
)
_EITHER = [{"type": "integer"}, {"type": "string"}]


class _Node(NamedTuple):
    schema: Object
    path: str
    # How often it can occur in one object; None if nothing but the size of a request limits that.
    repeats: int | None = 1
    has_old_values: bool = True


def check_schema(root: Object, path: str) -> Errors:
    nodes = list(_nodes(_Node(root, path)))
    errors = [*_check_root(root, path), *(error for node in nodes for error in _check_node(node))]
    if not errors:
        errors = [error for node in nodes if RULES in node.schema for error in _check_rules(node, root)]
    if not errors:
        errors = [error for node in nodes if "default" in node.schema for error in _check_default(node)]
    yield from errors


def _nodes(node: _Node) -> Iterator[_Node]:
    yield node
    schema, path, repeats, has_old_values = node
    for name, inner in schema.get("properties", {}).items():
        yield from _nodes(node._replace(schema=inner, path=f"{path}.properties[{name}]"))
    for key, limit in ("items", "maxItems"), ("additionalProperties", "maxProperties"):
        if type(schema.get(key)) is dict:
            times = repeats * schema[limit] if repeats is not None and limit in schema else None
            is_keyed = key != "items" or schema.get(LIST_TYPE) == "map"
            yield from _nodes(_Node(schema[key], f"{path}.{key}", times, has_old_values and is_keyed))


def _check_root(root: Object, path: str) -> Errors:
    if root.get("type", "object") != "object":
        yield invalid(f"{path}.type", root["type"], "must be object at the root")
    for key in "additionalProperties", "nullable":
        if key in root:
            yield forbidden(f"{path}.{key}", "must not be used at the root")
    yield from _check_resource(root, path)
    metadata = root.get("properties", {}).get("metadata", {})
    if metadata.keys() - {"type", "properties", "default"} or metadata.get("properties", {}).keys() - {
        "name",
        "generateName",
    }:
        yield forbidden(
            f"{path}.properties[metadata]", "must not specify anything other than name and generateName"
        )
    if "default" in metadata:
        yield forbidden(f"{path}.properties[metadata].default", "must not be set in top-level metadata")


def _check_resource(schema: Object, path: str) -> Errors:
    for name, wanted in ("apiVersion", "string"), ("kind", "string"), ("metadata", "object"):
        actual = schema.get("properties", {}).get(name, {"type": wanted}).get("type", "")
        if actual != wanted:
            yield invalid(f"{path}.properties[{name}].type", actual, f"must be {wanted}")


def _check_node(node: _Node) -> Errors:
    schema = node.schema
    path = node.path
    kind = schema.get("type")
    if kind is None and not (schema.get(INT_OR_STRING) or schema.get(PRESERVE)):
        yield required(f"{path}.type", "must not be empty for specified fields and items")
    elif kind and kind not in _TYPES:
        yield unsupported(f"{path}.type", kind, _TYPES)
    if kind == "array" and "items" not in schema:
        yield required(f"{path}.items", "must be specified")
    if "properties" in schema and schema.get("additionalProperties", True) is not True:
        yield forbidden(
            f"{path}.additionalProperties", "additionalProperties and properties are mutual exclusive"
        )
    if schema.get(PRESERVE) is False:
        yield invalid(f"{path}.{PRESERVE}", False, "must be true or undefined")
    if schema.get(INT_OR_STRING) and (schema.get(PRESERVE) or schema.get(EMBEDDED)):
        yield invalid(f"{path}.{INT_OR_STRING}", True, f"cannot go with {PRESERVE} or {EMBEDDED}")
    if schema.get(EMBEDDED):
        yield from _check_resource(schema, path)
        if kind != "object":
            yield invalid(f"{path}.type", kind or "", f"must be object if {EMBEDDED} is true")
        if "properties" not in schema and not schema.get(PRESERVE):
            yield required(
                f"{path}.properties", f"must not be empty if {EMBEDDED} is true without {PRESERVE}"
            )
    yield from _check_topology(schema, path)
    yield from _check_keywords(schema, path)


def _check_keywords(schema: Object, path: str) -> Errors:
    """For a node of the structure, and for what is laid over it."""
    yield from (
        forbidden(f"{path}.{key}", f"{key} is not supported") for key in _UNSUPPORTED if key in schema
    )
    if type(schema.get("items")) is list:
        yield forbidden(f"{path}.items", "items must be a schema object and not an array")
    try:
        if "pattern" in schema:
            compile_pattern(schema["pattern"])
    except ValueError as error:
        yield invalid(
            f"{path}.pattern", schema["pattern"], f"must be a valid regular expression, but isn't: {error}"
        )
    for key in "allOf", "anyOf", "oneOf":
        if not (key == "anyOf" and schema.get(key) == _EITHER):
            for index, each in enumerate(schema.get(key, ())):
                yield from _check_overlay(each, f"{path}.{key}[{index}]")
    if "not" in schema:
        yield from _check_overlay(schema["not"], f"{path}.not")


def _check_overlay(schema: Object, path: str) -> Errors:
    for key in _ONLY_IN_STRUCTURE:
        if key in schema:
            yield forbidden(f"{path}.{key}", "must be empty to be structural")
    yield from _check_keywords(schema, path)
    for name, inner in schema.get("properties", {}).items():
        yield from _check_overlay(inner, f"{path}.properties[{name}]")
    if type(schema.get("items")) is dict:
        yield from _check_overlay(schema["items"], f"{path}.items")


def _check_topology(schema: Object, path: str) -> Errors:
    for key, kind, choices in (
        (LIST_TYPE, "array", ("atomic", "set", "map")),
        (MAP_TYPE, "object", ("atomic", "granular")),
    ):
        if key in schema and schema[key] not in choices:
            yield unsupported(f"{path}.{key}", schema[key], choices)
        if key in schema and schema.get("type") != kind:
            yield invalid(f"{path}.type", schema.get("type", ""), f"must be {kind} if {key} is specified")
    items = schema["items"] if type(schema.get("items")) is dict else {}
    list_type = schema.get(LIST_TYPE)
    if list_type == "set" and items.get("type") == "object" and items.get(MAP_TYPE) != "atomic":
        yield invalid(f"{path}.items.{MAP_TYPE}", items.get(MAP_TYPE), "must be atomic as item of a set")
    if list_type == "map" and LIST_KEYS not in schema:
        yield required(f"{path}.{LIST_KEYS}", f"must not be empty if {LIST_TYPE} is map")
    if list_type != "map" and LIST_KEYS in schema:
        yield required(f"{path}.{LIST_TYPE}", f"must be map if {LIST_KEYS} is non-empty")
    for name in schema.get(LIST_KEYS, ()):
        key = items.get("properties", {}).get(name)
        own = f"{path}.items.properties[{name}]"
        if key is None:
            yield invalid(
                f"{path}.{LIST_KEYS}", schema[LIST_KEYS], "entries must all be names of item properties"
            )
        elif key.get("type") in ("array", "object"):
            yield invalid(f"{own}.type", key["type"], "must be a scalar type, since it is a key of the list")
        elif "default" not in key and name not in items.get("required", ()):
            yield required(
                f"{own}.default", "a key of the list must have a default or be a required property"
            )


def _check_rules(node: _Node, root: Object) -> Errors:
    repeats = most_in_a_body(node.schema) if node.repeats is None else node.repeats
    schema = root | {EMBEDDED: True} if node.schema is root else node.schema
    return check_rules(schema, node.path, repeats, node.has_old_values)


def _check_default(node: _Node) -> Errors:
    default = node.schema["default"]
    path = f"{node.path}.default"
    pruner = Pruner([], True, lambda value, _: Decoder().decode(schema_of("meta.v1.ObjectMeta"), value))
    try:
        completed = pruner.prune(node.schema, default)
    except DecodeError as error:
        yield invalid(path, default, str(error))
        return
    if pruner.unknown and ".properties[metadata]" not in path:
        yield invalid(path, default, "must not have unknown fields")
    yield from Validator(node.schema, is_resource=False)(completed, path=path)
