"""Follows every write to the store: what exists now, who wrote it, and a digest of it all."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import orjson

from kubekit.apimachinery import clock
from kubekit.apimachinery.objects import Object, key_of
from kubekit.apiserver.storage.memory import Memory, Write
from kubeling.testing.simulation.traps import Message, serving


@dataclass(frozen=True, slots=True)
class Change:
    at: float
    resource: str  # its plural
    old: Object | None
    new: Object | None
    # None for what an API server writes of its own accord.
    request: Message | None

    @property
    def obj(self) -> Object:
        return self.new or self.old or {}

    @property
    def is_heartbeat(self) -> bool:
        return self.resource in ("leases", "apiservers")

    def __str__(self) -> str:
        verb = "deleted" if not self.new else "changed" if self.old else "created"
        return f"{self.resource} {key_of(self.obj)} {verb}"


class Ledger:
    """The truth, which no program sees: reading it costs no request and meets no fault."""

    def __init__(self) -> None:
        self.store = Memory(self._record)
        # By plural, and then by `namespace/name`.
        self.objects: dict[str, dict[str, Object]] = defaultdict(dict)
        self.by_uid: dict[str, Object] = {}
        self.listeners: list[Callable[[Change], object]] = []
        self.writes = 0
        self._digest = hashlib.sha256()

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()

    def all(self, resource: str, namespace: str | None = None) -> list[Object]:
        objects = self.objects[resource].values()
        return [obj for obj in objects if namespace in (None, obj["metadata"].get("namespace"))]

    def _record(self, write: Write) -> None:
        stored = write.kv
        self.writes += 1
        self._digest.update(b"%d %s %s\n" % (stored.mod_revision, stored.key, stored.value))
        # docs/storage.md has the layout: /registry/GROUP/PLURAL/[NAMESPACE/]NAME, a header line, and the object.
        parts = stored.key.decode().split("/", 4)
        if len(parts) < 5:
            return
        resource, key = parts[3:]
        old = self.objects[resource].pop(key, None)
        new = None
        if old:
            self.by_uid.pop(old["metadata"].get("uid"), None)
        if stored.value:
            new = self.objects[resource][key] = orjson.loads(stored.value.partition(b"\n")[2])
            new["metadata"].pop("managedFields", None)
            new["metadata"]["resourceVersion"] = str(stored.mod_revision)
            self.by_uid[new["metadata"].get("uid")] = new
        change = Change(clock.monotonic(), resource, old, new, serving.get())
        for listener in self.listeners:
            listener(change)
