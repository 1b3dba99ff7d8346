"""Reading a cluster for one question, where a part that the caller may not see is noted and left out."""

from collections.abc import Awaitable
from typing import Any, TypeVar

from kubekit.api.core_v1 import Event
from kubekit.api.resource import Resource
from kubekit.api.resources import EVENTS
from kubekit.apimachinery.errors import ApiError, Forbidden, NotFound
from kubekit.apimachinery.objects import AnyObject, Object
from kubekit.apimachinery.times import parse_time
from kubekit.client.discovery import Discovery, discover
from kubekit.client.rest import Client

T = TypeVar("T")
Kind = TypeVar("Kind", bound=AnyObject)


class Reader:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.unseen: list[str] = []
        self._discovery: Discovery | None = None
        self._lists: dict[object, list[Any] | None] = {}

    async def discovery(self) -> Discovery:
        self._discovery = self._discovery or await discover(self.client)
        return self._discovery

    async def resource(self, name: str) -> Resource[Object]:
        """By any name that kubectl takes. Raises NotFound."""
        if resource := (await self.discovery()).names.get(name.lower()):
            return resource
        raise NotFound(f"the cluster has no kind named {name!r}; `kubectl api-resources` lists them")

    async def find(self, resource: Resource[Kind], namespace: str, name: str) -> Kind | None:
        return await self._if_allowed(resource, self.client.find(resource, namespace, name))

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
        fields = f"involvedObject.uid={obj['metadata'].get('uid', '')}"
        events = await self.select(EVENTS, namespace_of(obj), fields=fields) or ()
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
            if resource.qualified_name not in self.unseen:
                self.unseen.append(resource.qualified_name)
        except NotFound:  # this cluster does not serve the kind
            pass
        return None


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
