"""Finds out what type variables stand for.

`_==_` takes `($A, $A)`. Given an int and a string, the first makes `$A` an int, and then the second does not fit.
Given an int and a dyn, both fit, and `$A` becomes the less specific of the two. An empty list is a `list($1)` until
its use tells more.
"""

from collections.abc import Sequence

from kubekit.cel import types
from kubekit.cel.types import Type

# All others, objects and timestamps among them, may be compared with null.
_NEVER_NULL = ("bool", "bytes", "double", "int", "string", "uint", "list", "map", "type")


class Unifier:
    def __init__(self) -> None:
        self._bound: dict[str, Type] = {}
        # What the attempt under way has found. It counts only if the whole attempt succeeds.
        self._tentative: dict[str, Type] = {}
        self._count = 0

    def new_variable(self) -> Type:
        self._count += 1
        return Type(f"${self._count}")

    def with_new_variables(self, signature: Sequence[Type]) -> list[Type]:
        """Each call of a function has an `$A` of its own."""
        renamed: dict[str, Type] = {}
        return [self._renamed(each, renamed) for each in signature]

    def fit(self, given: Sequence[Type], wanted: Sequence[Type]) -> bool:
        """Whether each type fits its counterpart. If so, the variables keep what that has shown."""
        fits = self._all_fit(given, wanted)
        if fits:
            self._bound.update(self._tentative)
        self._tentative.clear()
        return fits

    def resolved(self, found: Type, open_as: Type | None = None) -> Type:
        """With what is known in the place of each variable."""
        if found.is_variable:
            known = self._bound.get(found.name)
            return self.resolved(known, open_as) if known else open_as or found
        if not found.parameters:
            return found
        return found.of(*[self.resolved(each, open_as) for each in found.parameters])

    def _renamed(self, declared: Type, renamed: dict[str, Type]) -> Type:
        if declared.is_variable:
            if declared.name not in renamed:
                renamed[declared.name] = self.new_variable()
            return renamed[declared.name]
        if not declared.parameters:
            return declared
        return declared.of(*[self._renamed(each, renamed) for each in declared.parameters])

    def _known(self, variable: Type) -> Type | None:
        return self._tentative.get(variable.name) or self._bound.get(variable.name)

    def _all_fit(self, given: Sequence[Type], wanted: Sequence[Type]) -> bool:
        return len(given) == len(wanted) and all(map(self._fits, given, wanted))

    def _fits(self, given: Type, wanted: Type) -> bool:
        if wanted.is_variable:
            if self._bind(wanted, given):
                return True
            if self._known(wanted):
                return False
        if given.is_variable:
            return self._bind(given, wanted)
        if given.is_dynamic or wanted.is_dynamic:
            return True
        if types.NULL.name in (given.name, wanted.name):
            return given.name not in _NEVER_NULL and wanted.name not in _NEVER_NULL
        if given.name != wanted.name:
            return False
        return given.name == types.TYPE.name or self._all_fit(given.parameters, wanted.parameters)

    def _bind(self, variable: Type, other: Type) -> bool:
        known = self._known(variable)
        if other in (variable, known):
            return True
        if known and not self._fits(other, known):
            return False
        general = most_general(other, known) if known else other
        if self._occurs(variable, general):  # no list can be its own item
            return known is not None
        self._tentative[variable.name] = general
        return True

    def _occurs(self, variable: Type, within: Type) -> bool:
        if within.is_variable:
            known = self._known(within)
            return within == variable or (known is not None and self._occurs(variable, known))
        return any(self._occurs(variable, each) for each in within.parameters)


def most_general(one: Type, other: Type) -> Type:
    """Of two types that fit each other."""
    return one if _covers(one, other) else other


def _covers(one: Type, other: Type) -> bool:
    if one == types.DYN or one.is_variable:
        return True
    if one.name != other.name:
        return False
    return one.name == types.TYPE.name or all(map(_covers, one.parameters, other.parameters))
