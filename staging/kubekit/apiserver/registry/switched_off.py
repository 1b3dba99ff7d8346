"""Fields of features that are switched off.

The API's types have fields for features that are still being tried out, behind a *feature gate* that is off by
default. A client may send such a field. It is then dropped, unless the stored object already uses it.
"""

from collections.abc import Callable
from typing import Any

from kubekit.apimachinery.objects import Object


class SwitchedOff:
    def __init__(
        self,
        *paths: str,
        also: Callable[[Object, Object | None], None] | None = None,
        counts_as_change: bool = False,
    ) -> None:
        """Each is a dotted path, on which a list or a `*` stands for all of its items.

        `also` drops what a path cannot say, given the new object and the old.
        With `counts_as_change`, an update raises the generation even if all that it changes is dropped.
        """
        self.counts_as_change = counts_as_change
        self._also = also
        self._tree: Object = {}
        for path in paths:
            *way, name = path.split(".")
            node = self._tree
            for step in way:
                node = node.setdefault(step, {})
            node[name] = path

    def drop(self, new: Object, old: Object | None) -> None:
        if self._also:
            self._also(new, old)
        if found := _uses(self._tree, new):
            in_use = {path for _, _, path in _uses(self._tree, old)}
            for holder, name, path in found:
                if path not in in_use:
                    del holder[name]


def _uses(tree: Object, value: Any) -> list[tuple[Object, str, str]]:
    """Each struct that has one of the fields, with the field's name and its whole path."""
    found = []
    for holder in value if isinstance(value, list) else [value] if value else ():
        if "*" in tree:
            found += _uses(tree["*"], list(holder.values()))
        for name in filter(holder.__contains__, tree):
            below = tree[name]
            if isinstance(below, str):
                found.append((holder, name, below))
            elif name != "*":
                found += _uses(below, holder[name])
    return found
