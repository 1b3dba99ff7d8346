"""Makes edits from the schema table, so that every field of every kind gets values, good and bad.

Values drawn blindly would nearly all be refused for the same few reasons. So an edit starts from a valid object,
and makes the way to its field out of valid parts. examples.yaml has such objects and parts by the name of their
type, and words.yaml has values that mean something in a field of a certain name.
"""

import pathlib
import random
from collections.abc import Iterator
from functools import cache
from typing import Any

from kubekit.api.schema import ANY, Field, Schema
from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.objects import Object, clone

from .cases import Edit, Path, edited, places, value_at

# The fields on the way from an object to one field in it, each with the name of the type that has it.
Route = tuple[tuple[str, Field], ...]

_LEFT_ALONE = ("apiVersion", "kind")
_NEVER = ("managedFields", "selfLink", "namespace")
_JSON_TYPES = {str: "string", int: "int32", bool: "bool", float: "double"}
_DEEPEST_RECURSION = 2


@cache
def _table(file: str) -> dict[str, list[Any]]:
    """A key of the file may have several names in it."""
    table = yaml_codec.load_file(pathlib.Path(__file__).with_name(file))
    return {name: values for names, values in table.items() for name in names.split()}


def examples() -> dict[str, list[Any]]:
    return _table("examples.yaml")


def _words() -> dict[str, list[Any]]:
    return _table("words.yaml")


@cache
def routes_in(schema: Schema) -> list[Route]:
    return list(_routes(schema, ()))


def _routes(schema: Schema, way: Route) -> Iterator[Route]:
    for field in schema.fields.values():
        if not way and field.name in _LEFT_ALONE:
            continue
        if len(way) == 1 and way[0][1].name == "metadata" and field.name in _NEVER:
            continue
        route = (*way, (schema.name, field))
        yield route
        inner = field.schema.element or field.schema
        repeats = sum(owner == inner.name for owner, _ in route)
        if field.name not in _NEVER and repeats < _DEEPEST_RECURSION:
            yield from _routes(inner, route)


class Generator:
    def __init__(self, chance: random.Random) -> None:
        self._chance = chance

    def set_field(self, obj: Object, route: Route, valid: bool = False) -> list[Edit]:
        """Edits that give the route's last field a value, and first make what is missing on the way."""
        edits: list[Edit] = []
        path: Path = []
        for owner, field in route[:-1]:
            path.append(field.name)
            if not value_at(obj, path):
                edits += self._make_room(obj, path, owner)
                edits.append([list(path), self._valid(owner, field, field.schema)])
                obj = edited(obj, edits)
            holder = value_at(obj, path)
            if field.schema.kind == "list":
                path.append(self._chance.randrange(len(holder)) if isinstance(holder, list) else 0)
            elif field.schema.kind == "map":
                path.append(self._chance.choice(list(holder)) if isinstance(holder, dict) else "a")
        owner, field = route[-1]
        value = self._valid(owner, field, field.schema) if valid else self._any(owner, field, field.schema)
        return [*edits, [[*path, field.name], value]]

    def _make_room(self, obj: Object, path: Path, owner: str) -> list[Edit]:
        """Of some fields only one may be set. Mostly, the one that is there goes."""
        present = value_at(obj, path[:-1])
        rivals = _words().get(f"<one-of:{owner.rpartition('.')[2]}>", [])
        if not isinstance(present, dict) or path[-1] not in rivals or self._chance.random() < 0.1:
            return []
        return [[[*path[:-1], name]] for name in present if name in rivals]

    def damage(self, obj: Object, schema: Schema, below: str = "") -> list[Edit]:
        """Removes, repeats or replaces one of the values that the object has."""
        choices = [
            (path, value)
            for path, value in places(obj)
            if path[0] not in _LEFT_ALONE and path != ["metadata"] and below in ("", path[0])
        ]
        if not choices:
            return []
        path, value = self._chance.choice(choices)
        roll = self._chance.random()
        if roll < 0.25:
            return [[path]]
        if isinstance(value, list) and value and roll < 0.6:
            return [[path, [*value, value[0]] if roll < 0.5 else value[::-1]]]
        if isinstance(value, dict) and roll < 0.4:
            return [[[*path, self._chance.choice(["odd key!", "other"])], "1"]]
        return [[path, self._any(*_described(schema, path, value))]]

    def _valid(self, owner: str, field: Field, schema: Schema) -> Any:
        """Valid as far as can be told without knowing the rules."""
        pick = self._chance.choice
        if schema.name in examples():
            return clone(pick(examples()[schema.name]))
        if schema.kind == "struct":
            wanted = [each for each in schema.fields.values() if each.required]
            return {each.name: self._valid(schema.name, each, each.schema) for each in wanted}
        if schema.element and schema.kind == "list":
            return [self._valid(owner, field, schema.element)]
        if schema.element:
            key = _words_for(owner, field, "{}")[:1] or ["a"]
            return {key[0]: self._valid(owner, field, schema.element)}
        if field.enum:
            return pick(field.enum)
        return (_fitting(_words_for(owner, field), schema) or _usual(schema))[0]

    def _any(self, owner: str, field: Field, schema: Schema) -> Any:
        pick = self._chance.choice
        roll = self._chance.random()
        if roll < 0.03:
            return pick(_words()["<any>"])
        if schema.kind == "struct":
            return {} if roll < 0.4 else self._valid(owner, field, schema)
        if schema.element and schema.kind == "list":
            return self._any_list(owner, field, schema.element)
        if schema.element:
            keys = _words_for(owner, field, "{}") or _words()["<key>"]
            return {pick(keys): self._any(owner, field, schema.element) for _ in range(pick([0, 1, 1, 1, 2]))}
        if field.enum and roll < 0.9:
            return pick([*field.enum, *field.enum, "", "Bogus"])
        meaningful = _fitting(_words_for(owner, field), schema)
        return pick(meaningful if meaningful and roll < 0.7 else _usual(schema))

    def _any_list(self, owner: str, field: Field, element: Schema) -> list[Any]:
        first = self._any(owner, field, element)
        second = self._valid(owner, field, element)
        shapes = [[], [first], [first], [first], [second, first], [second, first], [second, second]]
        if self._chance.random() < 0.03:
            return [second] * self._chance.choice([5, 33, 65])
        return self._chance.choice(shapes)


def _described(schema: Schema, path: Path, value: Any) -> tuple[str, Field, Schema]:
    """The type that has the last field of a path, that field, and the schema of the value."""
    owner = ""
    field = Field("", ANY)
    for step in path:
        if isinstance(step, str) and not schema.element:
            owner = schema.name
            field = schema.fields.get(step) or Field(step, ANY)
        schema = schema.child(str(step))
    if schema is ANY:
        schema = Schema(_JSON_TYPES.get(type(value), "any"))
    return owner, field, schema


def _words_for(owner: str, field: Field, suffix: str = "") -> list[Any]:
    """With the suffix `{}`, the keys of a map."""
    name = field.name + suffix
    return _words().get(f"{owner.rpartition('.')[2]}.{name}") or _words().get(name, [])


def _fitting(words: list[Any], schema: Schema) -> list[Any]:
    """Fields of one name may have several types."""
    if schema.kind in ("IntOrString", "Quantity"):
        return words
    wanted = {"string": str, "bytes": str, "int32": int, "int64": int}.get(schema.kind)
    return [word for word in words if type(word) is wanted]


def _usual(schema: Schema) -> list[Any]:
    return _words().get(f"<{schema.kind}>") or _words()["<any>"]


def meaningful_values(owner: str, field: Field) -> list[Any]:
    """All that words.yaml has for a field. For a list, each is a list of one."""
    words = _words_for(owner, field)
    if field.schema.kind == "list" and field.schema.element:
        return [[word] for word in _fitting(words, field.schema.element)]
    return _fitting(words, field.schema)
