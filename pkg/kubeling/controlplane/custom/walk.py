"""Walks an object together with its schema and its earlier version.

An update need not satisfy a schema in what it leaves unchanged. That is called ratcheting: a schema can become stricter
without freezing the objects that exist. For that, and for `oldSelf`, each value must be paired with its earlier self.
Fields pair by name, and the items of a list of type `map` by their keys. The items of other lists do not pair.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from kubekit.apimachinery.field_errors import at
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.pruning import LIST_KEYS, LIST_TYPE, property_of

# The earlier value of something that is new, or that cannot be told from its neighbours in a list.
ABSENT: Any = object()
# The path by which clients know a fault of the whole object.
ROOT = "<nil>"


class Place(NamedTuple):
    schema: Object
    value: Any
    old: Any = ABSENT
    path: str = ""

    def children(self, with_brackets: bool = True) -> Iterator[tuple[str | int, "Place"]]:
        """Each field or item that has a schema, with its name or index. A map's key goes in brackets, if wanted."""
        if type(self.value) is dict:
            yield from self._in_fields(with_brackets)
        elif type(self.value) is list and "items" in self.schema:
            yield from self._in_items()

    def _in_fields(self, with_brackets: bool) -> Iterator[tuple[str, "Place"]]:
        earlier = self.old if type(self.old) is dict else {}
        is_map = with_brackets and "properties" not in self.schema
        for name, item in self.value.items():
            if (inner := property_of(self.schema, name)) is not None:
                path = f"{self.path}[{name}]" if is_map else at(self.path, name)
                yield name, Place(inner, item, earlier.get(name, ABSENT), path)

    def _in_items(self) -> Iterator[tuple[int, "Place"]]:
        is_keyed = self.schema.get(LIST_TYPE) == "map" and type(self.old) is list
        earlier = {identity(self.schema, item): item for item in self.old} if is_keyed else {}
        for index, item in enumerate(self.value):
            was = earlier.get(identity(self.schema, item), ABSENT) if earlier else ABSENT
            yield index, Place(self.schema["items"], item, was, f"{self.path}[{index}]")

    def is_unchanged(self) -> bool:
        """The order in a list of type `map` is no change. A field that has no schema always counts as one."""
        is_paired = type(self.value) is dict or self.schema.get(LIST_TYPE) == "map"
        if not is_paired or not isinstance(self.value, dict | list):
            return is_same(self.value, self.old)
        if type(self.old) is not type(self.value) or len(self.old) != len(self.value):
            return False
        unchanged = sum(child.is_unchanged() for _, child in self.children())
        return unchanged == len(self.value)


def identity(list_schema: Object, item: Any) -> bytes:
    """What tells an item from the others in a list of type `set` or `map`."""
    if LIST_KEYS in list_schema and type(item) is dict:
        item = {key: item[key] for key in list_schema[LIST_KEYS] if key in item}
    return orjson.dumps(item, option=orjson.OPT_SORT_KEYS)


def is_same(value: Any, other: Any) -> bool:
    """Python's `==` alone takes True for 1."""
    if value != other:
        return False
    if isinstance(value, dict | list):
        return identity({}, value) == identity({}, other)
    return isinstance(value, bool) == isinstance(other, bool)
