"""Making, deleting and marking pods on behalf of their owners."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from kubekit.api.core_v1 import Pod, PodCondition, PodTemplateSpec
from kubekit.api.resource import Resource
from kubekit.api.resources import PODS
from kubekit.apimachinery.errors import ApiError, NotFound
from kubekit.apimachinery.objects import AnyObject, clone, controller_reference, with_condition
from kubekit.client.rest import Client
from kubekit.component_helpers.pods import ready_since
from kubekit.controller import Controller
from kubekit.controller.controller import in_dying_namespace
from kubeling.controller.batches import in_batches, slow_start
from kubeling.controller.dependents import Dependents
from kubeling.controller.metadata import delete, name_of, namespace_of

# The most pods that one sync makes or deletes.
BURST = 500


def pod_from(template: PodTemplateSpec, resource: Resource[Any], owner: AnyObject) -> Pod:
    """A new pod, for the caller to change further."""
    template = clone(template)
    metadata = template.get("metadata", {})
    return {
        "metadata": {
            "generateName": f"{name_of(owner)}-",
            "namespace": namespace_of(owner),
            "labels": metadata.get("labels", {}),
            "annotations": metadata.get("annotations", {}),
            "finalizers": metadata.get("finalizers", []),
            "ownerReferences": [controller_reference(resource, owner)],
        },
        "spec": template["spec"],
    }


class OwnedPods(Dependents[Pod]):
    def __init__(self, controller: Controller[Any]) -> None:
        super().__init__(controller, PODS)
        self._client = controller.client
        self._events = controller.events

    async def create(self, owner: AnyObject, pods: Sequence[Pod]) -> None:
        async def create_one(pod: Pod) -> None:
            try:
                created = await self._client.create(PODS, pod)
            except ApiError as error:
                if not in_dying_namespace(error):
                    self._events.warning(owner, "FailedCreate", f"Error creating: {error}")
                raise
            self._events.normal(owner, "SuccessfulCreate", f"Created pod: {name_of(created)}")

        await slow_start(create_one, pods[:BURST])

    async def delete(self, owner: AnyObject, pods: Sequence[Pod]) -> None:
        async def delete_one(pod: Pod) -> None:
            try:
                if await delete(self._client, PODS, pod):
                    self._events.normal(owner, "SuccessfulDelete", f"Deleted pod: {name_of(pod)}")
            except ApiError as error:
                self._events.warning(owner, "FailedDelete", f"Error deleting: {error}")
                raise

        await in_batches(delete_one, pods[:BURST])


def is_available(pod: Pod, min_ready_seconds: int, now: float) -> bool:
    since = ready_since(pod)
    return since is not None and (not min_ready_seconds or since + min_ready_seconds <= now)


class Readiness(NamedTuple):
    ready: int
    available: int
    # Seconds until a ready pod has been so for long enough. No event will announce that.
    changes_in: float | None


def readiness_of(pods: Iterable[Pod], min_ready_seconds: int, now: float) -> Readiness:
    ready = [since for since in map(ready_since, pods) if since is not None]
    waits = [left for since in ready if min_ready_seconds and (left := since + min_ready_seconds - now) > 0]
    return Readiness(len(ready), len(ready) - len(waits), min(waits, default=None))


def disruption(reason: str, message: str) -> PodCondition:
    """Tells a Job's failure policy, and whoever else looks, that the pod is not to blame for its end."""
    return {"type": "DisruptionTarget", "status": "True", "reason": reason, "message": message}


async def mark_pod(client: Client, pod: Pod, now: str, condition: PodCondition | None, **fields: str) -> None:
    """Sets a condition and other fields of a pod's status. A Conflict if the pod has changed since."""
    old = pod.get("status", {})
    status: dict[str, object] = dict(fields)
    if condition:
        status["conditions"] = with_condition(old.get("conditions", ()), condition, now)
    if any(old.get(key) != value for key, value in status.items()):
        patch = {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status}
        with contextlib.suppress(NotFound):
            await client.patch(PODS, namespace_of(pod), name_of(pod), patch, subresource="status")
