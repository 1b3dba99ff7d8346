"""What makes a schema structural: every field has one type, stated outside of allOf, anyOf, oneOf and not.

Pruning, defaults and field ownership all walk that structure. What those four keywords lay over it may only
narrow the values that are allowed.
"""

from collections.abc import Iterator

from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required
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
)

_ONLY_IN_STRUCTURE = (
    *("type", "additionalProperties", "default", "title", "description", "nullable"),
    *(PRESERVE, EMBEDDED, INT_OR_STRING, LIST_TYPE, LIST_KEYS, MAP_TYPE, RULES),
)
# The one place where an overlay may state types: it spells out what INT_OR_STRING means.
_EITHER = [{"type": "integer"}, {"type": "string"}]
_FREE_IN_METADATA = {"type", "default", "properties", "example", "externalDocs"}


def check_structure(root: Object, path: str) -> Errors:
    if root.get("type", "object") != "object":
        yield invalid(f"{path}.type", root["type"], "must be object at the root")
    if "additionalProperties" in root:
        yield forbidden(f"{path}.additionalProperties", "must not be used at the root")
    if not root.get(EMBEDDED):
        yield from _check_resource(root, path)
    metadata = root.get("properties", {}).get("metadata", {})
    if metadata.keys() - _FREE_IN_METADATA or metadata.get("properties", {}).keys() - {
        "name",
        "generateName",
    }:
        detail = "must not specify anything other than name and generateName"
        yield forbidden(f"{path}.properties[metadata]", detail)
    yield from _check_node(root, path)
    for overlay, own in overlays(root, path):
        yield from _check_declared(overlay, own, root, path)


def parts(schema: Object, path: str) -> Iterator[tuple[Object, str]]:
    """The schemas of its fields, items or values, with their paths."""
    for name, inner in schema.get("properties", {}).items():
        yield inner, f"{path}.properties[{name}]"
    for key in "items", "additionalProperties":
        if type(schema.get(key)) is dict:
            yield schema[key], f"{path}.{key}"


def overlays(schema: Object, path: str) -> Iterator[tuple[Object, str]]:
    for key in "allOf", "anyOf", "oneOf":
        for index, overlay in enumerate(schema.get(key, ())):
            yield overlay, f"{path}.{key}[{index}]"
    if "not" in schema:
        yield schema["not"], f"{path}.not"


def _check_node(schema: Object, path: str) -> Errors:
    kind = schema.get("type")
    if schema.get(EMBEDDED):
        yield from _check_embedded(schema, path)
    elif kind is None and not (schema.get(INT_OR_STRING) or schema.get(PRESERVE)):
        yield required(f"{path}.type", "must not be empty for specified fields and items")
    if kind == "array" and "items" not in schema:
        yield required(f"{path}.items", "must be specified")
    for key in PRESERVE, EMBEDDED:
        if schema.get(INT_OR_STRING) and schema.get(key):
            yield invalid(f"{path}.{key}", True, f"must be false if {INT_OR_STRING} is true")
    yield from _check_values(_without_either(schema), path)
    for inner, own in parts(schema, path):
        yield from _check_node(inner, own)


def _without_either(schema: Object) -> Object:
    if schema.get("anyOf") == _EITHER:
        schema = schema | {"anyOf": []}
    first, *others = schema.get("allOf") or [{}]
    if first.get("anyOf") == _EITHER:
        schema = schema | {"allOf": [first | {"anyOf": []}, *others]}
    return schema


def _check_resource(schema: Object, path: str) -> Errors:
    for name, wanted in ("apiVersion", "string"), ("kind", "string"), ("metadata", "object"):
        actual = schema.get("properties", {}).get(name, {"type": wanted}).get("type", "")
        if actual != wanted:
            yield invalid(f"{path}.properties[{name}].type", actual, f"must be {wanted}")


def _check_embedded(schema: Object, path: str) -> Errors:
    yield from _check_resource(schema, path)
    if "type" not in schema:
        yield required(f"{path}.type", f"must be object if {EMBEDDED} is true")
    elif schema["type"] != "object":
        yield invalid(f"{path}.type", schema["type"], f"must be object if {EMBEDDED} is true")
    if "additionalProperties" in schema:
        yield forbidden(f"{path}.additionalProperties", f"must not be used if {EMBEDDED} is set")
    if "properties" not in schema and not schema.get(PRESERVE):
        yield required(f"{path}.properties", f"must not be empty if {EMBEDDED} is true without {PRESERVE}")


def _check_values(schema: Object, path: str) -> Errors:
    """For a node of the structure, and for an overlay."""
    try:
        if "pattern" in schema:
            compile_pattern(schema["pattern"])
    except ValueError as error:
        detail = f"must be a valid regular expression, but isn't: {error}"
        yield invalid(f"{path}.pattern", schema["pattern"], detail)
    for overlay, own in overlays(schema, path):
        yield from _check_overlay(overlay, own)


def _check_overlay(schema: Object, path: str) -> Errors:
    for key in _ONLY_IN_STRUCTURE:
        if key in schema and not (key == "additionalProperties" and schema[key] is False):
            yield forbidden(f"{path}.{key}", "must be empty to be structural")
    if "metadata" in schema.get("properties", {}):
        yield forbidden(f"{path}.properties[metadata]", "must not be specified in a nested context")
    yield from _check_values(schema, path)
    for inner, own in parts(schema | {"additionalProperties": None}, path):
        yield from _check_overlay(inner, own)


def _check_declared(overlay: Object, overlay_path: str, structure: Object | None, path: str) -> Errors:
    """What an overlay at the root speaks of must be in the structure. Upstream does not look at deeper ones."""
    if structure is None:
        yield required(path, f"because it is defined in {overlay_path}")
        return
    for inner, own in overlays(overlay, overlay_path):
        yield from _check_declared(inner, own, structure, path)
    if "items" in overlay:
        yield from _check_declared(
            overlay["items"], f"{overlay_path}.items", structure.get("items"), f"{path}.items"
        )
    for name, inner in overlay.get("properties", {}).items():
        step = f".properties[{name}]"
        declared = structure.get("properties", {}).get(name)
        yield from _check_declared(inner, overlay_path + step, declared, path + step)
