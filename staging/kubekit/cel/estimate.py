"""What a rule can cost at worst, found without any object.

The cost of most steps depends on the size of a string or a list, and the schema bounds those: by `maxLength` and
`maxItems`, or else by what fits in a request. So the estimate follows where in `self` each value comes from. A loop
costs its body times its list's bound, and that is why a rule with a loop in a loop needs `maxItems`.

A definition is accepted or refused by this number. So it is upstream's number, with upstream's blind spots.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from kubekit.cel import types
from kubekit.cel.library import prices
from kubekit.cel.library.prices import UNBOUNDED, Bounds
from kubekit.cel.syntax import (
    Call,
    Conditional,
    Constant,
    Index,
    ListOf,
    Logic,
    Macro,
    MapOf,
    Name,
    Node,
    Select,
)
from kubekit.cel.types import Type
from kubekit.cel.values import RESERVED, size_of

_OF_FIXED_SIZE = (types.BOOL, types.DOUBLE, types.DURATION, types.INT, types.TIMESTAMP, types.UINT)


@dataclass(frozen=True)
class _Path:
    """Where a value comes from, such as `self`, `ports`, `@items`. The first step always counts as `self`."""

    steps: list[str] = field(default_factory=list)
    length: int = 0

    def then(self, step: str) -> _Path:
        # Upstream's paths are Go slices, which are copied only when their length is a power of two. Otherwise
        # `x.a` and `x.b` share their last step, and the later one changes the earlier.
        if self.length.bit_count() <= 1:
            return _Path([*self.steps[: self.length], step], self.length + 1)
        self.steps[self.length : self.length + 1] = [step]
        return _Path(self.steps, self.length + 1)


@dataclass(frozen=True)
class _Entries:
    """The sizes within a list or a map that the expression builds itself."""

    is_list: bool
    key: int
    value: int


@dataclass
class _Known:
    """About one node's value."""

    type: Type
    cost: int = 0
    path: _Path = field(default_factory=_Path)
    size: int | None = None
    # For a macro's variable: the size to assume if its path tells nothing.
    fallback: int | None = None
    entries: _Entries | None = None


def worst_cost(tree: Node, root: Type) -> int:
    """Of a checked tree whose variables have the type `root`."""
    return min(_Estimator(root).about(tree).cost, UNBOUNDED)


class _Estimator:
    def __init__(self, root: Type) -> None:
        self._root = root
        self._of_macros: dict[str, _Known] = {}

    def about(self, node: Node) -> _Known:
        match node:
            case Constant(value=Type()):
                return _Known(node.type, 1, _Path().then("type"))
            case Constant():
                return _Known(node.type, size=size_of(node.value))
            case Name() if variable := self._of_macros.get(node.name):
                return _Known(node.type, 1, variable.path, None, variable.fallback, variable.entries)
            case Name():
                return _Known(node.type, 1, _Path().then(node.name))
            case Select():
                return self._select(node)
            case Index():
                return self._index(node)
            case Call():
                return self._call(node)
            case Logic():
                return _Known(node.type, sum(self.about(operand).cost for operand in node.operands))
            case Conditional():
                return self._conditional(node)
            case ListOf() | MapOf():
                return self._collection(node)
            case Macro(name="optMap" | "optFlatMap" | "cel.bind"):
                return self._binding(node)
        assert isinstance(node, Macro)
        return self._loop(node)

    def _size(self, known: _Known) -> int:
        if known.size is None:
            known.size = self._size_at(known.path)
        if known.size is not None:
            return known.size
        inner = known.type
        while inner.name == types.OPTIONAL.name:
            inner = inner.parameters[0]
        if inner in _OF_FIXED_SIZE:
            return 1
        return UNBOUNDED if known.fallback is None else known.fallback

    def _size_at(self, path: _Path) -> int | None:
        found: Type | None = self._root if path.length else None
        for step in path.steps[1 : path.length]:
            found = found and _inside(found, step)
        return found.max_size if found else None

    def _sized(self, node: Node) -> _Known:
        """With its size settled now, before another path can change its own."""
        known = self.about(node)
        self._size(known)
        return known

    def _select(self, node: Select) -> _Known:
        owner = self.about(node.operands[0])
        if node.is_test:
            return _Known(node.type, owner.cost)
        if node.is_optional:
            return _Known(node.type, owner.cost + 1)
        is_typed = owner.type.name == types.MAP.name or owner.type.field_type is not None
        return _Known(node.type, owner.cost + is_typed, owner.path.then(node.field))

    def _index(self, node: Index) -> _Known:
        container = self._sized(node.operands[0])
        known = _Known(node.type, container.cost + self.about(node.operands[1]).cost + 1)
        if not node.is_optional and container.type.name != types.OPTIONAL.name:
            known.path = container.path.then("@items")
            known.size = container.entries.value if container.entries else self._size_at(known.path)
        return known

    def _call(self, node: Call) -> _Known:
        if node.function == "dyn":
            inner = self.about(node.operands[0])
            return _Known(node.type, inner.cost + 1, size=self._size(inner), entries=inner.entries)
        # A method's receiver comes last.
        arguments = [self._sized(operand) for operand in node.operands[node.is_method :]]
        operands = [self._sized(node.operands[0]), *arguments] if node.is_method else arguments
        bounds = [self._bounds(*pair) for pair in zip(node.operands, operands, strict=True)]
        own = max((overload.price.worst(bounds) for overload in node.overloads), default=0)
        known = _Known(node.type, own + sum(operand.cost for operand in operands))
        sizes = [overload.price.result(bounds) for overload in node.overloads if overload.price.result]
        if sizes:
            known.size = min(max(sizes), UNBOUNDED)
        if node.function == "_+_":
            known.entries = _either(operands[0].entries, operands[1].entries)
        return known

    def _bounds(self, node: Node, known: _Known) -> Bounds:
        item_size = None
        if known.path.length and known.type.parameters:
            steps = [*known.path.steps[: known.path.length], "@items"]
            item_size = self._size_at(_Path(steps, len(steps)))
        constant = node.value if isinstance(node, Constant) else None
        return Bounds(known.type, self._size(known), UNBOUNDED if item_size is None else item_size, constant)

    def _conditional(self, node: Conditional) -> _Known:
        condition, one, other = [self._sized(operand) for operand in node.operands]
        cost = condition.cost + max(one.cost, other.cost)
        size = max(self._size(one), self._size(other))
        return _Known(node.type, cost, size=size, entries=_either(one.entries, other.entries))

    def _collection(self, node: ListOf | MapOf) -> _Known:
        parts = [self._sized(operand) for operand in node.operands]
        cost = sum(part.cost for part in parts)
        sizes = [self._size(part) for part in parts]
        if isinstance(node, ListOf):
            entries = _Entries(True, 1, max(sizes, default=0))
            return _Known(node.type, cost + prices.NEW_LIST, size=len(parts), entries=entries)
        entries = _Entries(False, max(sizes[0::2], default=0), max(sizes[1::2], default=0))
        return _Known(node.type, cost + prices.NEW_MAP, size=len(parts) // 2, entries=entries)

    def _inner(self, node: Macro, variables: list[_Known]) -> list[_Known]:
        """About a macro's condition and body."""
        outer = self._of_macros
        self._of_macros = outer | dict(zip(node.variables, variables, strict=True))
        found = [self._sized(operand) for operand in node.operands[1:]]
        self._of_macros = outer
        return found

    def _binding(self, node: Macro) -> _Known:
        subject = self._sized(node.operands[0])
        [body] = self._inner(node, [_Known(types.DYN)])
        # Upstream asks the subject whether it has a value, and then again for that value.
        cost = 2 * (subject.cost + 1) + prices.NEW_LIST + body.cost + (node.name == "optMap")
        return _Known(node.type, cost)

    def _loop(self, node: Macro) -> _Known:
        subject = self.about(node.operands[0])
        inner = self._inner(node, _loop_variables(subject, len(node.variables)))
        rounds = self._size(subject)
        cost = subject.cost + 1 + rounds * (prices.ROUND[node.name] + sum(each.cost for each in inner))
        if node.name in ("all", "exists", "exists_one"):
            return _Known(node.type, cost + (node.name == "exists_one"))
        if node.name in ("map", "sortBy"):
            entries = _Entries(True, 1, self._size(inner[-1]))
            return _Known(node.type, cost + prices.NEW_LIST, size=rounds, entries=entries)
        return _Known(node.type, cost + prices.NEW_MAP, size=rounds)


def _loop_variables(subject: _Known, count: int) -> list[_Known]:
    entries = subject.entries
    is_list = entries.is_list if entries else subject.type.name == types.LIST.name
    variables = []
    if count == 2 or not is_list:
        path = subject.path.then("@indices" if is_list else "@keys")
        variables.append(_Known(types.DYN, path=path, fallback=entries.key if entries else None))
    if count == 2 or is_list:
        path = subject.path.then("@items")
        variables.append(_Known(types.DYN, path=path, fallback=entries.value if entries else None))
    return variables


def _inside(outer: Type, step: str) -> Type | None:
    if step == "@items":
        return outer.parameters[-1] if outer.parameters else None
    if step == "@keys":
        return outer.parameters[0] if outer.name == types.MAP.name else None
    # Upstream's estimate knows a field such as `namespace` only as `__namespace__`.
    return outer.field_type(step) if outer.field_type and step not in RESERVED else None


def _either(one: _Entries | None, other: _Entries | None) -> _Entries | None:
    if one is None or other is None:
        return None
    return _Entries(one.is_list, max(one.key, other.key), max(one.value, other.value))
