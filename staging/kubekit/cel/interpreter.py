"""Evaluates a tree: each kind of node has a method, which asks for the values of its operands.

Two things set it apart from the usual interpreter.

- Every step is paid for, and the evaluation ends when it has cost too much.
- An error does not always win. `error || true` is true, just as `true || error` is, and so it goes for `&&`, `all`
  and `exists`. The order of the terms then makes no difference to the result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubekit.apimachinery.costly import checkpoint, leave_the_loop
from kubekit.cel import syntax, types
from kubekit.cel.errors import CelError, OutOfBudget, TooCostly
from kubekit.cel.library import lists, prices
from kubekit.cel.library.overload import Overload, overload_for
from kubekit.cel.syntax import Macro, Node
from kubekit.cel.values import (
    ABSENT,
    NONE,
    Optional,
    Struct,
    Value,
    as_key,
    entries_of,
    no_such_overload,
    require_key,
    type_of,
)

COST_OF_ONE_EXPRESSION = 1_000_000
COST_OF_ONE_REQUEST = 10_000_000
# A call that costs more, such as a search in a long text, may take milliseconds.
_PRICE_OF_A_QUICK_CALL = 300
_BUILT_BYTES_OF_ONE_SCOPE = 256 * 2**20
# What an operator costs depends on its overload. Where the checker could not tell which, it costs 1.
_PRICED_ONLY_IF_TYPED = ("_+_", "@in", "_<_", "_<=_", "_>_", "_>=_", "string", "bytes")


@dataclass
class Budget:
    """What all the expressions for one request may still cost."""

    left: int = COST_OF_ONE_REQUEST


class Defined(Value):
    """The value of a policy's `variables`. Its fields are the scope's `definitions`."""

    TYPE = types.Type("kubernetes.variables")


@dataclass
class Scope:
    """What expressions can read."""

    values: Mapping[str, Any]
    budget: Budget = field(default_factory=Budget)
    # By name: the tree of an expression that is evaluated when it is first read.
    definitions: Callable[[str], Node | None] = lambda _: None
    built_bytes: int = 0
    # By name: a definition's value, and what went wrong in its place.
    _outcomes: dict[str, tuple[Any, str]] = field(default_factory=dict)

    def evaluate(self, tree: Node) -> Any:
        """Raises CelError, TooCostly and OutOfBudget."""
        evaluation = Evaluation(self)
        try:
            return evaluation.value_of(tree)
        except RecursionError:
            raise CelError("the expression or its values are nested too deeply") from None
        finally:
            self.budget.left -= evaluation.cost
            if self.budget.left < 0:
                raise OutOfBudget("validation failed due to running out of cost budget") from None

    def defined(self, name: str) -> Any:
        if name not in self._outcomes:
            tree = self.definitions(name)
            try:
                self._outcomes[name] = (self.evaluate(tree) if tree else ABSENT), ""
            except (CelError, TooCostly) as error:
                self._outcomes[name] = ABSENT, f'composited variable "{name}" fails to evaluate: {error}'
        value, failure = self._outcomes[name]
        if failure:
            raise CelError(failure)
        return value


class Evaluation:
    """Of one expression, once."""

    def __init__(self, scope: Scope) -> None:
        self.cost = 0
        self._scope = scope
        self._variables = dict(scope.values)

    def value_of(self, node: Node) -> Any:
        self.cost += node.cost
        value = _METHODS[type(node)](self, node)
        if self.cost > COST_OF_ONE_EXPRESSION:
            raise _too_costly()
        return value

    def _constant(self, node: syntax.Constant) -> Any:
        return node.value

    def _name(self, node: syntax.Name) -> Any:
        if node.name not in self._variables:
            raise CelError(f"no such attribute(s): {node.name}")
        return self._variables[node.name]

    def _select(self, node: syntax.Select) -> Any:
        owner = self.value_of(node.operands[0])
        if node.is_test:
            inner = owner.value if type(owner) is Optional else owner
            return self._member(inner, node.field) is not ABSENT
        return self._look_up(owner, node.field, node.is_optional)

    def _index(self, node: syntax.Index) -> Any:
        container = self.value_of(node.operands[0])
        if container is NONE:
            return self._look_up(NONE, "", is_optional=True)
        return self._look_up(container, self.value_of(node.operands[1]), node.is_optional)

    def _look_up(self, container: Any, key: Any, is_optional: bool) -> Any:
        # After one `?`, all the later steps are optional too.
        if type(container) is Optional:
            container = container.value
            is_optional = True
        found = self._member(container, key)
        if is_optional and found is ABSENT:
            self.cost -= 1  # an optional step that finds nothing is free
            return NONE
        if is_optional:
            return Optional(found)
        if found is ABSENT:
            missing = "index out of bounds" if isinstance(container, list) else "no such key"
            raise CelError(f"{missing}: {key}")
        return found

    def _member(self, container: Any, key: Any) -> Any:
        if isinstance(container, list):
            return lists.item_at(container, key)
        require_key(key)
        if type(container) is Struct:
            return container.member(key)
        if isinstance(container, dict):
            return container.get(as_key(key), ABSENT)
        if type(container) is Defined:
            return self._scope.defined(str(key))
        return ABSENT

    def _call(self, node: syntax.Call) -> Any:
        if node.function in ("or", "orValue") and len(node.operands) == 2:
            return self._alternative(node)
        arguments = self._arguments(node)
        overload = overload_for(node.overloads, arguments)
        price = _price_of(node, overload)(arguments)
        self.cost += price
        # Paid in advance, so that what is far too costly is not even begun.
        if self.cost > COST_OF_ONE_EXPRESSION:
            raise _too_costly()
        if price > _PRICE_OF_A_QUICK_CALL:
            leave_the_loop()
        checkpoint()
        try:
            result = overload.function(*arguments)
        except ValueError as error:
            raise CelError(str(error)) from None
        if overload.price.builds:
            self._count_built(result)
        return result

    def _arguments(self, node: syntax.Call) -> list[Any]:
        """A call with one or two is mostly paid for even if one fails. That one counts as having the size 1."""
        arguments = []
        failure = ""
        for operand in node.operands:
            try:
                arguments.append(self.value_of(operand))
            except CelError as error:
                if len(node.operands) > 2 or node.has_constant_pattern:
                    raise
                failure = failure or str(error)
                arguments.append(ABSENT)
        if not failure:
            return arguments
        is_priced = len(node.overloads) == 1 and node.overloads[0].price.needs_only_sizes
        self.cost += node.overloads[0].price.actual(arguments) if is_priced else 1
        raise CelError(failure)

    def _count_built(self, value: Any) -> None:
        self._scope.built_bytes += len(value) * (8 if isinstance(value, list) else 1)
        if self._scope.built_bytes > _BUILT_BYTES_OF_ONE_SCOPE:
            raise TooCostly(f"operation cancelled: it has built more than {_BUILT_BYTES_OF_ONE_SCOPE} bytes")

    def _alternative(self, node: syntax.Call) -> Any:
        """The second operand is evaluated only if it is needed."""
        first = self._optional(node.operands[0])
        if first is NONE:
            return self.value_of(node.operands[1])
        return first if node.function == "or" else first.value

    def _optional(self, node: Node) -> Optional:
        value = self.value_of(node)
        if type(value) is not Optional:
            raise no_such_overload()
        return value

    def _holds(self, node: Node) -> bool:
        value = self.value_of(node)
        if type(value) is not bool:
            raise no_such_overload()
        return value

    def _logic(self, node: syntax.Logic) -> bool:
        failure = ""
        for operand in node.operands:
            try:
                if self._holds(operand) is node.deciding:
                    return node.deciding
            except CelError as error:
                failure = failure or str(error)
        if failure:
            raise CelError(failure)
        return not node.deciding

    def _conditional(self, node: syntax.Conditional) -> Any:
        condition, one, other = node.operands
        return self.value_of(one if self._holds(condition) else other)

    def _list(self, node: syntax.ListOf) -> list[Any]:
        items = [self.value_of(operand) for operand in node.operands]
        return [item for item in _unwrapped(items, node.optional) if item is not ABSENT]

    def _map(self, node: syntax.MapOf) -> dict[Any, Any]:
        parts = _unwrapped([self.value_of(operand) for operand in node.operands], node.optional)
        keys = map(as_key, parts[0::2])
        return {key: value for key, value in zip(keys, parts[1::2], strict=True) if value is not ABSENT}

    def _macro(self, node: Macro) -> Any:
        outer = self._variables
        self._variables = dict(outer)
        try:
            return _MACROS[node.name](self, node)
        finally:
            self._variables = outer

    def _rounds(self, node: Macro) -> Iterator[None]:
        """Gives the macro's variables their values, for one item after another."""
        subject = self.value_of(node.operands[0])
        if not isinstance(subject, list | dict):
            raise CelError(f"got '{type_of(subject)}', expected iterable type")
        variables = self._variables
        self.cost += 1  # for reading the result
        for key, value in entries_of(subject) if isinstance(subject, dict) else enumerate(subject):
            checkpoint()
            if len(node.variables) == 2:
                variables[node.variables[0]] = key
                variables[node.variables[1]] = value
            else:
                variables[node.variables[0]] = key if isinstance(subject, dict) else value
            if node.condition is None or self._holds(node.condition):
                yield

    def _search(self, node: Macro) -> bool:
        """`all` and `exists`: a chain of `&&` or of `||`, with one term for each item."""
        deciding = node.name == "exists"
        is_decided = False
        failure = ""
        for _ in self._rounds(node):
            # Upstream finds out at the beginning of the next round, and pays for that.
            self.cost += prices.ROUND[node.name] - 1
            if is_decided:
                break
            self.cost += 1
            try:
                is_decided = self._holds(node.operands[1]) is deciding
            except CelError as error:
                failure = failure or str(error)
        if failure and not is_decided:
            raise CelError(failure)
        return is_decided is deciding

    def _exists_one(self, node: Macro) -> bool:
        count = 0
        for _ in self._rounds(node):
            if self._holds(node.operands[1]):
                count += 1
                self.cost += prices.ROUND[node.name]
        self.cost += 1
        return count == 1

    def _mapped(self, node: Macro) -> list[Any]:
        body = node.operands[-1]
        cost = prices.ROUND[node.name] - (prices.NEW_LIST if isinstance(body, syntax.Constant) else 0)
        items = []
        for _ in self._rounds(node):
            self.cost += cost
            items.append(self.value_of(body))
        return items

    def _mapped_to_entries(self, node: Macro) -> dict[Any, Any]:
        entries: dict[Any, Any] = {}
        for _ in self._rounds(node):
            self.cost += prices.ROUND[node.name]
            value = self.value_of(node.operands[-1])
            added = (
                {as_key(self._variables[node.variables[0]]): value} if node.name == "transformMap" else value
            )
            if not isinstance(added, dict):
                raise no_such_overload()
            for key, _value in entries_of(added):
                if as_key(key) in entries:
                    raise CelError(f"insert failed: key {key} already exists")
            entries.update(added)
        return entries

    def _sorted_by(self, node: Macro) -> list[Any]:
        keys = []
        items = []
        for _ in self._rounds(node):
            self.cost += prices.ROUND[node.name]
            items.append(self._variables[node.variables[0]])
            keys.append(self.value_of(node.operands[1]))
        return lists.sorted_by(items, keys)

    def _mapped_optional(self, node: Macro) -> Any:
        before = self.cost
        subject = self._optional(node.operands[0])
        self.cost += 1
        if subject is NONE:
            self.cost += 1
            return NONE
        self.cost += self.cost - before  # upstream evaluates the subject a second time
        self._variables[node.variables[0]] = subject.value
        result = self.value_of(node.operands[1])
        if node.name == "optFlatMap":
            return result
        self.cost += 1
        return Optional(result)

    def _bind(self, node: Macro) -> Any:
        self._variables[node.variables[0]] = self.value_of(node.operands[0])
        return self.value_of(node.operands[1])


def _price_of(call: syntax.Call, overload: Overload) -> Callable[[Sequence[Any]], int]:
    if len(call.overloads) > 1 and call.function in _PRICED_ONLY_IF_TYPED:
        return prices.UNIT.actual
    if len(call.overloads) > 1 and overload.price.untyped:
        return overload.price.untyped
    return overload.price.actual


def _unwrapped(values: list[Any], optional: tuple[int, ...]) -> list[Any]:
    for index in optional:
        if type(values[index]) is not Optional:
            raise CelError("cannot initialize an optional entry from a value that is not optional")
        values[index] = values[index].value
    return values


def _too_costly() -> TooCostly:
    return TooCostly("operation cancelled: actual cost limit exceeded")


_METHODS: dict[type[Node], Callable[[Evaluation, Any], Any]] = {
    syntax.Constant: Evaluation._constant,
    syntax.Name: Evaluation._name,
    syntax.Select: Evaluation._select,
    syntax.Index: Evaluation._index,
    syntax.Call: Evaluation._call,
    syntax.Logic: Evaluation._logic,
    syntax.Conditional: Evaluation._conditional,
    syntax.ListOf: Evaluation._list,
    syntax.MapOf: Evaluation._map,
    syntax.Macro: Evaluation._macro,
}
_MACROS: dict[str, Callable[[Evaluation, Macro], Any]] = {
    "all": Evaluation._search,
    "exists": Evaluation._search,
    "exists_one": Evaluation._exists_one,
    "map": Evaluation._mapped,
    "transformMap": Evaluation._mapped_to_entries,
    "transformMapEntry": Evaluation._mapped_to_entries,
    "sortBy": Evaluation._sorted_by,
    "optMap": Evaluation._mapped_optional,
    "optFlatMap": Evaluation._mapped_optional,
    "cel.bind": Evaluation._bind,
}
