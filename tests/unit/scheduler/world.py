"""A scheduler on an in-memory API server, and builders for what it is given."""

import contextlib
import itertools
from collections import defaultdict

from kubekit.api.resources import EVENTS, NODES, PODS
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.clock import FakeClock
from kubekit.apimachinery.objects import clone, condition_of, key_of
from kubekit.apimachinery.tasks import background
from kubekit.client.informer import Informers
from kubekit.client.rest import ObjectList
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


class World:
    """Is also the scheduler's client. Writes reach the informers at once, unless `lagging`."""

    def __init__(self, profile=None, policy=None):
        self.clock = FakeClock()
        self.handle = Handle(self, Informers(self, self.clock), self.clock)
        if policy is None:
            (self.profile,) = build_profiles(self.handle, [ProfileConfig.model_validate(profile or {})])
        else:
            self.profile = policy_profile(self.handle, Policy.model_validate({"kind": "Policy", **policy}))
        self.scheduler = Scheduler(self.handle, [self.profile], Backoff(1, 10))
        add_event_handlers(self.scheduler)
        self.objects, self.events, self.lagging = defaultdict(dict), [], False
        # For each of the next bindings: (whether it is stored, the error that it ends with).
        self.bind_failures = []
        self._versions = itertools.count(1)

    @contextlib.asynccontextmanager
    async def running(self):
        async with background(self.scheduler.run()):
            await self.settle()
            yield self

    async def settle(self, seconds=0):
        for step in (0, 0, seconds, 0, 0):
            await self.clock.advance(step)

    def put(self, resource, *objects):
        for obj in map(clone, objects):
            obj["metadata"]["resourceVersion"] = str(next(self._versions))
            self.objects[resource][key_of(obj)] = obj
            if not self.lagging:
                self._informer(resource).observe(key_of(obj), clone(obj))
        return obj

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

    def placement(self):
        return {p["metadata"]["name"]: p["spec"].get("nodeName") for p in self.objects[PODS].values()}

    def condition(self, name):
        return condition_of(self.objects[PODS][f"ns/{name}"], "PodScheduled")

    def _informer(self, resource):
        return self.scheduler.pods if resource is PODS else self.handle.informers.of(resource)

    async def list(self, resource, namespace, **_):
        return ObjectList(clone(list(self.objects[resource].values())), "1")

    async def watch(self, *_, **__):
        await self.clock.sleep(1e9)
        yield

    async def get(self, resource, namespace, name):
        return clone(self.objects[resource][f"{namespace}/{name}"])

    find = get

    async def create(self, resource, obj):
        assert resource is EVENTS
        self.events.append((obj["involvedObject"]["name"], obj["reason"], obj["message"]))

    async def update(self, resource, obj):
        return self.put(resource, obj)

    async def patch(self, resource, namespace, name, patch, **_):
        if resource is PODS:
            current = await self.get(PODS, namespace, name)
            self.pods(
                current | {"status": {k: v for k, v in (current["status"] | patch["status"]).items() if v}}
            )

    async def delete(self, resource, namespace, name, **_):
        """As for a pod with a grace period."""
        current = await self.get(resource, namespace, name)
        current["metadata"]["deletionTimestamp"] = self.clock.timestamp()
        self.put(resource, current)

    async def request(self, method, path, binding):
        stored, error = self.bind_failures.pop(0) if self.bind_failures else (True, None)
        if stored:
            current = await self.get(PODS, "ns", binding["metadata"]["name"])
            current["spec"]["nodeName"] = binding["target"]["name"]
            self.pods(current)
        if error:
            raise error
