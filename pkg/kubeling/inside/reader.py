"""Reading a cluster for one question, where a part that the caller may not see is noted and left out."""

import asyncio
import contextlib
from collections.abc import Awaitable
from typing import Any, TypeVar

from kubekit.api.core_v1 import Event, Pod
from kubekit.api.resource import Resource
from kubekit.api.resources import EVENTS, PODS
from kubekit.apimachinery.errors import ApiError, Forbidden, NotFound
from kubekit.apimachinery.objects import AnyObject, Object
from kubekit.apimachinery.times import parse_time
from kubekit.client.discovery import METADATA_ONLY, Discovery, discover
from kubekit.client.http import Query
from kubekit.client.rest import Client
from kubeling.inside.sockets import Socket, sockets_of

T = TypeVar("T")
Kind = TypeVar("Kind", bound=AnyObject)
# For what needs a kubelet, which may be the very thing that is broken.
_NODE_PATIENCE_SECONDS = 3


class Reader:
    """It remembers what it has read, so make a new one for each question."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.may_exec = True
        self.unseen: list[str] = []
        self._discovery: Discovery | None = None
        self._lists: dict[object, list[Any] | None] = {}
        self._found: dict[object, Any] = {}
        self._sockets: dict[str, list[Socket] | None] = {}

    async def discovery(self) -> Discovery:
        self._discovery = self._discovery or await discover(self.client)
        return self._discovery

    async def resource(self, name: str) -> Resource[Object]:
        """By any name that kubectl takes. Raises NotFound."""
        if resource := (await self.discovery()).names.get(name.lower()):
            return resource
        raise NotFound(f"the cluster has no kind named {name!r}; `kubectl api-resources` lists them")

    async def find(self, resource: Resource[Kind], namespace: str, name: str) -> Kind | None:
        """None if there is none, or if the caller may not look: `may_see` tells which."""
        key = resource, namespace, name
        if name and key not in self._found:
            self._found[key] = await self._if_allowed(resource, self.client.find(resource, namespace, name))
        return self._found.get(key)

    def may_see(self, resource: Resource[Any]) -> bool:
        """As far as has been tried."""
        return resource.qualified_name not in self.unseen

    async def names(
        self, resource: Resource[Any], namespace: str, fields: str = "", labels: str = ""
    ) -> list[tuple[str, str]]:
        """Namespaces and names, for a suggestion. An answer lacks nothing without them, so a refusal is not noted."""
        key = resource, namespace, labels, fields, "names"
        if key not in self._lists:
            self._lists[key] = []
            with contextlib.suppress(ApiError):
                listed = await self.client.list(
                    resource, namespace, fields=fields, labels=labels, accept=METADATA_ONLY
                )
                self._lists[key] = [(namespace_of(each), each["metadata"]["name"]) for each in listed.items]
        return self._lists[key] or []

    async def last_lines(self, pod: Pod, container: str, previous: bool, count: int) -> list[str] | None:
        """Of a container's log. None if it cannot be read."""
        path = PODS.path(namespace_of(pod), pod["metadata"]["name"], "log")
        query: Query = {"container": container, "tailLines": count, "limitBytes": 2**16}
        query = {**query, "previous": "true" if previous else None}
        try:
            async with (
                asyncio.timeout(_NODE_PATIENCE_SECONDS),
                self.client.stream("GET", path, query=query, accept="*/*") as response,
            ):
                return (await response.aread()).decode(errors="replace").splitlines()
        except Forbidden:
            self._note_unseen("pods/log")
        except (ApiError, TimeoutError):
            pass
        return None

    async def sockets(self, pod: Pod) -> list[Socket] | None:
        """What listens in a pod. None if that cannot be found out."""
        uid = pod["metadata"]["uid"]
        if self.may_exec and uid not in self._sockets:
            self._sockets[uid] = await sockets_of(self.client, pod, _NODE_PATIENCE_SECONDS)
        return self._sockets.get(uid)

    async def select(
        self, resource: Resource[Kind], namespace: str = "", labels: str = "", fields: str = ""
    ) -> list[Kind] | None:
        """None if the caller may not look."""
        key = resource, namespace, labels, fields
        if key not in self._lists:
            listing = self.client.list(resource, namespace, labels=labels, fields=fields)
            listed = await self._if_allowed(resource, listing)
            self._lists[key] = listed.items if listed else None
        return self._lists[key]

    async def owned_by(self, owner: AnyObject, resource: Resource[Kind]) -> list[Kind]:
        uid = owner["metadata"]["uid"]
        return [
            each
            for each in await self.select(resource, namespace_of(owner)) or ()
            if any(reference["uid"] == uid for reference in each["metadata"].get("ownerReferences", ()))
        ]

    async def events(self, obj: AnyObject) -> list[Event]:
        """Oldest first."""
        uid = obj["metadata"].get("uid", "")
        if (of_namespace := self._lists.get((EVENTS, namespace_of(obj), "", ""))) is not None:
            events = [event for event in of_namespace if event["involvedObject"].get("uid") == uid]
        else:
            events = await self.select(EVENTS, namespace_of(obj), fields=f"involvedObject.uid={uid}") or []
        return sorted(events, key=lambda event: (last_seen(event), first_seen(event)))

    async def warning(self, obj: AnyObject, *reasons: str) -> Event | None:
        """The latest one, with one of the reasons if any are given."""
        warnings = [event for event in await self.events(obj) if event.get("type") == "Warning"]
        return next(
            (each for each in reversed(warnings) if not reasons or each.get("reason") in reasons), None
        )

    async def view(self, resource: Resource[Any], obj: AnyObject, view: str) -> Object | None:
        """None where there is none. Other API servers ignore the parameter, and send the object."""
        path = resource.path(namespace_of(obj), obj["metadata"]["name"])
        try:
            answer: Object = await self.client.request("GET", path, query={"view": view})
        except ApiError:
            return None
        return None if "metadata" in answer else answer

    async def _if_allowed(self, resource: Resource[Any], request: Awaitable[T]) -> T | None:
        try:
            return await request
        except Forbidden:
            self._note_unseen(resource.qualified_name)
        except NotFound:  # this cluster does not serve the kind
            pass
        return None

    def _note_unseen(self, name: str) -> None:
        if name not in self.unseen:
            self.unseen.append(name)


def namespace_of(obj: AnyObject) -> str:
    return str(obj["metadata"].get("namespace", ""))


def title_of(obj: AnyObject) -> str:
    return f"{obj['kind'].lower()}/{obj['metadata']['name']}"


def last_seen(event: AnyObject) -> float:
    repeated = event.get("series", {}).get("lastObservedTime")
    return parse_time(
        repeated
        or event.get("lastTimestamp")
        or event.get("eventTime")
        or event["metadata"]["creationTimestamp"]
    )


def first_seen(event: AnyObject) -> float:
    """Timestamps have whole seconds, but recorders end an event's name with its nanoseconds, in hex."""
    stamp = event.get("eventTime") or event.get("firstTimestamp") or event["metadata"]["creationTimestamp"]
    coarse = parse_time(stamp)
    try:
        exact = int(event["metadata"]["name"].rpartition(".")[2], 16) / 1e9
    except (ValueError, OverflowError):
        return coarse
    return exact if abs(exact - coarse) < 2 else coarse


def component_of(event: AnyObject) -> str:
    return str(event.get("reportingComponent") or event.get("source", {}).get("component") or "unknown")
