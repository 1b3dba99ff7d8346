"""Validating a custom object by OpenAPI's keywords: `type`, `required`, `pattern`, `oneOf` and the rest."""

import itertools
import math
from typing import Any

from kubekit.apimachinery import field_errors
from kubekit.apimachinery.costly import checkpoint
from kubekit.apimachinery.field_errors import Errors, at, invalid, required, unsupported, wrong_type
from kubekit.apimachinery.formats import has_format, is_known_format
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.patterns import compile_pattern
from kubekit.apimachinery.pruning import INT_OR_STRING
from kubeling.controlplane.custom.walk import ABSENT, ROOT, Place, is_same

_ALTERNATIVES = frozenset({"allOf", "anyOf", "oneOf", "not"})
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def check_value(place: Place) -> Errors:
    """A fault of an `anyOf` or its like has the path ROOT, wherever it lies."""
    return _check_all(place) if place.old is ABSENT else _check_changed(place)


def _check_changed(place: Place) -> Errors:
    if not is_same(place.value, place.old):
        errors = _check_all(place)
        first = next(errors, None)
        if first and not place.is_unchanged():
            yield from itertools.chain([first], errors)


def _check_all(place: Place) -> Errors:
    schema, value, _, path = place
    checkpoint()  # each of many values may meet many alternatives
    yield from _check_type(schema, value, path)
    if "enum" in schema and (value is None or not any(_is_choice(value, each) for each in schema["enum"])):
        yield unsupported(path or ROOT, value, schema["enum"])
    if value is None:
        return
    if not _ALTERNATIVES.isdisjoint(schema):
        yield from _check_alternatives(place)
    if check := _BY_TYPE.get(type(value)):
        yield from check(schema, value, path)
    if isinstance(value, dict | list):
        for _, child in place.children(with_brackets=False):
            yield from check_value(child)


def _is_choice(value: Any, choice: Any) -> bool:
    checkpoint()
    # Upstream converts the value to the choice's type first.
    return is_same(int(value) if (type(value), type(choice)) == (float, int) else value, choice)


def _check_type(schema: Object, value: Any, path: str) -> Errors:
    wanted = ["integer", "string"] if schema.get(INT_OR_STRING) else [schema.get("type", "")]
    if wanted == [""] or (value is None and schema.get("nullable")):
        return
    actual = _TYPES.get(type(value), "null")
    if actual == "integer" and value >= 2**63:
        actual = "number"
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        actual = "integer"
    if actual in wanted or (actual, wanted) == ("integer", ["number"]):
        return
    # Upstream leaves the type to the format, which looks at strings only.
    is_numeric = "integer" in wanted or "number" in wanted
    if actual in ("string", "array") and not is_numeric and is_known_format(schema.get("format", "")):
        return
    yield wrong_type(path or ROOT, actual, f'{path} in body must be of type {",".join(wanted)}: "{actual}"')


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
    for keyword, sign, words in ("maximum", 1, "less than"), ("minimum", -1, "greater than"):
        if keyword not in schema:
            continue
        limit = _as_seen_by(number, schema[keyword])
        is_strict = schema.get(f"exclusive{keyword.title()}")
        if sign * number > sign * limit or (is_strict and number == limit):
            bound = f"{words}{'' if is_strict else ' or equal to'} {limit}"
            yield invalid(path, number, f"{path} in body should be {bound}")
    if "multipleOf" in schema:
        factor = _as_seen_by(number, schema["multipleOf"])
        if factor <= 0:
            yield invalid(path, number, f"factor MultipleOf declared for {path} must be positive: {factor}")
        elif not _is_multiple(number, factor):
            yield invalid(path, number, f"{path} in body should be a multiple of {factor}")


def _as_seen_by(number: float, limit: float) -> float:
    """For a whole number, upstream cuts off the limit's fraction."""
    return int(limit) if type(number) is int else limit


def _is_multiple(number: float, factor: float) -> bool:
    if type(number) is int:
        return number % factor == 0
    times = number / factor
    return abs(times) < 2**53 and math.isclose(times, round(times), rel_tol=1e-9)


def _check_count(schema: Object, count: int, what: str, path: str) -> Errors:
    if count > schema.get(f"max{what}", math.inf):
        yield field_errors.too_many(path or ROOT, count, schema[f"max{what}"])
    if count < (least := schema.get(f"min{what}", 0)):
        yield invalid(path or ROOT, count, f"{path} in body should have at least {least} {what.lower()}")


def _check_array(schema: Object, items: list[Any], path: str) -> Errors:
    return _check_count(schema, len(items), "Items", path)


def _check_object(schema: Object, obj: Object, path: str) -> Errors:
    yield from _check_count(schema, len(obj), "Properties", path)
    yield from (required(at(path, name)) for name in schema.get("required", ()) if name not in obj)
    if schema.get("additionalProperties") is False:
        for name in obj:
            yield invalid(path or ROOT, name, f"{at(path, name)} in body is a forbidden property")


def _check_alternatives(place: Place) -> Errors:
    schema = place.schema
    subject = f'"{place.path}"'
    if "anyOf" in schema and not any(_fits(place, each) for each in schema["anyOf"]):
        yield invalid(ROOT, "", f"{subject} must validate at least one schema (anyOf)")
        yield from _faults_of_closest(place, schema["anyOf"])
    if "oneOf" in schema and (count := sum(_fits(place, each) for each in schema["oneOf"])) != 1:
        found = f"Found {count} valid alternatives" if count else "Found none valid"
        yield invalid(ROOT, "", f"{subject} must validate one and only one schema (oneOf). {found}")
        yield from _faults_of_closest(place, schema["oneOf"]) if count == 0 else ()
    if failed := [each for each in schema.get("allOf", ()) if not _fits(place, each)]:
        for each in failed:
            yield from _check_all(place._replace(schema=each))
        yield invalid(ROOT, "", f"{subject} must validate all the schemas (allOf)")
    if "not" in schema and _fits(place, schema["not"]):
        yield invalid(ROOT, "", f"{subject} must not validate the schema (not)")


def _fits(place: Place, alternative: Object) -> bool:
    return next(_check_all(place._replace(schema=alternative)), None) is None


def _faults_of_closest(place: Place, alternatives: list[Object]) -> Errors:
    """The one that says most about this value is likely the one that its author meant."""
    places = [place._replace(schema=each) for each in alternatives]
    return _check_all(max(places, key=_values_described))


def _values_described(place: Place) -> int:
    checkpoint()
    return 1 + sum(_values_described(child) for _, child in place.children())


_BY_TYPE: dict[type, Any] = {
    str: _check_string,
    int: _check_number,
    float: _check_number,
    list: _check_array,
    dict: _check_object,
}
