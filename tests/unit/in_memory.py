"""The real API server in memory, for tests on virtual time, and a network that they can disturb."""

import asyncio
import contextlib

import httpx

from kubekit.api.resources import NAMESPACES
from kubekit.client.rest import Client
from kubeling.testing.in_process import InProcessCluster

# What these would add is the business of programs that most tests do not run.
_QUIET = "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,Priority,DefaultTolerationSeconds"
_KEEP_EVERYTHING = ("--etcd-compaction-interval=0", "--event-ttl=24h")


class Link(httpx.AsyncBaseTransport):
    """The way from one client to the server."""

    def __init__(self, transport):
        self.down = False
        # Called in place of sending, with the request and the function that sends it.
        self.intercept = None
        self._transport = transport
        self._held = []
        self._released = asyncio.Event()

    def hold_watches(self, resource):
        self._held.append(resource.plural)

    def release_watches(self):
        self._held.clear()
        self._released.set()

    async def handle_async_request(self, request):
        if self.down:
            raise httpx.ConnectError("the link is down")
        if self.intercept:
            return await self.intercept(request, self._send)
        return await self._send(request)

    async def _send(self, request):
        response = await self._transport.handle_async_request(request)
        if "watch" in request.url.params:
            response.stream = _Watch(self, request.url.path.rpartition("/")[2], response.stream)
        return response


class _Watch(httpx.AsyncByteStream):
    def __init__(self, link, plural, stream):
        self._link, self._plural, self._stream = link, plural, stream

    async def __aiter__(self):
        async for chunk in self._stream:
            while self._plural in self._link._held:
                self._link._released.clear()
                await self._link._released.wait()
            if self._link.down:
                raise httpx.ReadError("the link is down")
            yield chunk

    async def aclose(self):
        await self._stream.aclose()


class Api(Client):
    """An administrator's client, which can also look at what is stored without waiting."""

    def __init__(self, cluster):
        super().__init__(cluster.client.config, "test", cluster.transport)
        self.cluster = cluster

    def all(self, resource, namespace=None):
        mirror = self.cluster.server.plane.api.mirror(resource)
        found = mirror.all() if namespace is None else mirror.in_namespace(namespace)
        return sorted(found, key=lambda obj: obj["metadata"]["name"])

    def writes(self, *resources):
        """How many there have been."""
        paths = [f"/{resource.plural}/".encode() for resource in resources]
        return sum(any(path in write.kv.key for path in paths) for write in self.cluster.backend.log)

    def linked(self, program="admin"):
        """Another client, and its own link."""
        link = Link(self.cluster.transport)
        return self.cluster.connect(program, link), link

    async def put(self, resource, obj):
        """Creates an object and then gives it its status, as its kubelet or controller would."""
        made = await self.create(resource, obj)
        if obj.get("status"):
            where = made["metadata"].get("namespace", ""), made["metadata"]["name"]
            made = await self.patch(resource, *where, {"status": obj["status"]}, subresource="status")
        return made


@contextlib.asynccontextmanager
async def running_api():
    """It has the namespace `ns`."""
    async with InProcessCluster([], {"kube-apiserver": [_QUIET, *_KEEP_EVERYTHING]}).running() as cluster:
        await cluster.client.create(NAMESPACES, {"metadata": {"name": "ns"}})
        yield Api(cluster)
