"""A stand-in for `Client` that keeps objects in memory, with versions, conflicts and watches."""

import asyncio
import uuid
from collections import defaultdict

from kubekit.apimachinery.errors import AlreadyExists, Conflict, Expired, NotFound, Unreachable
from kubekit.apimachinery.objects import clone, join_key, key_of, split_key
from kubekit.apimachinery.patch.merge import apply_merge_patch
from kubekit.apimachinery.selectors import Selector
from kubekit.client.rest import ObjectList


class MemoryApi:
    user_agent = "test"

    def __init__(self, clock):
        self.clock = clock
        self.objects = defaultdict(dict)
        self.last_written = {}
        self.served = []
        self.version = 0
        self.down = False
        # Clear it to hold back every watch event.
        self.watches_flow = asyncio.Event()
        self.watches_flow.set()
        self._history = defaultdict(list)
        self._watchers = defaultdict(list)

    def named(self, _):
        return self

    def all(self, resource):
        return list(self.objects[resource].values())

    def expire_watches(self):
        for queues in self._watchers.values():
            for queue in queues:
                while not queue.empty():
                    queue.get_nowait()
                queue.put_nowait(None)

    async def request(self, method, path, body=None, **_):
        """Discovery, which lists the resources in `served`, and the scale of anything."""
        if path in ("/api", "/apis"):
            return {
                "items": [
                    _discovery_entry(each) for each in self.served if bool(each.group) == (path == "/apis")
                ]
            }
        [(resource, obj)] = [
            (resource, obj)
            for resource in self.served
            for key, obj in self.objects[resource].items()
            if path == resource.path(*split_key(key), "scale")
        ]
        if method == "PUT":
            obj = await self.patch(resource, *split_key(key_of(obj)), {"spec": body["spec"]})
        selector = str(Selector.from_api(obj["spec"]["selector"]))
        return {"spec": {"replicas": obj["spec"]["replicas"]}, "status": {"selector": selector}}

    async def find(self, resource, namespace, name):
        self._answer()
        return clone(self.objects[resource].get(join_key(namespace, name)))

    async def list(self, resource, namespace="", **_):
        self._answer()
        return ObjectList(clone(self.all(resource)), str(self.version))

    async def watch(self, resource, namespace="", *, resource_version, **_):
        queue = asyncio.Queue()
        for event in self._history[resource]:
            if int(event[1]["metadata"]["resourceVersion"]) > int(resource_version):
                queue.put_nowait(event)
        self._watchers[resource].append(queue)
        while await self.watches_flow.wait() and (event := await queue.get()):
            await self.watches_flow.wait()
            yield event[0], clone(event[1])
        raise Expired("too old")

    async def create(self, resource, obj):
        obj = clone({"apiVersion": resource.api_version, "kind": resource.kind, **obj})
        metadata = obj["metadata"]
        metadata.setdefault("name", f"{metadata.get('generateName')}{self.version}")
        metadata.update(uid=str(uuid.uuid4()), creationTimestamp=self.clock.timestamp(), generation=1)
        if key_of(obj) in self.objects[resource]:
            raise AlreadyExists.of(resource, metadata["name"])
        return self._store(resource, obj, "ADDED")

    async def update(self, resource, obj, subresource=""):
        stored = self._stored(resource, key_of(obj))
        if obj["metadata"]["resourceVersion"] != stored["metadata"]["resourceVersion"]:
            raise Conflict("modified")
        return self._store(resource, clone(obj), "MODIFIED")

    async def patch(self, resource, namespace, name, patch, **_):
        stored = clone(self._stored(resource, join_key(namespace, name)))
        if removed := patch.get("metadata", {}).get("$deleteFromPrimitiveList/finalizers"):
            patch = {
                "metadata": {"finalizers": [f for f in stored["metadata"]["finalizers"] if f not in removed]}
            }
        return await self.update(resource, apply_merge_patch(stored, patch))

    async def delete(self, resource, namespace, name, **_):
        stored = await self.find(resource, namespace, name)
        return bool(stored and self._store(resource, stored, "DELETED"))

    def _answer(self):
        if self.down:
            raise Unreachable("down")

    def _stored(self, resource, key):
        self._answer()
        if key not in self.objects[resource]:
            raise NotFound.of(resource, key)
        return self.objects[resource][key]

    def _store(self, resource, obj, event_type):
        self._answer()
        self.version = self.last_written[resource.qualified_name] = self.version + 1
        obj["metadata"]["resourceVersion"] = str(self.version)
        self.objects[resource][key_of(obj)] = obj
        if event_type == "DELETED":
            del self.objects[resource][key_of(obj)]
        self._history[resource].append((event_type, obj))
        for queue in self._watchers[resource]:
            queue.put_nowait((event_type, obj))
        return clone(obj)


def _discovery_entry(resource):
    row = {
        "resource": resource.plural,
        "responseKind": {"kind": resource.kind},
        "scope": "Namespaced" if resource.namespaced else "Cluster",
        "verbs": ["list", "watch", "delete"],
    }
    return {
        "metadata": {"name": resource.group},
        "versions": [{"version": resource.version, "resources": [row]}],
    }
