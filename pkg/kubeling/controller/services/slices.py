"""Packing endpoints into EndpointSlices with as few writes as will do: every node hears of each one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kubekit.api.discovery_v1 import Endpoint, EndpointSlice
from kubekit.api.meta_v1 import ObjectMeta
from kubekit.api.resources import ENDPOINT_SLICES
from kubekit.apimachinery.objects import (
    AnyObject,
    annotations_of,
    controller_of,
    controller_reference,
    is_terminating,
    join_key,
    labels_of,
)
from kubekit.controller import Controller
from kubeling.controller.metadata import delete, name_of, namespace_of, oldest_first, uid_of
from kubeling.controller.services.backends import Port
from kubeling.controller.services.trigger_times import stamped

_SERVICE_NAME = "kubernetes.io/service-name"
_MANAGED_BY = "endpointslice.kubernetes.io/managed-by"


class Shape(NamedTuple):
    """What all the endpoints of one slice have in common."""

    family: str
    ports: frozenset[Port] = frozenset()


@dataclass
class Changes:
    create: list[EndpointSlice] = field(default_factory=list)
    update: list[EndpointSlice] = field(default_factory=list)
    delete: list[EndpointSlice] = field(default_factory=list)


def pack(
    existing: Sequence[EndpointSlice],
    wanted: Mapping[Shape, list[Endpoint]],
    metadata: ObjectMeta,
    limit: int,
) -> Changes:
    """An endpoint stays in the slice where it is. A shape without endpoints gets one empty slice."""
    changes = Changes()
    spare = [each for each in existing if _shape_of(each) not in wanted]
    homeless: list[tuple[Shape, list[Endpoint]]] = []
    for shape, endpoints in wanted.items():
        slices = [each for each in existing if _shape_of(each) == shape]
        contents, rest = _distribute(slices, endpoints, limit)
        for position, (old, content) in enumerate(zip(slices, contents, strict=True)):
            if not content and (endpoints or position):
                spare.append(old)
            elif content != _endpoints_of(old) or not _has_metadata(old, metadata):
                changes.update.append(_filled(old, shape, content, metadata))
        homeless += [(shape, rest[start : start + limit]) for start in range(0, len(rest), limit)]
        homeless += [] if endpoints or slices else [(shape, [])]
    for shape, content in homeless:
        if reused := next((each for each in spare if each["addressType"] == shape.family), None):
            spare.remove(reused)
            changes.update.append(_filled(reused, shape, content, metadata))
        else:
            changes.create.append(_filled({"metadata": {}}, shape, content, metadata))
    changes.delete = spare
    return changes


def _distribute(
    slices: Sequence[EndpointSlice], endpoints: list[Endpoint], limit: int
) -> tuple[list[list[Endpoint]], list[Endpoint]]:
    """The new content of each slice, and the endpoints that need new slices."""
    unplaced = {_identity(endpoint): endpoint for endpoint in endpoints}
    contents = [
        [kept for old in _endpoints_of(each) if (kept := unplaced.pop(_identity(old), None))]
        for each in slices
    ]
    rest = list(unplaced.values())
    for old, content in zip(slices, contents, strict=True):
        if content != _endpoints_of(old):  # it must be written anyway
            room = max(limit - len(content), 0)
            content += rest[:room]
            del rest[:room]
    remainder = len(rest) % limit
    fitting = [content for content in contents if len(content) + remainder <= limit]
    if remainder and fitting:
        max(fitting, key=len).extend(rest[-remainder:])
        del rest[-remainder:]
    return contents, rest


def _identity(endpoint: Endpoint) -> tuple[str, ...]:
    return endpoint.get("targetRef", {}).get("name", ""), *endpoint["addresses"]


def _endpoints_of(part: EndpointSlice) -> list[Endpoint]:
    return part.get("endpoints") or []


def _shape_of(part: EndpointSlice) -> Shape:
    return Shape(part["addressType"], frozenset(map(Port.of, part.get("ports") or ())))


def _has_metadata(part: EndpointSlice, metadata: ObjectMeta) -> bool:
    annotations = metadata.get("annotations")
    return labels_of(part) == metadata["labels"] and annotations in (None, annotations_of(part))


def _filled(
    old: EndpointSlice, shape: Shape, endpoints: list[Endpoint], metadata: ObjectMeta
) -> EndpointSlice:
    return {
        "metadata": {**old["metadata"], **metadata},
        "addressType": shape.family,
        "ports": [port.wire_form() for port in sorted(shape.ports)],
        "endpoints": endpoints,
    }


class Slices:
    """The slices that one controller manages, each for a Service or an Endpoints object of the same name."""

    def __init__(self, controller: Controller[Any], manager: str, limit: int) -> None:
        self._controller = controller
        self._manager = manager
        self._limit = limit
        self._by_service = controller.follow(ENDPOINT_SLICES, self._service_key).index(self._service_key)

    async def publish(
        self,
        owner: AnyObject,
        wanted: Mapping[Shape, list[Endpoint]],
        labels: Mapping[str, str],
        annotations: dict[str, str] | None = None,
        trigger_time: str | None = None,
    ) -> None:
        client = self._controller.client
        metadata: ObjectMeta = {
            "namespace": namespace_of(owner),
            "generateName": f"{name_of(owner)}-",
            "labels": {**labels, _SERVICE_NAME: name_of(owner), _MANAGED_BY: self._manager},
            "ownerReferences": [controller_reference(self._controller.resource, owner)],
        }
        if annotations is not None:
            metadata["annotations"] = annotations
        slices = self.of(join_key(namespace_of(owner), name_of(owner)))
        ours = [each for each in slices if (controller_of(each) or {}).get("uid") == uid_of(owner)]
        changes = pack(ours, wanted, metadata, self._limit)
        for part in *changes.create, *changes.update:
            part["metadata"] = stamped(part["metadata"], trigger_time)
        # In this order an endpoint that moves is never missing.
        for part in [] if is_terminating(owner) else changes.create:
            await client.create(ENDPOINT_SLICES, part)
        for part in changes.update:
            await client.update(ENDPOINT_SLICES, part)
        await self.remove([*changes.delete, *(each for each in slices if each not in ours)])

    def of(self, key: str) -> list[EndpointSlice]:
        return oldest_first(each for each in self._by_service.get(key) if not is_terminating(each))

    async def remove(self, slices: Iterable[EndpointSlice]) -> None:
        for part in slices:
            await delete(self._controller.client, ENDPOINT_SLICES, part)

    def _service_key(self, part: EndpointSlice) -> list[str]:
        labels = labels_of(part)
        ours = labels.get(_MANAGED_BY) == self._manager and _SERVICE_NAME in labels
        return [join_key(namespace_of(part), labels[_SERVICE_NAME])] if ours else []
