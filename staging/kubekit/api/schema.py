"""The schema table, as the tree that decoding, patching and field ownership walk.

`api-facts.json` holds the names, types and protobuf numbers of the Kubernetes 1.34 API. Custom
resources get a `Schema` from their definition, and from there on take the same path.
"""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import orjson


@dataclass(slots=True, eq=False)
class Schema:
    # "struct", "map", "list", "any", "custom", a scalar ("string", "int32", ...) or a special ("Quantity", ...).
    kind: str
    name: str = ""
    fields: Mapping[str, Field] = field(default_factory=dict)
    # The fields that appear in the wire form even when the client left them out.
    always_present: list[Field] = field(default_factory=list)
    # The fields whose default is a constant.
    defaulted: list[Field] = field(default_factory=list)
    element: Schema | None = None
    # Field ownership: an atomic value has one owner; other lists are a "set" or a "map" by keys.
    atomic: bool = False
    list_type: str = ""
    list_keys: tuple[str, ...] = ()
    # Strategic merge.
    merges: bool = False
    merge_key: str = ""
    replaces: bool = False
    # Of kind "custom", the root of a custom resource: its definition's schema, which decoding follows.
    openapi: dict[str, Any] | None = None

    def child(self, name: str) -> Schema:
        """The schema of a struct's field or a map's value."""
        known = self.fields.get(name)
        return known.schema if known else self.element or ANY


@dataclass(slots=True, eq=False)
class Field:
    name: str
    schema: Schema
    # Whether "", 0, false or an empty collection means the same as leaving the field out.
    drops_zero: bool = False
    required: bool = False
    default: Any = None
    enum: tuple[str, ...] = ()
    # A value of this type needs no further check, and no change. Most values are such.
    plain_type: type | None = None


ANY = Schema("any")
_NEVER_OMITTED = {"struct", "Time", "MicroTime", "Quantity", "IntOrString", "Duration", "RawExtension"}
# The table calls these required, but the API takes them empty.
_MAY_BE_EMPTY = {
    "core.v1.HTTPHeader.value",
    "core.v1.Sysctl.value",
    "core.v1.LimitRangeSpec.limits",
    "batch.v1.PodFailurePolicy.rules",
    "discovery.v1.EndpointSlice.endpoints",
    "rbac.v1.RoleRef.apiGroup",
    "storage.v1.CSINodeSpec.drivers",
}
_schemas: dict[str, Schema] = {}
# Those too whose fields are still being filled in, which no other thread may see.
_begun: dict[str, Schema] = {}
_building = threading.Lock()


@cache
def facts() -> dict[str, Any]:
    table: dict[str, Any] = orjson.loads(Path(__file__).with_name("api-facts.json").read_bytes())
    return table


def schema_of(type_name: str) -> Schema:
    """The schema of a type in the table, such as `core.v1.Pod` or `[]string`."""
    if known := _schemas.get(type_name):
        return known
    with _building:
        schema = _build(type_name)
        _schemas.update(_begun)
    return schema


def _build(type_name: str) -> Schema:
    if known := _begun.get(type_name):
        return known
    definition = facts()["types"].get(type_name)
    if type_name.startswith(("[]", "{}")):
        element = _build(type_name[2:])
        if element.kind == "list":  # no field's row says how an inner list merges, so it is owned whole
            element.atomic = True
        return Schema("list" if type_name[0] == "[" else "map", element=element)
    if definition is None or "special" in definition:
        schema = _begun[type_name] = Schema(definition["special"] if definition else type_name, type_name)
        return schema
    # Registered before its fields are filled in, because some types contain themselves.
    fields: dict[str, Field] = {}
    schema = _begun[type_name] = Schema(
        "struct", type_name, fields, atomic=definition.get("mapType") == "atomic"
    )
    _add_fields(schema, fields, definition)
    return schema


def _add_fields(struct: Schema, fields: dict[str, Field], definition: dict[str, Any]) -> None:
    for row in definition["fields"]:
        if row.get("inline"):
            _add_fields(struct, fields, facts()["types"][row["type"]])
            continue
        schema = _field_schema(row)
        optional = bool(row.get("omitempty"))
        pointer = bool(row.get("ptr"))
        struct_like = schema.kind in _NEVER_OMITTED
        entry = fields[row["name"]] = Field(
            row["name"],
            schema,
            drops_zero=optional and not pointer and not struct_like,
            required=bool(row.get("required")) and f"{struct.name}.{row['name']}" not in _MAY_BE_EMPTY,
            default=row.get("default"),
            enum=tuple(row.get("enum", ())),
            plain_type={"string": str, "bool": bool}.get(schema.kind),
        )
        if not pointer and not row.get("omitzero") and (struct_like or not optional):
            struct.always_present.append(entry)
        if entry.default:
            struct.defaulted.append(entry)


def _field_schema(row: dict[str, Any]) -> Schema:
    schema = _build(row["type"])
    if schema.kind == "list":
        schema.merges = "merge" in row.get("patchStrategy", "")
        schema.merge_key = row.get("patchMergeKey", "")
        implied = "atomic" if not schema.merges else "map" if schema.merge_key else "set"
        schema.list_type = row.get("listType", implied)
        schema.list_keys = tuple(row.get("listMapKeys") or filter(None, [schema.merge_key]))
        schema.atomic = schema.list_type == "atomic"
    elif row.get("patchStrategy") == "replace":
        schema = dataclasses.replace(schema, replaces=True)
    elif "mapType" in row:
        schema = dataclasses.replace(schema, atomic=row["mapType"] == "atomic")
    return schema
