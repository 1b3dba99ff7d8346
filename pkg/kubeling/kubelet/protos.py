"""Protobuf message classes from a short table, for the small gRPC APIs that have no Python package."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_FIELD = descriptor_pb2.FieldDescriptorProto
_SCALARS = {"string": _FIELD.TYPE_STRING, "bool": _FIELD.TYPE_BOOL, "int32": _FIELD.TYPE_INT32}


def message_classes(messages: Mapping[str, str]) -> dict[str, Any]:
    """Each message's fields are written `number:name:type`, with [] in front of a repeated type."""
    file = descriptor_pb2.FileDescriptorProto(name="table.proto", syntax="proto3")
    for message_name, fields in messages.items():
        message = file.message_type.add(name=message_name)
        for number, name, written_type in (field.split(":") for field in fields.split()):
            type_name = written_type.removeprefix("[]")
            message.field.add(
                name=name,
                number=int(number),
                label=_FIELD.LABEL_OPTIONAL if type_name == written_type else _FIELD.LABEL_REPEATED,
                type=_SCALARS.get(type_name, _FIELD.TYPE_MESSAGE),
                type_name=None if type_name in _SCALARS else type_name,
            )
    pool: Any = descriptor_pool.DescriptorPool()
    described = pool.AddSerializedFile(file.SerializeToString()).message_types_by_name
    return {name: message_factory.GetMessageClass(descriptor) for name, descriptor in described.items()}
