"""An informer: a local copy of all objects of one resource, kept current by list and watch.

Every program but the API server sees the cluster through informers. It lists once, and from then on the server
sends it each change. So reading costs nothing, and a program can be told of a change at once, without polling.

Guaranteed: the copy moves only forward; handlers are called in order, after the copy and its indexes have changed;
and after a lost watch they hear of every difference. Not guaranteed: that they see every intermediate state, or
that two informers are equally recent.

Upstream's twin is client-go's `SharedIndexInformer`, with its reflector and its indexer.
"""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic

import orjson

from kubekit.api.resource import Resource, T
from kubekit.api.resources import NODES, PODS
from kubekit.apimachinery import chance, clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.errors import ApiError, Expired
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import join_key, key_of, share_equal_parts
from kubekit.apimachinery.tasks import unwrapped_group
from kubekit.client.rest import JSON, TRAFFIC, Client

log = get_logger(__name__)

_EARLY_FAILURES = 5

# Called with (None, new) for an addition, (old, new) for a change and (last, None) for a deletion.
Handler = Callable[[T | None, T | None], object]


class CacheMutated(Exception):
    """Someone changed a shared object. Looked for only when KUBE_CACHE_MUTATION_DETECTOR=true."""


class Index(Generic[T]):
    """The cached objects, by values that a function derives from each."""

    def __init__(self, values_of: Callable[[T], Iterable[str]]) -> None:
        self._values_of = values_of
        self._objects: dict[str, dict[str, T]] = {}

    def get(self, value: str) -> list[T]:
        return list(self._objects.get(value, {}).values())

    def replace(self, key: str, old: T | None, new: T | None) -> None:
        for value in set(self._values_of(old)) if old else ():
            del self._objects[value][key]
            if not self._objects[value]:
                del self._objects[value]
        if new:
            for value in self._values_of(new):
                self._objects.setdefault(value, {})[key] = new


class Informer(Generic[T]):
    """The copy of one resource. Its objects are shared between all readers: never change one."""

    def __init__(
        self,
        client: Client,
        resource: Resource[T],
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        accept: str = JSON,
    ) -> None:
        self.resource = resource
        self.synced = asyncio.Event()
        self._client = client
        self._namespace = namespace
        self._request: dict[str, Any] = {"labels": labels, "fields": fields, "accept": accept}
        self._objects: dict[str, T] = {}
        self._indexes: dict[Callable[[T], Iterable[str]], Index[T]] = {}
        self._handlers: list[Handler[T]] = []
        self._are_alike = resource in (PODS, NODES)
        self._latest: T | None = None
        self._version = 0
        self._advanced = asyncio.Event()
        detect = os.environ.get("KUBE_CACHE_MUTATION_DETECTOR") == "true"
        self._pristine: dict[str, bytes] | None = {} if detect else None

    @property
    def objects(self) -> Mapping[str, T]:
        """By `namespace/name`. A live view: do not iterate over it across an await."""
        return self._objects

    def get(self, namespace: str, name: str) -> T | None:
        return self._objects.get(join_key(namespace, name))

    def all(self) -> list[T]:
        return list(self._objects.values())

    def in_namespace(self, namespace: str) -> list[T]:
        return self.index(_namespace_of).get(namespace)

    def index(self, values_of: Callable[[T], Iterable[str]]) -> Index[T]:
        """An index by the values that a function gives for each object. The same function gives the same index."""
        if values_of not in self._indexes:
            index = self._indexes[values_of] = Index(values_of)
            for key, obj in self._objects.items():
                index.replace(key, None, obj)
        return self._indexes[values_of]

    def on_change(self, handler: Handler[T]) -> None:
        """Has `handler` called for each change, and now for what is cached already. It must not block."""
        self._handlers.append(handler)
        for obj in self.all():
            handler(None, obj)

    async def reach(self, resource_version: int) -> None:
        """Waits until the copy includes a given write, which its selectors must not hide."""
        while self._version < resource_version:
            await self._advanced.wait()

    async def run(self) -> None:
        """Lists and then watches, forever. After a failure it resumes the watch if it can, and lists again if not."""
        backoff = Backoff(0.1, 5, jitter=0.5)
        must_list = True
        while True:
            started = clock.monotonic()
            try:
                if must_list:
                    await self._relist()
                    must_list = False
                await self._watch()
            except Expired:
                must_list = True
            except ApiError as error:
                report = log.warning if backoff.failures % 10 == 1 else log.v(2).info
                report("Watch failed", resource=self.resource.qualified_name, err=str(error))
            if clock.monotonic() - started > 10:
                backoff.reset()
            else:
                # Its first retries count as work, so that no skip of time begins while a program is still blind.
                with TRAFFIC if backoff.failures < _EARLY_FAILURES else contextlib.nullcontext():
                    await asyncio.sleep(backoff.next_delay())

    def observe(self, key: str, new: T | None, last: T | None = None) -> None:
        """Records one change. `last` is a deleted object's final state, where that is known."""
        old = self._objects.get(key)
        if old and new and old["metadata"].get("uid") != new["metadata"].get("uid"):
            self.observe(key, None)  # deleted and made again while we were not watching
            old = None
        if old is None and new is None:
            return
        self._check_unchanged(key, old, new)
        if new is None:
            del self._objects[key]
        else:
            self._objects[key] = new
        for index in self._indexes.values():
            index.replace(key, old, new)
        for handler in self._handlers:
            try:
                handler(last or old, new)
            except Exception as error:
                log.error("A change handler failed", error, trace=True, kind=self.resource.kind, key=key)

    async def _relist(self) -> None:
        """Replaces the copy with a fresh list, and tells the handlers of the differences."""
        listed = await self._client.list(self.resource, self._namespace, **self._request)
        current = {key_of(obj): obj for obj in listed.items}
        for key in sorted(self._objects.keys() - current.keys()):
            self.observe(key, None)
        for key, obj in current.items():
            known = self._objects.get(key)
            if not known or known["metadata"]["resourceVersion"] != obj["metadata"]["resourceVersion"]:
                self.observe(key, self._compacted(key, obj))
        self._advance(listed.resource_version)
        self.synced.set()

    async def _watch(self) -> None:
        """Applies changes until the server ends the watch."""
        events = self._client.watch(
            self.resource,
            self._namespace,
            resource_version=str(self._version),
            seconds=chance.source().randint(300, 600),
            **self._request,
        )
        async with contextlib.aclosing(events):
            async for event_type, obj in events:
                if event_type == "DELETED":
                    self.observe(key_of(obj), None, last=_trimmed(obj))
                elif event_type != "BOOKMARK":
                    key = key_of(obj)
                    self.observe(key, self._compacted(key, obj))
                self._advance(obj["metadata"]["resourceVersion"])

    def _compacted(self, key: str, obj: T) -> T:
        """A cluster's pods are much alike, and so are its nodes. Sharing what is equal halves their memory."""
        _trimmed(obj)
        if self._are_alike:
            share_equal_parts(obj, self._objects.get(key) or self._latest)
            self._latest = obj
        return obj

    def _advance(self, resource_version: str) -> None:
        self._version = int(resource_version or 0)
        self._advanced.set()
        self._advanced.clear()

    def _check_unchanged(self, key: str, old: T | None, new: T | None) -> None:
        if self._pristine is None:
            return
        if old is not None and self._pristine.pop(key) != orjson.dumps(old):
            raise CacheMutated(f"the cached {self.resource.kind} {key} was changed in place")
        if new is not None:
            self._pristine[key] = orjson.dumps(new)


class Informers:
    """One informer for each resource, shared by all the parts of a program."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._informers: dict[tuple[Resource[Any], str], Informer[Any]] = {}
        self._unstarted: asyncio.Queue[Informer[Any]] = asyncio.Queue()

    def __contains__(self, resource: Resource[Any]) -> bool:
        return (resource, "") in self._informers

    def of(self, resource: Resource[T], fields: str = "") -> Informer[T]:
        key = resource, fields
        if key not in self._informers:
            self._informers[key] = Informer(self._client, resource, fields=fields)
            self._unstarted.put_nowait(self._informers[key])
        return self._informers[key]

    async def run(self) -> None:
        """Runs every informer, those that are asked for later too."""
        async with unwrapped_group() as group:
            while True:
                group.create_task((await self._unstarted.get()).run())

    async def wait_until_synced(self) -> None:
        for informer in list(self._informers.values()):
            await informer.synced.wait()


def _namespace_of(obj: Mapping[str, Any]) -> list[str]:
    return [obj["metadata"].get("namespace", "")]


def _trimmed(obj: T) -> T:
    # Often half of an object. An update that leaves it out keeps what the server has.
    obj["metadata"].pop("managedFields", None)
    return obj
