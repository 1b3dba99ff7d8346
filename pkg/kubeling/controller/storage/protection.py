"""Keeps a deleted claim for as long as a pod uses it, and a deleted volume for as long as it is bound.

A deleted VolumeAttributesClass stays for as long as a claim or a volume names it.
"""

import contextlib
from collections.abc import Iterator

from kubekit.api.core_v1 import PersistentVolume, PersistentVolumeClaim, Pod
from kubekit.api.resource import Resource, T
from kubekit.api.resources import (
    PERSISTENT_VOLUME_CLAIMS,
    PERSISTENT_VOLUMES,
    PODS,
    VOLUME_ATTRIBUTES_CLASSES,
)
from kubekit.api.storage_v1 import VolumeAttributesClass
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import clone, is_terminating, join_key, key_of
from kubekit.client.rest import Client
from kubekit.controller import Context, Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.metadata import finalizers_of, name_of, namespace_of, with_finalizer
from kubeling.controller.storage.volumes import phase_of

_CLAIM_IN_USE = "kubernetes.io/pvc-protection"
_CLASS_IN_USE = "kubernetes.io/vac-protection"
_VOLUME_IN_USE = "kubernetes.io/pv-protection"


async def set_finalizer(
    client: Client, resource: Resource[T], obj: T, finalizer: str, *, present: bool
) -> None:
    if (finalizer in finalizers_of(obj)) != present and not (present and is_terminating(obj)):
        changed = clone(obj)
        changed["metadata"]["finalizers"] = with_finalizer(obj, finalizer, present)
        with contextlib.suppress(NotFound):
            await client.update(resource, changed)


def claims_in_use(pod: Pod) -> Iterator[str]:
    """A pod that has no node yet holds nothing: it will not be given one while its claim is being deleted."""
    if not pod["spec"].get("nodeName"):
        return
    is_shut_down = is_terminating(pod) and pod["metadata"].get("deletionGracePeriodSeconds") == 0
    for volume in pod["spec"].get("volumes", ()):
        if "persistentVolumeClaim" in volume:
            yield join_key(namespace_of(pod), volume["persistentVolumeClaim"]["claimName"])
        elif (
            "ephemeral" in volume and not is_shut_down
        ):  # in a foreground deletion the pod waits for this claim
            yield join_key(namespace_of(pod), f"{name_of(pod)}-{volume['name']}")


class ClaimProtectionController(Controller[PersistentVolumeClaim]):
    rules = (
        "read update on persistentvolumeclaims",
        "read on pods",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, PERSISTENT_VOLUME_CLAIMS)
        self._users = self.follow(PODS, claims_in_use, only=lambda pod: set(claims_in_use(pod))).index(
            claims_in_use
        )

    async def reconcile(self, claim: PersistentVolumeClaim) -> None:
        needed = not is_terminating(claim) or (
            _CLAIM_IN_USE in finalizers_of(claim) and await self._is_used(claim)
        )
        await set_finalizer(self.client, self.resource, claim, _CLAIM_IN_USE, present=needed)

    async def _is_used(self, claim: PersistentVolumeClaim) -> bool:
        if self._users.get(key_of(claim)):
            return True
        pods = await self.client.list(PODS, namespace_of(claim))  # one may have been bound this very moment
        return any(key_of(claim) in claims_in_use(pod) for pod in pods.items)


class VolumeProtectionController(Controller[PersistentVolume]):
    rules = (
        "read update on persistentvolumes",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, PERSISTENT_VOLUMES)

    async def reconcile(self, volume: PersistentVolume) -> None:
        needed = not is_terminating(volume) or phase_of(volume) == "Bound"
        await set_finalizer(self.client, self.resource, volume, _VOLUME_IN_USE, present=needed)


def _classes_of_volume(volume: PersistentVolume) -> list[str]:
    return list(filter(None, [volume["spec"].get("volumeAttributesClassName")]))


def _classes_of_claim(claim: PersistentVolumeClaim) -> list[str]:
    """The one that it asks for, the one that it has, and the one that it is being given."""
    status = claim["status"]
    named = [
        claim["spec"].get("volumeAttributesClassName"),
        status.get("currentVolumeAttributesClassName"),
        status.get("modifyVolumeStatus", {}).get("targetVolumeAttributesClassName"),
    ]
    return sorted(set(filter(None, named)))


class AttributesClassProtectionController(Controller[VolumeAttributesClass]):
    rules = (
        "read update on volumeattributesclasses",
        "read on persistentvolumes persistentvolumeclaims",
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, VOLUME_ATTRIBUTES_CLASSES)
        self._volumes = self.follow(PERSISTENT_VOLUMES, _classes_of_volume).index(_classes_of_volume)
        self._claims = self.follow(PERSISTENT_VOLUME_CLAIMS, _classes_of_claim).index(_classes_of_claim)

    async def reconcile(self, attributes: VolumeAttributesClass) -> None:
        name = name_of(attributes)
        needed = not is_terminating(attributes) or bool(self._volumes.get(name) or self._claims.get(name))
        await set_finalizer(self.client, self.resource, attributes, _CLASS_IN_USE, present=needed)
