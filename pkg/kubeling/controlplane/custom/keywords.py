"""Which of OpenAPI's keywords one node of a definition's schema may have, and in which combinations."""

from kubekit.apimachinery.field_errors import Errors, FieldError, forbidden, invalid, required, unsupported
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.pruning import LIST_KEYS, LIST_TYPE, MAP_TYPE, PRESERVE

UNSUPPORTED = ("$ref", "id", "definitions", "dependencies", "patternProperties", "additionalItems")
_TYPES = ("array", "boolean", "integer", "number", "object", "string")


def check_keywords(schema: Object, path: str) -> Errors:
    if schema.get("type", "object") not in _TYPES:
        yield unsupported(f"{path}.type", schema["type"], _TYPES)
    if schema.get("type") == "null":
        yield forbidden(f"{path}.type", "null is not a type here; write `nullable: true`")
    for key in UNSUPPORTED:
        if key in schema:
            yield forbidden(f"{path}.{key}", f"{key} is not supported")
    if schema.get("uniqueItems"):
        yield forbidden(f"{path}.uniqueItems", f"cannot be true, as it is slow to check: use {LIST_TYPE}")
    if type(schema.get("items")) is list:
        yield forbidden(f"{path}.items", "items must be a schema object and not an array")
    if "properties" in schema and schema.get("additionalProperties", True) is not True:
        yield forbidden(
            f"{path}.additionalProperties", "additionalProperties and properties are mutual exclusive"
        )
    if schema.get(PRESERVE) is False:
        yield invalid(f"{path}.{PRESERVE}", False, "must be true or undefined")
    yield from _check_topology(schema, path)


def _must_be(schema: Object, path: str, key: str, wanted: str, reason: str) -> FieldError:
    detail = f"must be {wanted} if {reason}"
    return (
        invalid(f"{path}.{key}", schema[key], detail) if key in schema else required(f"{path}.{key}", detail)
    )


def _check_topology(schema: Object, path: str) -> Errors:
    """How server-side apply is to merge a list or a map."""
    for key, kind, choices in (
        (LIST_TYPE, "array", ("atomic", "set", "map")),
        (MAP_TYPE, "object", ("atomic", "granular")),
    ):
        if key in schema and schema[key] not in choices:
            yield unsupported(f"{path}.{key}", schema[key], choices)
        if key in schema and schema.get("type") != kind:
            yield _must_be(schema, path, "type", kind, f"{key} is specified")
    list_type = schema.get(LIST_TYPE)
    items = schema["items"] if type(schema.get("items")) is dict else {}
    if LIST_KEYS in schema and list_type != "map":
        yield _must_be(schema, path, LIST_TYPE, "map", f"{LIST_KEYS} is non-empty")
    if list_type in ("set", "map") and items.get("nullable"):
        yield forbidden(f"{path}.items.nullable", f"cannot be nullable when {LIST_TYPE} is {list_type}")
    if list_type == "set" and schema.get("type") == "array":
        yield from _check_set_items(items, f"{path}.items")
    if list_type == "map":
        yield from _check_keyed_list(schema, path)


def _check_set_items(items: Object, path: str) -> Errors:
    detail = f"must be atomic, since its list has {LIST_TYPE}=set"
    if items.get("type") == "array" and items.get(LIST_TYPE, "atomic") != "atomic":
        yield invalid(f"{path}.{LIST_TYPE}", items[LIST_TYPE], detail)
    if items.get("type") == "object" and items.get(MAP_TYPE) != "atomic":
        yield invalid(f"{path}.{MAP_TYPE}", items.get(MAP_TYPE), detail)


def _check_keyed_list(schema: Object, path: str) -> Errors:
    keys = schema.get(LIST_KEYS, [])
    items = schema.get("items")
    if not keys:
        yield required(f"{path}.{LIST_KEYS}", f"must not be empty if {LIST_TYPE} is map")
    if items is None:
        yield required(f"{path}.items", f"must have a schema if {LIST_TYPE} is map")
        return
    if type(items) is not dict:
        yield invalid(f"{path}.items", items, f"must only have a single schema if {LIST_TYPE} is map")
        return
    properties = items.get("properties", {})
    if items.get("type") != "object":
        yield invalid(f"{path}.items.type", items.get("type", ""), f"must be object if {LIST_TYPE} is map")
    elif not set(keys) <= properties.keys():
        yield invalid(f"{path}.{LIST_KEYS}", keys, "entries must all be names of item properties")
    elif len(set(keys)) < len(keys):
        yield invalid(f"{path}.{LIST_KEYS}", keys, "must not contain duplicate entries")
    always_there = set(items.get("required", ()))
    for name in keys:
        if name in properties:
            yield from _check_key(properties[name], name in always_there, f"{path}.items.properties[{name}]")


def _check_key(key: Object, is_required: bool, path: str) -> Errors:
    if key.get("type") in ("array", "object"):
        yield invalid(f"{path}.type", key["type"], "must be a scalar type, since it is a key of the list")
    if "default" not in key and not is_required:
        yield required(f"{path}.default", "a key of the list must have a default or be a required property")
    if key.get("nullable"):
        yield forbidden(f"{path}.nullable", "a key of the list cannot be nullable")
