"""CEL's types: what the checker knows of a value, and what `type(value)` gives.

A type is a name with parameters, such as `map(string, int)`. Two are special. `dyn` fits everything, and leaves the
check to the evaluation. A variable, such as the `$A` in `list($A)`, stands for a type that is still to be found.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from kubekit.cel.errors import CelError

# Each `.map(x, {x: x})` doubles a type. No useful one comes near this.
_MOST_PARTS = 2000


@dataclass(frozen=True, slots=True)
class Type:
    name: str
    parameters: tuple[Type, ...] = ()
    # Only an object has it: the type of a field by its name, or None if there is no such field.
    field_type: Callable[[str], Type | None] | None = field(default=None, compare=False)
    # For a type from a schema: how many bytes, items or entries a value can have.
    max_size: int = field(default=0, compare=False)
    parts: int = field(default=1, compare=False)

    @property
    def is_variable(self) -> bool:
        return self.name[0] == "$"

    @property
    def is_dynamic(self) -> bool:
        return self.name in ("dyn", "!error!")

    def of(self, *parameters: Type, max_size: int = 0) -> Type:
        parts = 1 + sum(each.parts for each in parameters)
        if parts > _MOST_PARTS:
            raise CelError("the type of the expression is too complex")
        return Type(self.name, parameters, max_size=max_size, parts=parts)

    def __str__(self) -> str:
        if not self.parameters:
            return _SHORT_NAMES.get(self.name, self.name)
        return f"{self.name}({', '.join(map(str, self.parameters))})"


BOOL = Type("bool")
BYTES = Type("bytes")
DOUBLE = Type("double")
INT = Type("int")
STRING = Type("string")
UINT = Type("uint")
NULL = Type("null_type")
DURATION = Type("google.protobuf.Duration")
TIMESTAMP = Type("google.protobuf.Timestamp")
LIST = Type("list")
MAP = Type("map")
OPTIONAL = Type("optional_type")
TYPE = Type("type")
DYN = Type("dyn")
# Of a part that has been reported already. It fits everything, so that one mistake draws one message.
ERROR = Type("!error!")

_SHORT_NAMES = {DURATION.name: "duration", TIMESTAMP.name: "timestamp", NULL.name: "null"}
_BY_SHORT_NAME = {"duration": DURATION, "timestamp": TIMESTAMP, "optional": OPTIONAL}


def object_type(name: str, fields: dict[str, Type]) -> Type:
    return Type(name, field_type=fields.get)


def parse_types(text: str) -> list[Type]:
    """Reads a list such as `int, map($K, list(string))`."""
    # The lists of parameters that are still open, the innermost last.
    open_lists: list[list[Type]] = [[]]
    for word in re.findall(r"[$\w.]+|[()]", text):
        if word == "(":
            open_lists.append([])
        elif word == ")":
            parameters = open_lists.pop()
            outer = open_lists[-1].pop()
            open_lists[-1].append(outer.of(*parameters))
        else:
            open_lists[-1].append(_BY_SHORT_NAME.get(word, Type(word)))
    return open_lists[0]
