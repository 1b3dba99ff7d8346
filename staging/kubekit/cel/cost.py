"""How much work an expression can be at worst, from its syntax tree and the sizes that a schema allows.

The unit is upstream's: about one for an operation, and one for every ten characters. Where in
doubt the estimate is low, so that what upstream accepts is accepted here.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.protobuf import wire_fields
from kubekit.cel.schema_values import spellings, visible_properties

_LARGEST_BODY = 3 * 2**20
_SHORTEST_JSON = {"boolean": 4, "string": 2, "array": 2, "object": 2}
_LONGEST_OF_FORMAT = {"date": 12, "date-time": 32, "duration": 32}
_READ_THE_RECEIVER = frozenset(
    {"lowerAscii", "upperAscii", "trim", "substring", "split", "replace", "indexOf", "lastIndexOf", "url"}
)
_KEEP_THE_RECEIVER = frozenset(
    {
        "lowerAscii",
        "upperAscii",
        "trim",
        "substring",
        "dyn",
        "string",
        "bytes",
        "value",
        "orValue",
        "optional.of",
    }
)


@dataclass(frozen=True)
class Shape:
    """What is known of a value."""

    size: float = 0  # characters or items, at most
    element: Shape | None = None
    schema: Object | None = None

    @staticmethod
    def of(schema: Object) -> Shape:
        inner = schema.get("items", schema.get("additionalProperties"))
        if type(inner) is dict:
            limit = schema.get("maxItems", schema.get("maxProperties"))
            return Shape(
                most_in_a_body(inner) / (1 if "items" in schema else 3) if limit is None else limit,
                Shape.of(inner),
                schema,
            )
        if schema.get("type") != "string":
            return Shape(schema=schema)
        longest = _LONGEST_OF_FORMAT.get(schema.get("format", ""), _LARGEST_BODY)
        return Shape(
            schema.get("maxLength", max((len(str(each)) for each in schema.get("enum", ())), default=longest))
        )

    def field(self, name: str) -> Shape:
        for declared, inner in visible_properties(self.schema or {}).items():
            if name in spellings(declared):
                return Shape.of(inner)
        return self.item()

    def item(self) -> Shape:
        return self.element or (UNKNOWN if self is UNKNOWN else Shape())


# A value without a schema: iterated over once, and of a length that shows up any doubling and redoubling.
UNKNOWN = Shape(5000)


def most_in_a_body(schema: Object) -> float:
    return _LARGEST_BODY / (_shortest_json(schema) + 1)


def _shortest_json(schema: Object) -> int:
    needed = (
        len(name) + 4 + _shortest_json(inner)
        for name, inner in schema.get("properties", {}).items()
        if name in schema.get("required", ()) and "default" not in inner
    )
    return _SHORTEST_JSON.get(schema.get("type", ""), 1) + sum(needed)


class _Message:
    """Part of the library's syntax tree, by the field numbers of cel.expr's checked.proto and syntax.proto."""

    def __init__(self, data: bytes) -> None:
        self._fields: list[tuple[int, Any]] = list(wire_fields(data))

    def all(self, number: int) -> list[_Message]:
        return [_Message(value) for found, value in self._fields if found == number]

    def one(self, number: int) -> _Message | None:
        return next(iter(self.all(number)), None)

    def raw(self, number: int) -> Any:
        return dict(self._fields).get(number, b"")


class Estimate:
    def __init__(self, tree: bytes, variables: Mapping[str, Shape]) -> None:
        self.cost = 0.0
        # The variables that the expression reads.
        self.names: set[str] = set()
        self._walk(_Message(_Message(tree).raw(2)).one(4), variables)

    def _walk(self, node: _Message | None, scope: Mapping[str, Shape]) -> Shape:
        if node is None:
            return Shape()
        if constant := node.one(3):
            return Shape(len(constant.raw(6) or constant.raw(7)))
        if identifier := node.one(4):
            self.names.add(name := identifier.raw(1).decode())
            return scope.get(name, Shape())
        if selection := node.one(5):
            return self._walk(selection.one(1), scope).field(selection.raw(2).decode())
        if call := node.one(6):
            return self._call(call, [self._walk(each, scope) for each in (*call.all(1), *call.all(3))])
        if loop := node.one(9):
            return self._loop(loop, scope)
        listed = node.one(7)
        mapped = node.one(8)
        items = listed.all(1) if listed else [entry.one(4) for entry in mapped.all(2)] if mapped else []
        return Shape(len(items), _largest([self._walk(item, scope) for item in items]))

    def _call(self, call: _Message, arguments: list[Shape]) -> Shape:
        name = call.raw(2).decode()
        first, second, third = [*arguments, Shape(), Shape(), Shape()][:3]
        self.cost += 1 + _work(name, first, second)
        result = Shape()
        if name == "_?_:_":
            return _largest([second, third])
        if name in ("_[_]", "_[?_]"):
            return first.item()
        if name == "_?._":
            return first.field(_Message(call.all(3)[1].raw(3)).raw(6).decode())
        if name in _KEEP_THE_RECEIVER:
            return first
        if name == "_+_":
            elements = [each.element for each in (first, second) if each.element]
            result = Shape(first.size + second.size, _largest(elements) if elements else None)
        elif name == "replace":
            result = Shape(first.size * max(1, third.size / max(1, second.size)))
        elif name in ("join", "format"):
            parts = first if name == "join" else second
            result = Shape(_count(parts) * (parts.item().size + second.size))
        elif name == "lists.range":
            result = Shape(_Message(call.all(3)[0].raw(3)).raw(3) or 1, Shape())
        self.cost += result.size / 10 if result.element is None or name != "_+_" else 0
        return result

    def _loop(self, loop: _Message, scope: Mapping[str, Shape]) -> Shape:
        over = self._walk(loop.one(2), scope)
        start = self._walk(loop.one(4), scope)
        first, second, total = (loop.raw(number).decode() for number in (1, 8, 3))
        is_map = "additionalProperties" in (over.schema or {})
        inner = {first: Shape() if is_map or second else over.item(), second: over.item(), total: start}
        before = self.cost
        rounds = _count(over)
        after = self._walk(loop.one(6), {**scope, **inner})
        self.cost = before + rounds * (self.cost - before + 1)
        end = Shape(start.size + rounds * max(0, after.size - start.size), after.element) if rounds else start
        return self._walk(loop.one(7), {**scope, total: end})


def _count(shape: Shape) -> float:
    return shape.size if shape.element else 1


def _largest(shapes: list[Shape]) -> Shape:
    return max(shapes, key=lambda shape: (shape.size, shape.schema is not None), default=Shape())


def _work(function: str, first: Shape, second: Shape) -> float:
    """Beyond the call itself, and what it builds."""
    if function in ("_==_", "_!=_"):
        return min(first.size, second.size) / 10
    if function == "contains":
        return first.size * second.size / 100
    if function in ("matches", "find", "findAll"):
        return first.size * second.size / 40
    if function == "@in":
        return 0 if "additionalProperties" in (second.schema or {}) else _count(second)
    if function in ("sets.contains", "sets.intersects", "sets.equivalent"):
        return _count(first) * _count(second)
    return first.size / 10 if function in _READ_THE_RECEIVER else 0
