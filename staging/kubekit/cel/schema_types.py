"""The type of `self` in a rule. The library knows objects only as protobuf messages, so a schema becomes some."""

import itertools
from importlib import import_module
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool

from kubekit.apimachinery.objects import Object
from kubekit.cel.environment import cel, for_checking
from kubekit.cel.schema_values import spellings, visible_properties

_TIMESTAMP = ".google.protobuf.Timestamp"
_BY_FORMAT = {
    "byte": "BYTES",
    "date": _TIMESTAMP,
    "date-time": _TIMESTAMP,
    "duration": ".google.protobuf.Duration",
}
_BY_TYPE = {"string": "STRING", "integer": "INT64", "number": "DOUBLE", "boolean": "BOOL"}
_DYNAMIC = ".google.protobuf.Value"


def typed_environment(schema: Object, optional_old: bool) -> Any:
    """For checking the rules of one node of a schema."""
    file = descriptor_pb2.FileDescriptorProto(name="schema.proto", package="schema")
    pool = descriptor_pool.DescriptorPool()
    for known in "any", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers":
        module = import_module(f"google.protobuf.{known}_pb2")
        file.dependency.append(pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb).name)
    own = _variable_type(_Messages(file), schema)
    pool.Add(file)
    return for_checking({"self": own, "oldSelf": cel.Type.DYN if optional_old else own}, pool)


def _variable_type(messages: "_Messages", schema: Object) -> Any:
    if schema.get("type") == "array":
        return cel.Type.List(_variable_type(messages, schema.get("items", {})))
    if type(values := schema.get("additionalProperties")) is dict:
        return cel.Type.Map(cel.Type.STRING, _variable_type(messages, values))
    name = messages.type_name(schema)
    if name.startswith(".schema"):
        return cel.Type(name[1:])
    return getattr(cel.Type, {_DYNAMIC: "DYN", "INT64": "INT"}.get(name, name.rpartition(".")[2].upper()))


class _Messages:
    def __init__(self, file: Any) -> None:
        self._file = file
        self._numbers = itertools.count()

    def add(self, schema: Object) -> str:
        message = self._file.message_type.add(name=f"Object{next(self._numbers)}")
        for name, inner in visible_properties(schema).items():
            for spelling in spellings(name):
                self._add_field(message, spelling, inner)
        return f".schema.{message.name}"

    def _add_field(self, message: Any, name: str, schema: Object) -> None:
        number = len(message.field) + 1
        field = message.field.add(name=name, number=number, json_name=f"#{number}", label="LABEL_OPTIONAL")
        # Protobuf dictates the name of a map's entry type. Should two clash, the second map goes unchecked.
        entry_name = "".join(word[:1].upper() + word[1:] for word in name.split("_")) + "Entry"
        is_free = all(nested.name != entry_name for nested in message.nested_type)
        if schema.get("type") == "array":
            field.label = field.LABEL_REPEATED
            schema = schema.get("items", {})
        elif is_free and type(values := schema.get("additionalProperties")) is dict:
            entry = message.nested_type.add(name=entry_name, options={"map_entry": True})
            self._add_field(entry, "key", {"type": "string"})
            self._add_field(entry, "value", {} if _is_collection(values) else values)
            field.label = field.LABEL_REPEATED
            field.type = field.TYPE_MESSAGE
            field.type_name = f".schema.{message.name}.{entry.name}"
            return
        type_name = self.type_name(schema)
        if type_name.startswith("."):
            field.type = field.TYPE_MESSAGE
            field.type_name = type_name
        else:
            field.type = getattr(field, f"TYPE_{type_name}")

    def type_name(self, schema: Object) -> str:
        if _is_collection(schema) or schema.get("nullable"):
            return _DYNAMIC
        if schema.get("type") == "object":
            return self.add(schema)
        by_format = schema.get("type") == "string" and _BY_FORMAT.get(schema.get("format", ""))
        return by_format or _BY_TYPE.get(schema.get("type", ""), _DYNAMIC)


def _is_collection(schema: Object) -> bool:
    return schema.get("type") == "array" or "additionalProperties" in schema
