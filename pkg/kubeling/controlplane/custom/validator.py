"""All that a custom object must satisfy, in three rounds.

1. OpenAPI's keywords, in `values`.
2. Kubernetes' additions to them: no duplicates in a list of type `set` or `map`, and valid embedded resources.
3. The rules in CEL, in `rules`, unless the object is so wrong that they could not trust its types and sizes.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import orjson

from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, FieldError, at, duplicate, invalid, required
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.pruning import EMBEDDED, LIST_TYPE
from kubekit.apiserver.admission import Write
from kubekit.apiserver.registry import metadata
from kubeling.controlplane.custom.rules import Rules, Run
from kubeling.controlplane.custom.values import check_value
from kubeling.controlplane.custom.walk import ABSENT, ROOT, Place, identity, is_same

_BLOCKING = {
    f"FieldValue{each}" for each in ("NotSupported", "Required", "TooLong", "TooMany", "TypeInvalid")
}
_MAX_ERRORS = 200


class Validator:
    """For the objects of one version of a definition."""

    def __init__(self, schema: Object) -> None:
        self._schema = schema
        self._rules = Rules(schema | {EMBEDDED: True})

    @cached_property
    def _has_additions(self) -> bool:
        text = orjson.dumps(self._schema)
        return LIST_TYPE.encode() in text or EMBEDDED.encode() in text

    def check(self, write: Write) -> Errors:
        old = ABSENT if write.old is None else write.old
        whole = Place(self._schema, write.new, old)
        errors = _first(self._check_status(whole) if write.subresource == "status" else check_value(whole))
        if self._has_additions:
            errors += _first(check_embedded(whole))
            # An object that has duplicates already may keep them.
            duplicates = _first(_check_duplicates(whole))
            if duplicates and not any(_check_duplicates(Place(self._schema, old))):
                errors += duplicates
        yield from errors
        if not self._rules.exist():
            return
        if any(error.reason in _BLOCKING for error in errors):
            yield invalid(ROOT, None, "some validation rules were not checked because the object was invalid")
        else:
            yield from self._rules.check(write.new, old, "", Run(write.warnings))

    def _check_status(self, whole: Place) -> Errors:
        for name, place in whole.children():
            if name == "status":
                yield from check_below(place)


def check_below(place: Place) -> Errors:
    """`check_value` for a part that is validated by itself, so that it stands in for the whole."""
    for error in check_value(place):
        if error.path == ROOT:
            yield error._replace(path=place.path)
        else:
            yield error._replace(path=error.path.replace(f"{place.path}[", f"{place.path}.[", 1))


def check_embedded(top: Place) -> Errors:
    """An embedded resource is a whole object within another, as a template is."""
    for place in _changed_places(top):
        if place.schema.get(EMBEDDED) and type(place.value) is dict:
            yield from _check_type_name(place, "apiVersion", _api_version)
            yield from _check_type_name(place, "kind", kind_name)
            own = {"name": "any"} | (place.value.get("metadata") or {})
            for error in metadata.validate_new(own, names.path_segment):  # type: ignore[arg-type]
                yield error._replace(path=at(place.path, error.path))


def kind_name(kind: str) -> str | None:
    complaint = names.dns_1035_label(kind.lower())
    return complaint and f"may have mixed case, but should otherwise match: {complaint}"


def _api_version(text: str) -> str | None:
    return "must be a version, or a group and a version" if text.count("/") > 1 else None


def _check_type_name(place: Place, name: str, form: names.NameCheck) -> Errors:
    path = at(place.path, name)
    value = place.value.get(name)
    if name not in place.value:
        yield required(path)
    elif type(value) is not str or not value:
        yield invalid(path, value, "must be a string that is not empty")
    elif complaint := form(value):
        yield invalid(path, value, complaint)


def _check_duplicates(top: Place) -> Errors:
    for place in _changed_places(top):
        list_type = place.schema.get(LIST_TYPE)
        if list_type not in ("set", "map") or type(place.value) is not list:
            continue
        seen: Counter[bytes] = Counter()
        for index, item in enumerate(place.value):
            if list_type == "map" and type(item) is not dict and item is not None:
                yield invalid(f"{place.path}[{index}]", item, "must be an object in a list of type map")
                break
            key = identity(place.schema, item)
            seen[key] += 1
            if seen[key] == 2:
                yield duplicate(f"{place.path}[{index}]", orjson.loads(key))


def _changed_places(place: Place) -> Iterator[Place]:
    if isinstance(place.value, dict | list) and not is_same(place.value, place.old):
        yield place
        for _, child in place.children():
            yield from _changed_places(child)


def _first(errors: Errors) -> list[FieldError]:
    return list(dict.fromkeys(itertools.islice(errors, _MAX_ERRORS)))
