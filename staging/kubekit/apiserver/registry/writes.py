"""Create, update and delete, for every kind.

Each write goes through the same steps:

1. *Mutating admission* may change the object. It adds a pod's service account, for example.
2. The kind's strategy sets what the server owns, such as the uid, and *validation* looks for faults.
3. *Validating admission* may still refuse it, as a quota does.
4. One *compare-and-swap* stores it, on the condition that nobody has written the object since we read it.

Nothing is locked. A write that loses the swap starts over from the newer object. But if the client has said which
`resourceVersion` it saw, it gets a Conflict, and must read and decide again. This is called optimistic concurrency,
and it is how many controllers share one object without overwriting each other.

Upstream's twin is `Store`, in k8s.io/apiserver/pkg/registry/generic/registry.
"""

import contextlib
import itertools
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import TypeVar

from kubekit.apimachinery import clock, names
from kubekit.apimachinery.costly import attempt, compute, weight_of
from kubekit.apimachinery.decoding import DecodeError
from kubekit.apimachinery.errors import (
    AlreadyExists,
    BadRequest,
    Conflict,
    Invalid,
    NotFound,
    StatusError,
    Unclassified,
)
from kubekit.apimachinery.field_errors import Errors, FieldError, invalid
from kubekit.apimachinery.objects import Object, clone, is_terminating
from kubekit.apimachinery.ownership.managers import Manager, Ownership, differs_only_in_times
from kubekit.apiserver.admission import Admission, Write
from kubekit.apiserver.registry import deletion, metadata
from kubekit.apiserver.registry.checks import OWN_METADATA
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.registry.versions import others_in_use, views_of
from kubekit.apiserver.storage.cache import Cache
from kubekit.apiserver.storage.entry import Entry
from kubekit.apiserver.storage.store import Damaged, Stale

T = TypeVar("T")
# Makes the wanted object from the stored one, which it must leave alone. It may be called again.
Edit = Callable[[Object], Awaitable[Object]]

_NAME_ATTEMPTS = 8
_MAX_ERRORS = 200
# By subresource, for a kind that has a `status` one.
_CANNOT_CHANGE = {"": ("status",), "scale": ("status",), "status": ("spec",)}
_MODIFIED = "the object has been modified; please apply your changes to the latest version and try again"


@dataclass
class Deleted:
    entry: Entry
    gone: bool  # False while a grace period or a finalizer keeps it


@dataclass
class Writer:
    """Carries out writes. The objects that it is given must be in the form that `Kind.normalized` returns."""

    cache: Cache
    admission: Admission
    # Every version of a kind's objects.
    versions_of: Callable[[Kind], Sequence[Kind]] = lambda _: ()

    async def create(self, kind: Kind, write: Write, obj: Object) -> Entry:
        """Stores a new object. With `generateName`, it tries other names while one is taken."""
        meta = obj["metadata"]
        if meta.get("resourceVersion", "0") != "0" and not write.dry_run:
            raise BadRequest("resourceVersion should not be set on objects to be created")
        _place(kind, write, meta)
        write.operation = "CREATE"
        write.old = None
        if kind.strategy.only_stored:
            write.warnings.append(f"Kubeling stores {kind.resource.qualified_name}, but nothing acts on them")
        write.weight = weight_of(obj)
        if write.manager:
            ownership = self.ownership(kind, write, "Update")
            await compute(kind.weight + write.weight, ownership.record_update, kind.blank, obj)
        if "name" not in meta and "generateName" in meta:
            for _ in range(_NAME_ATTEMPTS):
                with contextlib.suppress(AlreadyExists):
                    return await self._create(kind, write, clone(obj))
        return await self._create(kind, write, obj)

    async def update(self, kind: Kind, write: Write, edit: Edit) -> Entry:
        """Updates the object, or the part of it that `write.subresource` names."""
        write.operation = "UPDATE"
        return await self._with_current(kind, write, lambda current: self._update(kind, write, current, edit))

    async def delete(self, kind: Kind, write: Write) -> Deleted:
        """Removes the object or, while a finalizer or a grace period keeps it, marks it as being deleted."""
        write.operation = "DELETE"
        return await self._with_current(kind, write, lambda current: self._delete(kind, write, current))

    async def delete_if_damaged(self, kind: Kind, write: Write) -> bool:
        """Removes a stored value that is no object. It has no finalizers, and admission has nothing to see."""
        key = kind.key(write.namespace, write.name)
        cached = self.cache.collection(key.collection).get(key.namespace, key.name)
        if cached or write.options.get("preconditions"):  # those are about an object
            return False
        try:
            await self.cache.read(key)
        except Damaged as damaged:
            if not write.dry_run:
                await self.cache.await_own_write(await self.cache.store.delete_damaged(damaged))
            return True
        return False

    def ownership(self, kind: Kind, write: Write, operation: str) -> Ownership:
        """The bookkeeping of `metadata.managedFields` for this write: who has set which field."""
        manager = Manager(write.manager, operation, kind.resource.api_version, write.subresource)
        ignored = kind.strategy.unowned
        if "status" in kind.parts and not kind.strategy.owns_all_it_sends:
            ignored += _CANNOT_CHANGE.get(write.subresource, ())
        if part := kind.parts.get(write.subresource):
            ignored += tuple(f"metadata.{name}" for name in part.unowned_metadata)
        return Ownership(kind.schema, manager, clock.timestamp(), ignored)

    async def _create(self, kind: Kind, write: Write, obj: Object) -> Entry:
        write.new = obj
        write.name = obj["metadata"].get("name", "")
        await self.admission.mutate(write)
        await compute(kind.weight + write.weight, _prepare_creation, kind, write, clock.timestamp())
        await attempt(kind.weight + write.weight, _validate_creation, kind, write)
        async with self._claims(kind, write):
            await self.admission.validate(write)
            try:
                return await self._commit(kind, write, None)
            except Stale:
                raise AlreadyExists.of(kind.resource, write.name) from None

    async def _update(self, kind: Kind, write: Write, current: Entry, edit: Edit) -> Entry:
        old = write.old = await kind.object_of(current)
        write.new = await edit(old)
        write.weight = len(current.data) + weight_of(write.new)
        _check_identity(kind, write)
        if write.manager:
            views = await views_of(kind, others_in_use(kind, self.versions_of(kind), old), old, write.new)
            ownership = self.ownership(kind, write, "Update")
            await compute(kind.weight + write.weight, ownership.record_update, old, write.new, views)
        await self.admission.mutate(write)
        await compute(kind.weight + write.weight, _prepare_update, kind, write)
        await attempt(kind.weight + write.weight, _validate_update, kind, write)
        new = write.new
        if is_terminating(old) and deletion.may_go(kind, new):  # this update removes the last finalizer
            await self.admission.validate(write)
            gone = await self._remove(kind, write, current)
            return Entry.of(gone.key, gone.version, await kind.body_of(new))
        async with self._claims(kind, write):
            await self.admission.validate(write)
            return await self._commit(kind, write, current)

    async def _delete(self, kind: Kind, write: Write, current: Entry) -> Deleted:
        write.new = None
        write.old = await kind.object_of(current)
        write.weight = len(current.data)
        deletion.check_preconditions(kind, write)
        await self.admission.mutate(write)
        await self.admission.validate(write)
        write.new = deletion.marked(kind, write.old, write.options, clock.now())
        if not deletion.may_go(kind, write.new):
            return Deleted(await self._commit(kind, write, current), gone=False)
        if kind.strategy.grace_period:
            # A pod is marked first, so that watchers and the answer show which period was granted.
            marked = await self._commit(kind, write, current)
            if write.dry_run:
                return Deleted(marked, gone=True)
            return Deleted(await self._remove_marked(kind, write, marked), gone=True)
        return Deleted(await self._remove(kind, write, current), gone=True)

    async def _remove_marked(self, kind: Kind, write: Write, marked: Entry) -> Entry:
        """A kubelet that sees the mark may remove the pod first, and a new pod may even take its name."""
        current = marked
        while True:
            try:
                return await self._remove(kind, write, current)
            except Stale as lost:
                if lost.current is None:
                    return marked
                current = lost.current
            stored = await kind.object_of(current)
            if stored["metadata"]["uid"] != write.old["metadata"]["uid"]:
                return marked

    async def _with_current(self, kind: Kind, write: Write, change: Callable[[Entry], Awaitable[T]]) -> T:
        """Calls `change` with the stored object, and again for as long as that proves to be out of date.

        It begins with the cached one. The swap, or a second look after a refusal, proves it current.
        """
        key = kind.key(write.namespace, write.name)
        cached = self.cache.collection(key.collection).get(key.namespace, key.name)
        current = cached or await self.cache.read(key)
        while current:
            try:
                return await change(current)
            except Stale as lost:
                current = lost.current
            except StatusError as refusal:
                latest = await self.cache.read(key) if refusal.code < 500 else current
                if latest and latest.version == current.version:
                    raise
                current = latest
        raise NotFound.of(kind.resource, write.name)

    async def _commit(self, kind: Kind, write: Write, current: Entry | None) -> Entry:
        """Stores `write.new`, unless it changes nothing or is a dry run. Raises Stale if another write was first."""
        key = kind.key(write.namespace, write.name)
        if current and differs_only_in_times(write.new, write.old) and not self._is_outdated(kind, current):
            await self._confirm(kind, write, current)
            return current
        body = await kind.body_of(write.new)
        if write.dry_run:
            await self._confirm(kind, write, current)
            return Entry.of(key, current.version, body) if current else Entry(key, 0, body)
        entry = await self.cache.store.put(key, body, current, write.user.name)
        # So that the writer's next request sees it everywhere.
        await self.cache.await_own_write(entry.version)
        return entry

    def _is_outdated(self, kind: Kind, entry: Entry) -> bool:
        """Whether even an unchanged object must be rewritten, to get a new encryption key or storage version."""
        conversion = kind.strategy.conversion
        return self.cache.store.has_old_seal(entry) or bool(conversion and conversion.is_outdated(entry))

    async def _remove(self, kind: Kind, write: Write, current: Entry) -> Entry:
        write.new = None
        if write.dry_run:
            await self._confirm(kind, write, current)
            return current
        async with self._claims(kind, write):
            entry = await self.cache.store.delete(current, write.user.name)
        await self.cache.await_own_write(entry.version)
        self.cache.collection(entry.key.collection).name_deleter(entry.version, write.user.name)
        return entry

    async def _confirm(self, kind: Kind, write: Write, current: Entry | None) -> None:
        """Raises Stale if the object has changed. It stands in for the swap when nothing is written."""
        latest = await self.cache.read(kind.key(write.namespace, write.name))
        if (latest and latest.version) != (current and current.version):
            raise Stale(latest)

    @staticmethod
    def _claims(kind: Kind, write: Write) -> AbstractAsyncContextManager[None]:
        return kind.strategy.claims(write) if kind.strategy.claims else contextlib.nullcontext()


def _prepare_creation(kind: Kind, write: Write, now: str) -> None:
    """Sets what the server owns in the new object."""
    strategy = kind.strategy
    obj = write.new
    meta = obj["metadata"]
    _place(kind, write, meta)
    if "name" not in meta and "generateName" in meta:
        meta["name"] = metadata.generated_name(meta["generateName"])
    write.name = meta.get("name", "")
    metadata.initialize(meta, now)
    if "status" in kind.parts and not strategy.creates_with_status:
        _reset_status(kind, obj)
    if strategy.generation_of and strategy.first_generation:
        meta["generation"] = strategy.first_generation
    _prepare(kind, write)


def _validate_creation(kind: Kind, write: Write) -> None:
    obj = write.new
    of_metadata = metadata.validate_new(obj["metadata"], kind.strategy.check_name)
    of_kind = itertools.chain(kind.faults_of(obj), kind.strategy.validate_creation(obj))
    _require_valid(kind, write, of_metadata, of_kind, kind.faults_of_write(write))
    _warn(kind, write)


def _prepare_update(kind: Kind, write: Write) -> None:
    """Keeps from the old object what this write may not change."""
    old = write.old
    if part := kind.parts.get(write.subresource):
        write.new = part.take(write.new, old)
    elif "status" in kind.parts and write.subresource in ("", "scale"):
        write.new.pop("status", None)
        if "status" in old:
            write.new["status"] = clone(old["status"])
    meta = write.new["metadata"]
    metadata.carry_over(meta, old["metadata"])
    switched_off = kind.strategy.switched_off
    changed_as_sent = switched_off and switched_off.counts_as_change and _spec_changed(kind, write)
    _prepare(kind, write)
    # A controller may annotate through `status`, and a scheduler binds: neither asks for anything new.
    may_change_spec = write.subresource not in ("status", "binding")
    if may_change_spec and (changed_as_sent or _spec_changed(kind, write)):
        meta["generation"] = old["metadata"].get("generation", 0) + 1


def _validate_update(kind: Kind, write: Write) -> None:
    _require_valid(
        kind, write, _faults_of_metadata(kind, write), _new_faults(kind, write), kind.faults_of_write(write)
    )
    _warn(kind, write)


def _faults_of_metadata(kind: Kind, write: Write) -> Errors:
    new = write.new["metadata"]
    old = write.old["metadata"]
    part = kind.parts.get(write.subresource)
    yield from metadata.validate_change(new, old)
    if new.get("generateName") != old.get("generateName"):
        is_strict = part.checks_metadata == "wholly" if part else kind.strategy.rechecks_prefix
        yield from metadata.validate_prefix(
            new, kind.strategy.check_name if is_strict else names.path_segment
        )
    # Any other write has this rule applied with those of the whole object.
    rule = (kind.checks or {}).get(OWN_METADATA) if write.subresource == "status" else None
    if (
        rule
        and part
        and part.checks_metadata != "generally"
        and new.get("finalizers") != old.get("finalizers")
    ):
        yield from rule(new, "metadata")


def _prepare(kind: Kind, write: Write) -> None:
    write.warnings += metadata.drop_repeated_owners(write.new["metadata"])
    if kind.strategy.switched_off:
        kind.strategy.switched_off.drop(write.new, write.old)
    if kind.strategy.prepare:
        kind.strategy.prepare(write)


def _warn(kind: Kind, write: Write) -> None:
    if kind.strategy.warn:
        write.warnings += itertools.islice(kind.strategy.warn(write), _MAX_ERRORS)


def _spec_changed(kind: Kind, write: Write) -> bool:
    """A controller compares `generation` with its `observedGeneration` to tell whether it has seen this."""
    spec_of = kind.strategy.generation_of
    return spec_of is not None and spec_of(write.new) != spec_of(write.old)


def _place(kind: Kind, write: Write, meta: Object) -> None:
    """Gives the object the namespace of the request's path."""
    if not kind.resource.namespaced:
        meta.pop("namespace", None)
    elif meta.setdefault("namespace", write.namespace) != write.namespace:
        raise BadRequest(
            "the namespace of the provided object does not match the namespace sent on the request"
        )


def _check_identity(kind: Kind, write: Write) -> None:
    """Refuses an update that is for another object, or for an older version of this one."""
    new = write.new["metadata"]
    old = write.old["metadata"]
    _place(kind, write, new)
    if new.get("name") != write.name:
        name = new.get("name", "")
        raise BadRequest(f"the name of the object ({name}) does not match the name on the URL ({write.name})")
    if new.get("resourceVersion", "0") == "0" and kind.strategy.update_needs_version:
        _require_valid(
            kind, write, [invalid("metadata.resourceVersion", 0, "must be specified for an update")]
        )
    require_readable_version(new)
    if new.get("resourceVersion", "0") not in ("0", old["resourceVersion"]):
        raise Conflict.of(kind.resource, write.name, _MODIFIED)


def require_readable_version(meta: Object) -> None:
    version = meta.get("resourceVersion", "0")
    if not (version.isascii() and version.isdigit()):
        raise Unclassified(f"metadata.resourceVersion must be a number, not {version[:100]!r}")


def _new_faults(kind: Kind, write: Write) -> list[FieldError]:
    """An update is not blamed for a fault that the stored object has too. This is called *ratcheting*.

    Without it, an object that was stored under milder rules could never lose its finalizers, and so never go.
    """
    if write.subresource and write.subresource in kind.strategy.handlers:
        return []  # such as a pod's binding, which exists to change what an update may not
    part = kind.parts.get(write.subresource)
    validate_change = part.validate if part else kind.strategy.validate_update
    of_object = [] if write.subresource == "status" else kind.faults_of(write.new)
    of_change = list(validate_change(write.new, write.old))
    # The rules of a custom resource do their own ratcheting.
    if kind.checks is None or not (of_object or of_change):
        return of_object + of_change
    old = write.old
    with contextlib.suppress(DecodeError):
        old = kind.normalized(old)  # it may have been stored before one of its fields had a default
    inherited = set(validate_change(old, old) if write.subresource == "status" else kind.faults_of(old))
    return [fault for fault in (*of_object, *validate_change(write.new, old)) if fault not in inherited]


def _reset_status(kind: Kind, obj: Object) -> None:
    obj.pop("status", None)
    if (empty := kind.empty_status) is not None:
        obj["status"] = clone(empty)


def _require_valid(kind: Kind, write: Write, *checks: Iterable[FieldError]) -> None:
    if errors := list(itertools.islice(itertools.chain(*checks), _MAX_ERRORS)):
        raise Invalid.of(kind.resource.group, kind.resource.kind, write.name, errors)
