"""The annotations that tell where a pod came from."""

from kubekit.api.core_v1 import Pod
from kubekit.apimachinery.objects import annotations_of

SOURCE = "kubernetes.io/config.source"
HASH = "kubernetes.io/config.hash"
MIRROR = "kubernetes.io/config.mirror"
_CRITICAL_PRIORITY = 2_000_000_000


def is_static(pod: Pod) -> bool:
    """Only the API server gives out versions, so an annotation cannot make a pod pass for a static one."""
    return "resourceVersion" not in pod["metadata"]


def is_static_uid(uid: str) -> bool:
    """A manifest's fingerprint has no dashes, and the API server's UIDs have."""
    return uid.isalnum()


def is_mirror(pod: Pod) -> bool:
    return MIRROR in annotations_of(pod)


def is_critical(pod: Pod) -> bool:
    return is_static(pod) or pod["spec"].get("priority", 0) >= _CRITICAL_PRIORITY
