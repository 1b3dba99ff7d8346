"""The tree of an expression. `self.size < 10` is a `Call` of `_<_`, on a `Select` and a `Constant`.

Every node keeps its children in `operands`, so a walk that cares about few kinds of node need not know the rest.
The parser makes the nodes, and the later steps write their findings into them.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from kubekit.cel.library.overload import Overload
from kubekit.cel.types import DYN, Type


@dataclass(slots=True, eq=False, kw_only=True)
class Node:
    position: int
    operands: tuple[Node, ...] = ()
    # From the checker.
    type: Type = DYN
    # From `folding`: what evaluating it costs, apart from its operands and its function.
    cost: int = 0


@dataclass(slots=True, eq=False)
class Constant(Node):
    value: Any


@dataclass(slots=True, eq=False)
class Name(Node):
    name: str


@dataclass(slots=True, eq=False)
class Select(Node):
    """`operand.field`, `operand.?field` or `has(operand.field)`."""

    field: str
    is_optional: bool = False
    is_test: bool = False


@dataclass(slots=True, eq=False)
class Index(Node):
    """`container[key]` or `container[?key]`."""

    is_optional: bool = False


@dataclass(slots=True, eq=False)
class Call(Node):
    """Of a function or an operator. A method's receiver is its first operand."""

    function: str
    is_method: bool = False
    # From the checker: those that the operands' types allow. With `dyn` there can be several.
    overloads: tuple[Overload, ...] = ()
    # From `folding`. Upstream has a way of its own for such a call.
    has_constant_pattern: bool = False


@dataclass(slots=True, eq=False)
class Logic(Node):
    """A chain of `&&` or of `||`."""

    # The value that decides the whole chain: False for `&&`, True for `||`.
    deciding: bool


@dataclass(slots=True, eq=False)
class Conditional(Node):
    """`condition ? one : other`."""


@dataclass(slots=True, eq=False)
class ListOf(Node):
    # The indexes of the items that are written `?item`, and are left out if they have no value.
    optional: tuple[int, ...] = ()


@dataclass(slots=True, eq=False)
class MapOf(Node):
    """Its operands are a key, its value, the next key, and so on."""

    # The indexes of the values whose key is written `?key`.
    optional: tuple[int, ...] = ()


@dataclass(slots=True, eq=False)
class Macro(Node):
    """`subject.all(x, body)` and its like, which evaluate their body with variables of their own.

    Its operands are the subject, for some a condition that an item must meet, and the body.
    """

    name: str
    variables: tuple[str, ...]

    @property
    def condition(self) -> Node | None:
        return self.operands[1] if len(self.operands) == 3 else None


def dotted_name(node: Node) -> str | None:
    """`a.b.c` may be no selection at all, but the name of a variable, a type or a function."""
    fields = []
    while isinstance(node, Select) and not node.is_test and not node.is_optional:
        fields.append(node.field)
        node = node.operands[0]
    return ".".join([node.name, *reversed(fields)]) if isinstance(node, Name) else None
