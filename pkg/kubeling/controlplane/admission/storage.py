"""DefaultStorageClass, StorageObjectInUseProtection and PersistentVolumeClaimResize."""

from kubekit.api.resources import (
    PERSISTENT_VOLUME_CLAIMS,
    PERSISTENT_VOLUMES,
    STORAGE_CLASSES,
    VOLUME_ATTRIBUTES_CLASSES,
)
from kubekit.apimachinery.objects import annotations_of
from kubekit.apiserver.admission import Plugin, Write
from kubekit.component_helpers.volumes import CLASS_ANNOTATION, class_name_of, default_class_name, wanted_size
from kubeling.controlplane.context import ControlPlane

_PROTECTION = (
    (PERSISTENT_VOLUMES, "kubernetes.io/pv-protection"),
    (PERSISTENT_VOLUME_CLAIMS, "kubernetes.io/pvc-protection"),
    (VOLUME_ATTRIBUTES_CLASSES, "kubernetes.io/vac-protection"),
)


def default_class(plane: ControlPlane) -> Plugin:
    """A claim that names no class gets the default one; of several, the newest."""
    classes = plane.api.mirror(STORAGE_CLASSES)

    async def choose(write: Write) -> None:
        if not write.creates(PERSISTENT_VOLUME_CLAIMS) or CLASS_ANNOTATION in annotations_of(write.new):
            return
        if name := default_class_name(classes.all()):
            write.new["spec"].setdefault("storageClassName", name)

    return Plugin(mutate=choose)


def in_use_protection(_: ControlPlane) -> Plugin:
    """Adds the finalizer that keeps a volume, a claim or an attributes class until its controller sees it unused."""

    async def protect(write: Write) -> None:
        for resource, finalizer in _PROTECTION:
            if write.creates(resource) and finalizer not in write.new["metadata"].get("finalizers", ()):
                write.new["metadata"].setdefault("finalizers", []).append(finalizer)

    return Plugin(mutate=protect)


def claim_resize(plane: ControlPlane) -> Plugin:
    """A claim may grow only if its class allows it."""
    classes = plane.api.mirror(STORAGE_CLASSES)

    async def check(write: Write) -> None:
        if not write.updates(PERSISTENT_VOLUME_CLAIMS) or wanted_size(write.new) <= wanted_size(write.old):
            return
        name = class_name_of(write.old)
        found = await classes.find("", name) if name else None
        if not (found and found.get("allowVolumeExpansion")):
            raise write.refusal("a claim can grow only if its StorageClass has allowVolumeExpansion")

    return Plugin(validate=check)
