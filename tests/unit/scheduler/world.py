"""A scheduler with only its caches, a scheduler on the real API server, and builders for what they are given."""

import contextlib
from collections import defaultdict

import httpx
from tests.unit.in_memory import running_api

from kubekit.api.resources import EVENTS, NODES, PODS
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.errors import StatusError
from kubekit.apimachinery.objects import clone, condition_of, key_of, split_key
from kubekit.apimachinery.tasks import background
from kubekit.apimachinery.virtual_time import advance
from kubekit.client.informer import Informers
from kubeling.scheduler.assembly import build_profiles
from kubeling.scheduler.config import ProfileConfig
from kubeling.scheduler.event_handlers import add_event_handlers
from kubeling.scheduler.framework import Handle
from kubeling.scheduler.pod_info import PodInfo
from kubeling.scheduler.policy import Policy, policy_profile
from kubeling.scheduler.scheduler import Scheduler

HOST = "kubernetes.io/hostname"


def node(name, labels=None, spec=None, status=None, **room):
    status = {"allocatable": {"cpu": "4", "memory": "4Gi", "pods": "100", **room}, **(status or {})}
    return {
        "metadata": {"name": name, "labels": {HOST: name, **(labels or {})}},
        "spec": spec or {},
        "status": status,
    }


def pod(name, cpu="0", labels=None, main=None, metadata=None, **spec):
    container = {"name": "main", "image": "app", "resources": {"requests": {"cpu": cpu}}, **(main or {})}
    metadata = {"namespace": "ns", "name": name, "uid": name, "labels": labels or {}, **(metadata or {})}
    spec = {"containers": [container], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": {}}


def build(client, profile=None, policy=None):
    handle = Handle(client, Informers(client))
    if policy is None:
        (built,) = build_profiles(handle, [ProfileConfig.model_validate(profile or {})])
    else:
        built = policy_profile(handle, Policy.model_validate({"kind": "Policy", **policy}))
    scheduler = Scheduler(handle, [built], Backoff(1, 10))
    add_event_handlers(scheduler)
    return handle, built, scheduler


class World:
    """For asking where a pod would go. Objects are put straight into the caches, and nothing runs."""

    def __init__(self, profile=None, policy=None):
        self.handle, self.profile, self.scheduler = build(None, profile, policy)
        self.objects = defaultdict(dict)

    def put(self, resource, *objects):
        for obj in objects:
            self.objects[resource][key_of(obj)] = obj
            self._informer(resource).observe(key_of(obj), clone(obj))

    def nodes(self, *nodes):
        self.put(NODES, *nodes)

    def pods(self, *pods):
        self.put(PODS, *pods)

    def remove(self, resource, key):
        del self.objects[resource][key]
        self._informer(resource).observe(key, None)

    def place(self, candidate):
        return self.profile.place(PodInfo(candidate))

    def feasible(self, candidate):
        return {entry["node"] for entry in self.place(candidate).explain()["candidates"]}

    def scores(self, candidate, plugin):
        return {
            entry["node"]: entry["scores"][plugin] for entry in self.place(candidate).explain()["candidates"]
        }

    def _informer(self, resource):
        return self.scheduler.pods if resource is PODS else self.handle.informers.of(resource)


class LiveWorld:
    """The scheduler, running with its own rights. What is `put` is written at the next `running` or `settle`."""

    def __init__(self, profile=None):
        self._profile, self._unwritten = profile, []
        # For each of the next bindings: (whether it is stored, the error that it ends with).
        self.bind_failures = []

    @contextlib.asynccontextmanager
    async def running(self):
        async with running_api() as self.api:
            await self.settle()
            client, self.link = self.api.linked("kube-scheduler")
            self.link.intercept = self._fail_bindings
            self.handle, _, self.scheduler = build(client, self._profile)
            async with background(self.scheduler.run()):
                await advance()
                yield self

    async def settle(self, seconds=0):
        while self._unwritten:
            await self._write(*self._unwritten.pop(0))
        await advance()
        await advance(seconds)

    def put(self, resource, *objects):
        self._unwritten += [(resource, key_of(obj), obj) for obj in objects]

    def nodes(self, *nodes):
        self.put(NODES, *nodes)

    def pods(self, *pods):
        self.put(PODS, *pods)

    def remove(self, resource, key):
        self._unwritten.append((resource, key, None))

    def get(self, resource, name):
        return next(obj for obj in self.api.all(resource) if obj["metadata"]["name"] == name)

    def uid(self, name):
        return self.get(PODS, name)["metadata"]["uid"]

    def placement(self):
        return {each["metadata"]["name"]: each["spec"].get("nodeName") for each in self.api.all(PODS)}

    def condition(self, name):
        return condition_of(self.get(PODS, name), "PodScheduled")

    @property
    def events(self):
        return [(e["involvedObject"]["name"], e["reason"], e["message"]) for e in self.api.all(EVENTS)]

    async def _write(self, resource, key, obj):
        where = split_key(key)
        if obj is None:
            await self.api.delete(resource, *where, grace_seconds=0)
        elif not await self.api.find(resource, *where):
            await self.api.put(resource, obj)
        elif obj.get("status"):
            await self.api.patch(resource, *where, {"status": obj["status"]}, subresource="status")
        else:
            metadata = {field: value for field, value in obj["metadata"].items() if field != "uid"}
            await self.api.update(resource, obj | {"metadata": metadata})

    async def _fail_bindings(self, request, send):
        if not (request.url.path.endswith("/binding") and self.bind_failures):
            return await send(request)
        stored, error = self.bind_failures.pop(0)
        if stored:
            await (await send(request)).aread()
        if isinstance(error, StatusError):
            return httpx.Response(error.code, json=error.status())
        raise httpx.ReadError(str(error))
