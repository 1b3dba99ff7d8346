"""Deletes dependents, and finishes the foreground and orphaning deletions that the API server began.

The graph may be behind, so it is never trusted to say that an owner is absent, and every write holds
only for the version of the object that was judged.
"""

from enum import Enum, auto

from kubekit.api.meta_v1 import OwnerReference
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object, is_terminating
from kubekit.controller import Context, Loop
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.batches import in_batches
from kubeling.controller.housekeeping.garbage.graph import FOREGROUND, ORPHAN, Graph, Item, awaits, owners_of
from kubeling.controller.housekeeping.garbage.monitors import Monitors
from kubeling.controller.metadata import (
    delete,
    finalizers_of,
    name_of,
    namespace_of,
    patch_metadata,
    uid_of,
    with_finalizer,
)

_UNWATCHED_OWNER_SECONDS = 10


class Owner(Enum):
    PRESENT = auto()
    WAITING = auto()  # for its dependents to be deleted
    ABSENT = auto()


class GarbageCollector(Loop):
    """Its queue holds uids, since its objects are of every kind."""

    workers = 20

    rules = (
        "read delete patch update on * in *",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context.name)
        self._client = context.client
        self._events = context.events
        self._graph = Graph()
        self._monitors = Monitors(context, self._graph, self.queue.add)

    async def side_work(self) -> None:
        await self._monitors.run()

    async def sync(self, uid: str) -> None:
        await self._monitors.settled.wait()
        item = self._graph.items.get(uid)
        if item is None:
            return
        if awaits(item.obj, ORPHAN):
            await in_batches(lambda each: self._disown(each, {uid}), self._graph.dependents_of(uid))
            await self._release(item, ORPHAN)
        elif awaits(item.obj, FOREGROUND):
            if not self._graph.is_blocked(uid):
                await self._release(item, FOREGROUND)
        elif owners_of(item.obj) and not is_terminating(item.obj):
            await self._collect(item)

    async def _collect(self, item: Item) -> None:
        owners = {reference["uid"]: await self._look_up(item, reference) for reference in owners_of(item.obj)}
        if Owner.PRESENT in owners.values():
            if leaving := {uid for uid, state in owners.items() if state is not Owner.PRESENT}:
                await self._disown(item, leaving)
            return
        dependents = self._graph.dependents_of(uid_of(item.obj))
        finalizers = finalizers_of(item.obj)
        if Owner.WAITING in owners.values() and dependents:
            policy = "Foreground"
            if any(
                awaits(each.obj, FOREGROUND) for each in dependents
            ):  # perhaps a cycle, which would never end
                unblocked = [{**reference, "blockOwnerDeletion": False} for reference in owners_of(item.obj)]
                item = item._replace(obj=await patch_metadata(self._client, *item, ownerReferences=unblocked))
        else:
            policy = (
                "Orphan"
                if ORPHAN in finalizers
                else "Foreground"
                if FOREGROUND in finalizers
                else "Background"
            )
        version = item.obj["metadata"]["resourceVersion"]
        await delete(self._client, *item, propagation=policy, resource_version=version)

    async def _look_up(self, item: Item, reference: OwnerReference) -> Owner:
        uid = reference["uid"]
        namespace = namespace_of(item.obj)
        known = self._graph.items.get(uid)
        if known and (known.resource.kind, name_of(known.obj)) == (reference["kind"], reference["name"]):
            if namespace_of(known.obj) in ("", namespace):
                return _state_of(known.obj)
            self._complain_of_namespace(item, reference)
        resource = self._monitors.discovery.find(reference["apiVersion"], reference["kind"])
        if resource and resource.namespaced and not namespace:
            return Owner.PRESENT  # a cluster-scoped object cannot say where such an owner is
        if uid in self._graph.deleted:
            return Owner.ABSENT
        if resource is None:
            raise NotFound(f"the owner's kind {reference['apiVersion']}/{reference['kind']} is not served")
        live = await self._client.find(resource, namespace, reference["name"])
        if not live or uid_of(live) != uid:
            return Owner.ABSENT
        self.queue.add_after(uid_of(item.obj), _UNWATCHED_OWNER_SECONDS)  # we might not hear of its deletion
        return _state_of(live)

    def _complain_of_namespace(self, item: Item, reference: OwnerReference) -> None:
        owner = f"{reference['apiVersion']}/{reference['kind']}, name: {reference['name']}, uid: {reference['uid']}"
        subject = {**item.obj, "apiVersion": item.resource.api_version, "kind": item.resource.kind}
        message = f'ownerRef [{owner}] does not exist in namespace "{namespace_of(item.obj)}"'
        self._events.warning(subject, "OwnerRefInvalidNamespace", message)

    async def _disown(self, item: Item, owners: set[str]) -> None:
        kept = [reference for reference in owners_of(item.obj) if reference["uid"] not in owners]
        await patch_metadata(self._client, *item, ownerReferences=kept)

    async def _release(self, item: Item, finalizer: str) -> None:
        await patch_metadata(
            self._client, *item, finalizers=with_finalizer(item.obj, finalizer, present=False)
        )


def _state_of(owner: Object) -> Owner:
    return Owner.WAITING if awaits(owner, FOREGROUND) else Owner.PRESENT
