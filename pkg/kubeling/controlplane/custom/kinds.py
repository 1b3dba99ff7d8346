"""The `Kind` of each version of a definition: its schema, rules, subresources and columns."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import orjson

from kubekit.api.resource import Resource
from kubekit.api.schema import ANY, Field, Schema, schema_of
from kubekit.apimachinery.field_errors import Errors, invalid
from kubekit.apimachinery.json_path import parse_path
from kubekit.apimachinery.objects import Object, dig, is_terminating
from kubekit.apimachinery.pruning import EMBEDDED, LIST_KEYS, LIST_TYPE, MAP_TYPE
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.discovery import version_rank
from kubekit.apiserver.endpoints.tables import NAME, age_of
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.registry.strategy import (
    Column,
    Conversion,
    Part,
    ScaleFields,
    Strategy,
    take_status,
    text_at,
)
from kubekit.apiserver.storage.mirror import collection_name
from kubeling.controlplane.custom.conversion import Converter
from kubeling.controlplane.custom.definitions import storage_version
from kubeling.controlplane.custom.validator import Validator
from kubeling.controlplane.custom.walk import is_same
from kubeling.controlplane.webhook_clients import WebhookClients

_VERBS = ("delete", "deletecollection", "get", "list", "patch", "create", "update", "watch")
_SUBRESOURCE_VERBS = ("get", "patch", "update")
# In a schema's JSON: more than eight of them.
_MANY_LIST_KEYS = re.compile(rf'"{LIST_KEYS}":\[(?:"(?:[^"\\]|\\.)*",){{8}}')
_STANDARD_FINALIZERS = ("kubernetes", "orphan", "foregroundDeletion")
_AGE = {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}


def kinds_of(definition: Object, webhook_clients: WebhookClients) -> dict[str, Kind]:
    """By version, whether it is served or not."""
    spec = definition["spec"]
    schemas = {
        f"{spec['group']}/{v['name']}": _root(v["schema"]["openAPIV3Schema"]) for v in spec["versions"]
    }
    converter = Converter(webhook_clients, schemas, spec["conversion"].get("webhook"))
    return {version["name"]: _kind(definition, version, converter) for version in spec["versions"]}


def _kind(definition: Object, version: Object, converter: Converter) -> Kind:
    spec = definition["spec"]
    names = definition["status"]["acceptedNames"]
    namespaced = spec["scope"] == "Namespaced"
    resource = Resource[Object](
        spec["group"], version["name"], spec["names"]["kind"], spec["names"]["plural"], namespaced
    )
    declared = version.get("subresources", {})
    rows = {
        "status": {"kind": resource.kind, "verbs": _SUBRESOURCE_VERBS},
        "scale": {"group": "autoscaling", "version": "v1", "kind": "Scale", "verbs": _SUBRESOURCE_VERBS},
    }
    scale = _scale_fields(declared["scale"]) if "scale" in declared else None
    validate = partial(_validate, Validator(version["schema"]["openAPIV3Schema"]), declared.get("scale", {}))
    uncounted = ("metadata", "status") if "status" in declared else ("metadata",)
    strategy = Strategy(
        prepare=_refuse_creation if is_terminating(definition) else None,
        validate_write=validate,
        generation_of=lambda obj: {key: value for key, value in obj.items() if key not in uncounted},
        is_costly=_has_many_list_keys(version["schema"]["openAPIV3Schema"]),
        update_needs_version=True,
        deprecation=_deprecation(spec, version, resource),
        selectable=dict(map(_selectable, version.get("selectableFields", ()))),
        selects_by_namespace=namespaced,
        columns=[NAME, *_columns(version)],
        parts={"status": Part(_take_status)} if "status" in declared else {},
        scale=scale,
        conversion=_conversion(definition, resource, converter),
    )
    return Kind(
        resource,
        converter.schemas[resource.api_version],
        strategy,
        _VERBS,
        names.get("singular", ""),
        names.get("shortNames", ()),
        names.get("categories", ()),
        {name: row for name, row in rows.items() if name in declared},
        list_kind=names.get("listKind", ""),
    )


def _has_many_list_keys(openapi: Object) -> bool:
    """Each item of such a list is then far more work than its size says, and that work has no checkpoint."""
    return _MANY_LIST_KEYS.search(orjson.dumps(openapi).decode()) is not None


def _root(openapi: Object) -> Schema:
    schema = _structure(openapi | {"type": "object", EMBEDDED: True})
    return Schema("custom", fields=schema.fields, openapi=openapi)


def _structure(openapi: Object) -> Schema:
    """What field ownership needs to know."""
    if openapi.get("type") == "array":
        list_type = openapi.get(LIST_TYPE, "atomic")
        keys = tuple(openapi.get(LIST_KEYS, ()))
        return Schema(
            "list",
            element=_structure(openapi["items"]),
            atomic=list_type == "atomic",
            list_type=list_type,
            list_keys=keys,
        )
    if openapi.get("type") != "object":
        return ANY
    schema = Schema("map", fields=_Fields(openapi), atomic=openapi.get(MAP_TYPE) == "atomic")
    if type(values := openapi.get("additionalProperties")) is dict:
        schema.element = _structure(values)
    return schema


class _Fields(Mapping[str, Field]):
    """Each is made when it is first asked for. A definition may have tens of thousands, of which objects use few."""

    def __init__(self, openapi: Object) -> None:
        self._properties: Object = openapi.get("properties", {})
        self._made: dict[str, Field] = {}
        if openapi.get(EMBEDDED):
            self._made["metadata"] = Field("metadata", schema_of("meta.v1.ObjectMeta"))

    def __getitem__(self, name: str) -> Field:
        if name not in self._made:
            inner = self._properties[name]
            self._made[name] = Field(name, _structure(inner), default=inner.get("default"))
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._properties | self._made)

    def __len__(self) -> int:
        return len(self._properties | self._made)


def _conversion(definition: Object, resource: Resource[Object], converter: Converter) -> Conversion:
    stored = f"{resource.group}/{storage_version(definition)['name']}"
    defined_at = int(definition["metadata"]["resourceVersion"])
    return Conversion(
        collection_name(resource.group, resource.plural),
        to_storage=partial(converter.to_storage, stored),
        from_storage=partial(converter.from_storage, resource.api_version),
        selects_late=True,
        can_skip=lambda entry: entry.version > defined_at and entry.api_version == resource.api_version,
        is_outdated=lambda entry: entry.api_version != stored,
    )


def _validate(validator: Validator, scale: Object, write: Write) -> Errors:
    yield from validator.check(write)
    for key, json_path in scale.items():
        steps = json_path.split(".")[1:]
        value = dig(write.new, *steps)
        if value is None or not steps or is_same(value, dig(write.old, *steps)):
            continue
        if key == "labelSelectorPath":
            yield from [] if type(value) is str else [invalid(json_path, value, "should be a string")]
        elif type(value) is not int or not 0 <= value < 2**31:
            yield invalid(json_path, value, "should be a non-negative integer of 32 bits")
    if not write.subresource:
        write.warnings += _finalizer_warnings(write)


def _finalizer_warnings(write: Write) -> Iterator[str]:
    """A built-in kind refuses such names."""
    earlier = write.old["metadata"].get("finalizers", ()) if write.old else ()
    added = set(write.new["metadata"].get("finalizers", ())).difference(earlier, _STANDARD_FINALIZERS)
    for name in sorted(added):
        if "/" not in name:
            wish = "a domain-qualified finalizer name" + (" including a path (/)" if "." in name else "")
            reason = "to avoid accidental conflicts with other finalizer writers"
            yield f'metadata.finalizers: "{name}": prefer {wish} {reason}'


def _refuse_creation(write: Write) -> None:
    if write.operation == "CREATE":
        raise write.refusal("create not allowed while custom resource definition is terminating")


def _take_status(new: Object, old: Object) -> Object:
    """Unlike a built-in kind's, it ignores labels and annotations too."""
    metadata = {key: value for key, value in old["metadata"].items() if key != "managedFields"}
    if "managedFields" in new["metadata"]:
        metadata["managedFields"] = new["metadata"]["managedFields"]
    taken: Object = take_status(new, old)
    return taken | {"metadata": metadata}


def _scale_fields(scale: Object) -> ScaleFields:
    wanted, actual = (tuple(scale[key].split(".")[1:]) for key in ("specReplicasPath", "statusReplicasPath"))
    return ScaleFields(text_at(scale.get("labelSelectorPath", "").removeprefix(".")), wanted, actual)


def _selectable(field: Object) -> tuple[str, Callable[[Any], str]]:
    path = field["jsonPath"].removeprefix(".")
    return path, text_at(path)


def _deprecation(spec: Object, version: Object, resource: Resource[Object]) -> str:
    if not version.get("deprecated"):
        return ""
    advice = next(
        (f"; use {resource.group}/{name} {resource.kind}" for name in _successors(spec, version)), ""
    )
    return str(
        version.get("deprecationWarning", f"{resource.api_version} {resource.kind} is deprecated{advice}")
    )


def _successors(spec: Object, version: Object) -> Iterator[str]:
    current = (each["name"] for each in spec["versions"] if each["served"] and not each.get("deprecated"))
    return (
        name
        for name in sorted(current, key=version_rank)
        if version_rank(name) < version_rank(version["name"])
    )


def _columns(version: Object) -> Iterator[Column]:
    """Up to the first whose path cannot be read."""
    with contextlib.suppress(ValueError):
        for column in version.get("additionalPrinterColumns", [_AGE]):
            yield _column(column)


def _column(column: Object) -> Column:
    find = parse_path(column["jsonPath"])
    return Column(
        column["name"],
        lambda obj: _cell(column["type"], next(iter(find(obj)), None)),
        column["type"],
        column.get("priority", 0) > 0,
        column.get("format", ""),
        column.get("description", ""),
    )


def _cell(declared: str, value: Any) -> object:
    match declared, value:
        case ("string", str() | None) | ("boolean", bool()):
            return value
        case "string", _:
            return orjson.dumps(value).decode()
        case "integer" | "number", int() | float() if not isinstance(value, bool):
            return int(value) if declared == "integer" else value
        case "date", str():
            try:
                return age_of(value)
            except ValueError:
                return "<invalid>"
    return None
