"""One served resource: its names, its schema and its rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import orjson

from kubekit.api.resource import Resource
from kubekit.api.schema import Schema, schema_of
from kubekit.apimachinery.costly import HEAVY, compute
from kubekit.apimachinery.decoding import Decoder, Defaults
from kubekit.apimachinery.field_errors import FieldError
from kubekit.apimachinery.objects import Object, clone
from kubekit.apiserver.admission import Write
from kubekit.apiserver.registry.checks import Checks, check_object
from kubekit.apiserver.registry.strategy import Part, Strategy, take_status
from kubekit.apiserver.storage.entry import Entry, Key, encode_body, size_of
from kubekit.apiserver.storage.mirror import collection_name


@dataclass(eq=False)
class Kind:
    resource: Resource[Any]
    schema: Schema
    strategy: Strategy
    verbs: Sequence[str]
    singular: str
    short_names: Sequence[str] = ()
    categories: Sequence[str] = ()
    # By name, each with its "kind" and "verbs", and its "group" and "version" if they differ.
    subresources: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    defaults: Defaults = field(default_factory=dict)
    # None leaves all validation to the strategy.
    checks: Checks | None = None
    # If it is not the kind's name with "List" after it.
    list_kind: str = ""
    # A rule that many kinds share, besides the strategy's `validate_write`.
    check_write: Callable[[Write], Iterable[FieldError]] = lambda _: ()

    @staticmethod
    def from_table(row: Mapping[str, Any], strategy: Strategy, defaults: Defaults, checks: Checks) -> Kind:
        resource = Resource[Any](row["group"], row["version"], row["kind"], row["plural"], row["namespaced"])
        return Kind(
            resource,
            schema_of(row["type"]),
            strategy,
            row["verbs"],
            row["singular"],
            row["shortNames"],
            row["categories"],
            row["subresources"],
            defaults,
            checks,
        )

    @cached_property
    def collection(self) -> str:
        conversion = self.strategy.conversion
        return (
            conversion.collection
            if conversion
            else collection_name(self.resource.group, self.resource.plural)
        )

    @property
    def weight(self) -> int:
        """For `costly.compute`, on top of an object's own."""
        return HEAVY if self.strategy.is_costly else 0

    @cached_property
    def parts(self) -> Mapping[str, Part]:
        return ({"status": Part(take_status)} if "status" in self.subresources else {}) | dict(
            self.strategy.parts
        )

    @cached_property
    def empty_status(self) -> Object | None:
        """The status of a new object, or None if it starts with none."""
        return self.normalized({}).get("status")

    @cached_property
    def blank(self) -> Object:
        """What there is before an object is created: only the fields that the wire form always has."""
        decoded: Object = Decoder().decode(self.schema, {"metadata": {}})
        return decoded

    def faults_of(self, obj: Object) -> list[FieldError]:
        checked = self.strategy.checked_as(obj)
        found = [] if self.checks is None else check_object(self.schema, checked, self.checks)
        return [*found, *self.strategy.validate(obj)]

    def faults_of_write(self, write: Write) -> Iterable[FieldError]:
        yield from self.check_write(write)
        yield from self.strategy.validate_write(write)

    def key(self, namespace: str, name: str) -> Key:
        return Key(self.collection, namespace if self.resource.namespaced else "", name)

    def normalized(self, obj: Mapping[str, Any]) -> Object:
        """A copy in canonical form, with defaults. Raises DecodeError."""
        typed = {**obj, "kind": self.resource.kind, "apiVersion": self.resource.api_version}
        decoded: Object = Decoder(self.defaults).decode(self.schema, typed)
        return decoded

    async def objects_of(self, entries: Sequence[Entry]) -> list[Object]:
        """New copies, in the served version."""
        objects = await compute(size_of(entries), lambda: [entry.decode() for entry in entries])
        conversion = self.strategy.conversion
        if not conversion or all(map(conversion.can_skip, entries)):
            return objects
        return await conversion.from_storage(objects)

    async def object_of(self, entry: Entry) -> Object:
        return (await self.objects_of([entry]))[0]

    async def converted(self, obj: Object, target: Kind) -> Object:
        """From this version to another of the same kind, by way of the stored one."""
        if self.resource == target.resource:
            return obj
        objects = [clone(obj)]
        if self.strategy.conversion:
            objects = await self.strategy.conversion.to_storage(objects)
        if target.strategy.conversion:
            objects = await target.strategy.conversion.from_storage(objects)
        return objects[0]

    async def json_of(self, entries: Sequence[Entry]) -> list[bytes]:
        conversion = self.strategy.conversion
        if not conversion:
            return [entry.data for entry in entries]
        pending = [entry for entry in entries if not conversion.can_skip(entry)]
        objects = await self.objects_of(pending)
        converted = await compute(
            size_of(pending), lambda: dict(zip(pending, map(orjson.dumps, objects), strict=True))
        )
        return [converted.get(entry, entry.data) for entry in entries]

    async def body_of(self, obj: Object) -> bytes:
        conversion = self.strategy.conversion
        body = encode_body((await conversion.to_storage([obj]))[0] if conversion else obj)
        for character in "&<>\u2028\u2029" if self.strategy.escapes_as_go else ():
            body = body.replace(character.encode(), b"\\u%04x" % ord(character))
        return body
