"""Which service port asked for which part of the ruleset, so that a change rewrites only its own parts."""

from collections.abc import Hashable, Mapping
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)


class Ledger(Generic[K]):
    """A part, such as a chain, is the lines of all its owners, and exists for as long as it has any owner."""

    def __init__(self) -> None:
        self._lines: dict[K, dict[str, list[str]]] = {}
        self._parts_of: dict[str, list[K]] = {}
        # The parts that have changed, and whether each existed before.
        self._changed: dict[K, bool] = {}

    def record(self, owner: str, parts: Mapping[K, list[str]]) -> None:
        """Replaces all that the owner had."""
        for key in self._parts_of.pop(owner, ()):
            if key not in parts:
                self._changed.setdefault(key, True)
                del self._lines[key][owner]
                if not self._lines[key]:
                    del self._lines[key]
        for key, lines in parts.items():
            if self._lines.get(key, {}).get(owner) != lines:
                self._changed.setdefault(key, key in self._lines)
                self._lines.setdefault(key, {})[owner] = lines
        if parts:
            self._parts_of[owner] = list(parts)

    def content(self, key: K) -> list[str]:
        """In the order of the owners' names."""
        by_owner = self._lines[key]
        return [line for owner in sorted(by_owner) for line in by_owner[owner]]

    def everything(self) -> dict[K, list[str]]:
        return {key: self.content(key) for key in self._lines}

    def take_changes(self) -> tuple[dict[K, list[str]], list[K]]:
        """The parts to write, and the parts that the last state had and that have changed or gone."""
        changed = self._changed
        self._changed = {}
        written = {key: self.content(key) for key in changed if key in self._lines}
        return written, [key for key, existed in changed.items() if existed]
