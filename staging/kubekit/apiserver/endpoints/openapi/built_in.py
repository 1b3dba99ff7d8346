"""The types of the schema table, as OpenAPI schemas.

A document defines each type once, by name, and everything else refers to it. `Definitions` collects them: asking it
for the schema of a type also defines that type, and all the types that it is made of.
"""

from collections.abc import Iterator

from kubekit.api.schema import facts
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.endpoints.openapi import prose

GVK = "x-kubernetes-group-version-kind"
SCALARS: dict[str, Object] = {
    "string": {"type": "string"},
    "bytes": {"type": "string", "format": "byte"},
    "bool": {"type": "boolean"},
    "int32": {"type": "integer", "format": "int32"},
    "int64": {"type": "integer", "format": "int64"},
    "double": {"type": "number", "format": "double"},
}
# The types whose JSON form is not an object with their fields. Those that are missing here can be anything.
_SPECIAL_IN_V2: dict[str, Object] = {
    "IntOrString": {"type": "string", "format": "int-or-string"},
    "Quantity": {"type": "string"},
    "Time": {"type": "string", "format": "date-time"},
    "MicroTime": {"type": "string", "format": "date-time"},
    "Duration": {"type": "string"},
    "RawExtension": {"type": "object"},
    "FieldsV1": {"type": "object"},
}
# Only version 3 can say "one or the other".
_SPECIAL_IN_V3: dict[str, Object] = _SPECIAL_IN_V2 | {
    "IntOrString": {"format": "int-or-string", "oneOf": [{"type": "integer"}, {"type": "string"}]},
    "Quantity": {"oneOf": [{"type": "string"}, {"type": "number"}]},
}
# By the schema table's word for it.
_EXTENSIONS = {
    "patchStrategy": "x-kubernetes-patch-strategy",
    "patchMergeKey": "x-kubernetes-patch-merge-key",
    "listType": "x-kubernetes-list-type",
    "listMapKeys": "x-kubernetes-list-map-keys",
    "mapType": "x-kubernetes-map-type",
}


class Definitions:
    def __init__(self, version: int) -> None:
        self.version = version
        self.by_name: dict[str, Object] = {}

    def reference(self, name: str) -> Object:
        place = "definitions" if self.version == 2 else "components/schemas"
        return {"$ref": f"#/{place}/{name}"}

    def schema_of(self, type_name: str) -> Object:
        """`type_name` is as in the schema table, such as `core.v1.Pod` or `[]string`."""
        if type_name.startswith("[]"):
            return {"type": "array", "items": self.schema_of(type_name[2:])}
        if type_name.startswith("{}"):
            return {"type": "object", "additionalProperties": self.schema_of(type_name[2:])}
        if type_name not in facts()["types"]:
            return dict(SCALARS.get(type_name, {}))
        package, _, short_name = type_name.rpartition(".")
        name = f"{facts()['packages'][package]}.{short_name}"
        if name not in self.by_name:
            self.by_name[name] = {}  # some types contain themselves
            self.by_name[name] = self._define(type_name)
        return self.reference(name)

    def field(self, type_name: str, description: str) -> Object:
        schema = self.schema_of(type_name)
        if self.version == 3 and "$ref" in schema:  # there, whatever stands beside a reference is ignored
            schema = {"allOf": [schema]}
        return {"description": description} | schema

    def _define(self, type_name: str) -> Object:
        definition = facts()["types"][type_name]
        schema: Object = {"description": prose.of_type(type_name)}
        if "special" in definition:
            special = _SPECIAL_IN_V2 if self.version == 2 else _SPECIAL_IN_V3
            return schema | special.get(definition["special"], {})
        schema["type"] = "object"
        for owner, row in rows_of(type_name):
            schema.setdefault("properties", {})[row["name"]] = self._property(owner, row)
            if row.get("required"):
                schema.setdefault("required", []).append(row["name"])
        if "mapType" in definition:
            schema["x-kubernetes-map-type"] = definition["mapType"]
        if "gvk" in definition:
            schema[GVK] = [group_version_kind(*definition["gvk"])]
        return schema

    def _property(self, owner: str, row: Object) -> Object:
        schema = self.field(row["type"], prose.of_field(owner, row["name"]))
        schema |= {extension: row[word] for word, extension in _EXTENSIONS.items() if word in row}
        if "enum" in row:
            # In a list or a map, it is the elements that have a choice of values.
            chosen = schema.get("items") or schema.get("additionalProperties") or schema
            chosen["enum"] = row["enum"]
        if "default" in row and self.version == 3:
            schema["default"] = row["default"]
        return schema


def group_version_kind(group: str, version: str, kind: str) -> Object:
    return {"group": group, "kind": kind, "version": version}


def rows_of(type_name: str) -> Iterator[tuple[str, Object]]:
    """A type's fields as JSON shows them, each with the type that declares it, which may be an inlined one."""
    for row in facts()["types"][type_name]["fields"]:
        if row.get("inline"):
            yield from rows_of(row["type"])
        else:
            yield type_name, row
