"""Makes etcd3's gRPC stubs importable.

etcd3 ships message modules that protobuf 4 and later refuse to load. The descriptors inside them
are still good, so we build the message classes from those and register them under the same names.
etcd3's own client and grpcio are not loaded with the stubs: they take 10 MiB, and we call neither.
"""

import ast
import importlib
import importlib.util
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from google.protobuf import descriptor_pool, message_factory


def _load() -> Any:
    spec = importlib.util.find_spec("etcd3")
    assert spec and spec.origin
    pool = descriptor_pool.DescriptorPool()
    for name in "kv_pb2", "auth_pb2", "rpc_pb2":
        source = (Path(spec.origin).parent / "etcdrpc" / f"{name}.py").read_text()
        [literal] = re.findall(r"serialized_pb=_b\(('.*')\)", source)
        descriptor = pool.AddSerializedFile(ast.literal_eval("b" + literal))
        module = sys.modules[f"etcd3.etcdrpc.{name}"] = ModuleType(f"etcd3.etcdrpc.{name}")
        for message_name, message in descriptor.message_types_by_name.items():
            setattr(module, message_name, message_factory.GetMessageClass(message))
        for enum in descriptor.enum_types_by_name.values():
            vars(module).update({value.name: value.number for value in enum.values})
    empty = {"etcd3": importlib.util.module_from_spec(spec), "grpc": ModuleType("grpc")}
    unloaded = empty.keys() - sys.modules.keys()
    sys.modules.update({name: empty[name] for name in unloaded})
    try:
        return importlib.import_module("etcd3.etcdrpc")
    finally:
        for name in unloaded:
            del sys.modules[name]


etcdrpc = _load()
