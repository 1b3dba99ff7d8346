"""Validating a custom object against its OpenAPI schema.

What an update leaves unchanged is not looked at, so that a stricter schema does not freeze older objects.
"""

import math
from collections.abc import Iterator
from typing import Any

import orjson

from kubekit.apimachinery import field_errors, names
from kubekit.apimachinery.costly import stop_if_abandoned
from kubekit.apimachinery.field_errors import (
    Errors,
    at,
    duplicate,
    invalid,
    required,
    unsupported,
    wrong_type,
)
from kubekit.apimachinery.formats import has_format
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.patterns import compile_pattern
from kubekit.apimachinery.pruning import EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, property_of
from kubekit.apiserver.registry.metadata import validate_annotations, validate_labels

# The earlier value of something that is new, or that cannot be told from its neighbours in a list.
ABSENT: Any = object()
ROOT = "<nil>"  # the path by which clients know a fault of the whole object

_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_INTEGER_BITS = {"int32": 32, "int64": 64}


def check_value(schema: Object, value: Any, old: Any = ABSENT, path: str = "") -> Errors:
    if is_same(value, old) or (value is None and schema.get("nullable")):
        return
    actual = _TYPES.get(type(value), "null")
    wanted = ["integer", "string"] if schema.get(INT_OR_STRING) else [schema.get("type", actual)]
    if actual not in wanted and (actual, wanted) != ("integer", ["number"]):
        yield wrong_type(
            path or ROOT, actual, f'{path} in body must be of type {",".join(wanted)}: "{actual}"'
        )
        return
    if "enum" in schema and not any(is_same(value, choice) for choice in schema["enum"]):
        yield unsupported(path or ROOT, value, schema["enum"])
    if check := _BY_TYPE.get(actual):
        yield from check(schema, value, path)
    yield from _check_alternatives(schema, value, old, path)
    for inner in children(schema, value, old, path):
        yield from check_value(*inner)


def is_same(value: Any, other: Any) -> bool:
    return value == other and isinstance(value, bool) == isinstance(other, bool)


def children(schema: Object, value: Any, old: Any, path: str) -> Iterator[tuple[Object, Any, Any, str]]:
    """The schema, value, earlier value and path of each field or item."""
    if type(value) is dict:
        for name, item in value.items():
            if (inner := property_of(schema, name)) is not None:
                yield inner, item, old.get(name, ABSENT) if type(old) is dict else ABSENT, at(path, name)
    elif type(value) is list and "items" in schema:
        keyed = schema.get(LIST_TYPE) == "map" and type(old) is list
        earlier = {_identity(schema, item): item for item in old} if keyed else {}
        for index, item in enumerate(value):
            was = earlier.get(_identity(schema, item), ABSENT) if earlier else ABSENT
            yield schema["items"], item, was, f"{path}[{index}]"


def in_order_of(schema: Object, value: Any, old: Any) -> Any:
    """`old`, with its sets and keyed lists arranged like those of `value`: their order is no change."""
    if type(old) is dict and type(value) is dict:
        return {
            name: in_order_of(property_of(schema, name) or {}, value.get(name), item)
            for name, item in old.items()
        }
    if type(old) is not list or type(value) is not list:
        return old
    if schema.get(LIST_TYPE) in ("set", "map"):
        places = {_identity(schema, item): index for index, item in enumerate(value)}
        old = sorted(old, key=lambda item: places.get(_identity(schema, item), len(value)))
    arranged = [in_order_of(schema.get("items", {}), *pair) for pair in zip(value, old, strict=False)]
    return arranged + old[len(value) :]


def _identity(schema: Object, item: Any) -> bytes:
    if LIST_KEYS in schema and type(item) is dict:
        item = {key: item[key] for key in schema[LIST_KEYS] if key in item}
    return orjson.dumps(item, option=orjson.OPT_SORT_KEYS)


def _check_string(schema: Object, text: str, path: str) -> Errors:
    if len(text) > schema.get("maxLength", math.inf):
        yield field_errors.too_long(path, schema["maxLength"])
    elif len(text) < schema.get("minLength", 0):
        yield invalid(path, text, f"{path} in body should be at least {schema['minLength']} chars long")
    elif "pattern" in schema:
        yield from _check_pattern(schema["pattern"], text, path)
    if "format" in schema and not has_format(text, schema["format"]):
        yield wrong_type(path, text, f'{path} in body must be of type {schema["format"]}: "{text[:256]}"')


def _check_pattern(pattern: str, text: str, path: str) -> Errors:
    try:
        if not compile_pattern(pattern).search(text):
            yield invalid(path, text, f"{path} in body should match '{pattern}'")
    except ValueError as error:
        yield invalid(path, text, f"{path} in body cannot be compared with '{pattern}': {error}")


def _check_number(schema: Object, number: float, path: str) -> Errors:
    for limit, sign, words in ("maximum", 1, "less than"), ("minimum", -1, "greater than"):
        strict = schema.get(f"exclusive{limit.title()}")
        if limit in schema and (sign * number > sign * schema[limit] or (strict and number == schema[limit])):
            bound = f"{words}{'' if strict else ' or equal to'} {schema[limit]}"
            yield invalid(path, number, f"{path} in body should be {bound}")
    if (factor := schema.get("multipleOf")) and abs(math.remainder(number, factor)) > abs(factor) * 1e-9:
        yield invalid(path, number, f"{path} in body should be a multiple of {factor}")
    if schema.get("type") == "integer":
        bits = _INTEGER_BITS.get(schema.get("format", ""), 64)
        if not -(2 ** (bits - 1)) <= number < 2 ** (bits - 1):
            yield invalid(path, number, f"{path} in body must be of type integer with format int{bits}")


def _check_count(schema: Object, count: int, what: str, path: str) -> Errors:
    if count > schema.get(f"max{what}", math.inf):
        yield field_errors.too_many(path or ROOT, count, schema[f"max{what}"])
    if count < (least := schema.get(f"min{what}", 0)):
        yield invalid(path or ROOT, count, f"{path} in body should have at least {least} {what.lower()}")


def _check_array(schema: Object, items: list[Any], path: str) -> Errors:
    yield from _check_count(schema, len(items), "Items", path)
    seen = set()
    for index, item in enumerate(items if schema.get(LIST_TYPE) in ("set", "map") else ()):
        if (identity := _identity(schema, item)) in seen:
            yield duplicate(f"{path}[{index}]", orjson.loads(identity))
        seen.add(identity)


def _check_object(schema: Object, obj: Object, path: str) -> Errors:
    yield from _check_count(schema, len(obj), "Properties", path)
    yield from (required(at(path, name)) for name in schema.get("required", ()) if name not in obj)
    if schema.get(EMBEDDED):
        for name in "apiVersion", "kind":
            if not obj.get(name) or type(obj[name]) is not str:
                yield required(at(path, name), "must not be empty")
        metadata = obj.get("metadata") or {}
        if complaint := names.path_segment(metadata.get("name", "")):
            yield invalid(at(path, "metadata.name"), metadata["name"], complaint)
        yield from validate_labels(metadata.get("labels", {}), at(path, "metadata.labels"))
        yield from validate_annotations(metadata.get("annotations", {}), at(path, "metadata.annotations"))


def _check_alternatives(schema: Object, value: Any, old: Any, path: str) -> Errors:
    def fits(alternative: Object) -> bool:
        return next(check_value(alternative, value, path=path), None) is None

    stop_if_abandoned()  # each of many values may meet many alternatives
    for each in schema.get("allOf", ()):
        yield from check_value(each, value, old, path)
    if "anyOf" in schema and not any(map(fits, schema["anyOf"])):
        yield invalid(ROOT, "", f'"{path}" must validate at least one schema (anyOf)')
    if "oneOf" in schema and (count := sum(map(fits, schema["oneOf"]))) != 1:
        found = f"Found {count} valid alternatives" if count else "Found none valid"
        yield invalid(ROOT, "", f'"{path}" must validate one and only one schema (oneOf). {found}')
    if "not" in schema and fits(schema["not"]):
        yield invalid(ROOT, "", f'"{path}" must not validate the schema (not)')


_BY_TYPE: dict[str, Any] = {
    "string": _check_string,
    "integer": _check_number,
    "number": _check_number,
    "array": _check_array,
    "object": _check_object,
}
