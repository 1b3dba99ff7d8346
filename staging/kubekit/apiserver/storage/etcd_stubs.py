"""Makes `import etcd3` work.

etcd3 ships message modules that protobuf 4 and later refuse to load. The descriptors inside them
are still good, so we build the message classes from those, and register them under the same names.
"""

import ast
import importlib.util
import re
import sys
from pathlib import Path
from types import ModuleType

from google.protobuf import descriptor_pool, message_factory


def _register_message_modules() -> None:
    spec = importlib.util.find_spec("etcd3")
    assert spec and spec.origin
    pool = descriptor_pool.DescriptorPool()
    for name in "kv_pb2", "auth_pb2", "rpc_pb2":
        source = (Path(spec.origin).parent / "etcdrpc" / f"{name}.py").read_text()
        [literal] = re.findall(r"serialized_pb=_b\(('.*')\)", source)
        descriptor = pool.AddSerializedFile(ast.literal_eval("b" + literal))
        module = ModuleType(f"etcd3.etcdrpc.{name}")
        for message_name, message in descriptor.message_types_by_name.items():
            setattr(module, message_name, message_factory.GetMessageClass(message))
        for enum in descriptor.enum_types_by_name.values():
            vars(module).update({value.name: value.number for value in enum.values})
        sys.modules[module.__name__] = module


_register_message_modules()

from etcd3 import etcdrpc  # noqa: E402

__all__ = ["etcdrpc"]
