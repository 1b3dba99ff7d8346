"""DefaultStorageClass and StorageObjectInUseProtection."""

from kubekit.api.resources import PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES, STORAGE_CLASSES
from kubekit.apimachinery.objects import annotations_of
from kubekit.apiserver.admission import Plugin, Write
from kubekit.component_helpers.volumes import default_class_name
from kubeling.controlplane.context import ControlPlane
from kubeling.controlplane.kinds.storage import CLASS_ANNOTATION

_PROTECTION = (
    (PERSISTENT_VOLUMES, "kubernetes.io/pv-protection"),
    (PERSISTENT_VOLUME_CLAIMS, "kubernetes.io/pvc-protection"),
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
    """Adds the finalizer that keeps a volume or a claim until its controller sees it unused."""

    async def protect(write: Write) -> None:
        for resource, finalizer in _PROTECTION:
            if write.creates(resource) and finalizer not in write.new["metadata"].get("finalizers", ()):
                write.new["metadata"].setdefault("finalizers", []).append(finalizer)

    return Plugin(mutate=protect)
