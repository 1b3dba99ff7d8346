"""Lets a test's namespace go, though the operator that put finalizers on its objects has stopped."""

import contextlib
import time
import warnings
from typing import Any

from kubekit.apimachinery.errors import ApiError, NotFound
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.tasks import gather_all
from kubekit.client.discovery import METADATA_ONLY, discover
from kubekit.client.rest import Client
from kubeling.testing.debug_api import DebugApi
from kubeling.testing.objects import Objects

# An operator that is still running gets this long to do its own cleaning up.
_GRACE_SECONDS = 3
# Those that the cluster's own controllers remove.
_BUILT_IN = {
    "orphan",
    "foregroundDeletion",
    "kubernetes.io/pvc-protection",
    "batch.kubernetes.io/job-tracking",
    "service.kubernetes.io/load-balancer-cleanup",
}


class LeftBehind(UserWarning):
    """A finalizer was still on an object when its test's namespace was deleted, and the harness removed it."""


def release_namespace(objects: Objects, debug: DebugApi) -> None:
    """Called once the namespace's deletion has begun."""
    deadline = time.monotonic() + _GRACE_SECONDS
    while (held := _held_objects(objects, debug)) and time.monotonic() < deadline:
        time.sleep(0.1)
    lines = []
    for (kind, name), finalizers in held.items():
        line = f"{kind}/{name} had the finalizer {', '.join(finalizers)}"
        try:
            _remove_finalizers(objects, debug, kind, name)
        except ApiError as error:
            line += f", and still has it: {error}"
        lines.append(line)
    if lines:
        message = (
            f"nothing removed these finalizers in the namespace {objects.namespace}, so the harness did: "
        )
        warnings.warn(message + "; ".join(lines), LeftBehind, stacklevel=4)


def _remove_finalizers(objects: Objects, debug: DebugApi, kind: str, name: str) -> None:
    try:
        with contextlib.suppress(NotFound):
            objects.patch(kind, name, {"metadata": {"finalizers": None}}, strict=False)
    except ApiError:  # the operator's webhook has stopped with it
        if debug.refusal:
            raise
        stored = debug.stored(objects.namespace)
        debug.remove([each.key for each in stored if (each.key.resource, each.key.name) == (kind, name)])


def _held_objects(objects: Objects, debug: DebugApi) -> dict[tuple[str, str], list[str]]:
    """The finalizers of others, by kind and name."""
    if debug.refusal:
        found = debug.connection.run(_list_each_kind(debug.connection.client, objects.namespace))
    else:
        stored = debug.stored(objects.namespace, with_content=True)
        found = [(each.key.resource, each.content) for each in stored]
    held = {}
    for kind, obj in found:
        if finalizers := [each for each in obj["metadata"].get("finalizers") or () if each not in _BUILT_IN]:
            held[kind, obj["metadata"]["name"]] = finalizers
    return held


async def _list_each_kind(client: Client, namespace: str) -> list[tuple[str, Object]]:
    """The slow way, which any cluster has."""

    async def list_one(resource: Any) -> list[tuple[str, Object]]:
        with contextlib.suppress(ApiError):  # its definition may be going, or its server be down
            listed = await client.list(resource, namespace, accept=METADATA_ONLY)
            return [(resource.qualified_name, item) for item in listed.items]
        return []

    resources = [each for each in (await discover(client)).supporting("list", "patch") if each.namespaced]
    return [found for of_one_kind in await gather_all(map(list_one, resources)) for found in of_one_kind]
