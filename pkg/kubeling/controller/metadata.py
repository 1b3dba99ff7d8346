"""Small reads and writes of object metadata that many controllers need."""

import contextlib
from collections.abc import Iterable
from typing import Any

from kubekit.api.core_v1 import ObjectReference
from kubekit.api.resource import Resource, T
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import AnyObject
from kubekit.client.rest import Client


def name_of(obj: AnyObject) -> str:
    return str(obj["metadata"]["name"])


def namespace_of(obj: AnyObject) -> str:
    return str(obj["metadata"].get("namespace", ""))


def uid_of(obj: AnyObject) -> str:
    return str(obj["metadata"]["uid"])


def finalizers_of(obj: AnyObject) -> list[str]:
    return obj["metadata"].get("finalizers") or []


def oldest_first(objects: Iterable[T]) -> list[T]:
    return sorted(objects, key=lambda obj: (obj["metadata"]["creationTimestamp"], name_of(obj)))


def reference_to(resource: Resource[Any], obj: AnyObject) -> ObjectReference:
    return {"kind": resource.kind, "namespace": namespace_of(obj), "name": name_of(obj), "uid": uid_of(obj)}


async def patch_metadata(client: Client, resource: Resource[T], obj: T, **fields: object) -> T:
    """Replaces whole lists, so it is a Conflict if the object has changed since it was read."""
    patch = {"metadata": {**fields, "resourceVersion": obj["metadata"]["resourceVersion"]}}
    with contextlib.suppress(NotFound):
        return await client.patch(resource, namespace_of(obj), name_of(obj), patch)
    return obj


def with_finalizer(obj: AnyObject, finalizer: str, present: bool) -> list[str]:
    finalizers = finalizers_of(obj)
    if not present:
        return [name for name in finalizers if name != finalizer]
    return finalizers if finalizer in finalizers else [*finalizers, finalizer]


async def delete(client: Client, resource: Resource[Any], obj: AnyObject, **options: Any) -> bool:
    """Deletes this very object, never a later one of the same name. Returns whether it was there."""
    return await client.delete(resource, namespace_of(obj), name_of(obj), uid=uid_of(obj), **options)
