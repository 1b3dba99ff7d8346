"""Which persistent volume suits which claim: the scheduler and the binder must agree on it."""

from collections.abc import Iterable

from kubekit.api.core_v1 import PersistentVolume, PersistentVolumeClaim
from kubekit.api.storage_v1 import StorageClass
from kubekit.apimachinery.objects import AnyObject, annotations_of, dig, is_terminating, key_of, labels_of
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.selectors import Selector

SELECTED_NODE = "volume.kubernetes.io/selected-node"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
NO_PROVISIONER = "kubernetes.io/no-provisioner"
LOCAL_PATH = "kubeling.io/local-path"
# A folder that is the same on every node of a lab. `ReadWriteMany` volumes are made in it.
SHARED_FOLDER = "/var/lib/kubeling-shared"
_DEFAULT_MARKS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)

CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"


def is_default_class(storage_class: AnyObject) -> bool:
    return any(annotations_of(storage_class).get(mark) == "true" for mark in _DEFAULT_MARKS)


def default_class_name(classes: Iterable[StorageClass]) -> str | None:
    """Of several default classes, the newest."""
    defaults = sorted(
        (each["metadata"] for each in classes if is_default_class(each)), key=lambda m: m["name"]
    )
    return max(defaults, key=lambda metadata: metadata["creationTimestamp"])["name"] if defaults else None


def is_bound(claim: PersistentVolumeClaim) -> bool:
    return bool(claim["spec"].get("volumeName")) and BIND_COMPLETED in annotations_of(claim)


def class_name_of(obj: AnyObject) -> str:
    name: str = obj["spec"].get("storageClassName", "")
    return annotations_of(obj).get("volume.beta.kubernetes.io/storage-class", name)


def capacity_of(volume: PersistentVolume) -> Quantity:
    return Quantity.parse(dig(volume, "spec", "capacity", "storage", default="0"))


def wanted_size(claim: PersistentVolumeClaim) -> Quantity:
    return Quantity.parse(dig(claim, "spec", "resources", "requests", "storage", default="0"))


def suits(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    has = volume["spec"]
    wants = claim["spec"]
    return (
        class_name_of(volume) == class_name_of(claim)
        and not is_terminating(volume)
        and capacity_of(volume) >= wanted_size(claim)
        and has.get("volumeMode", "Filesystem") == wants.get("volumeMode", "Filesystem")
        and has.get("volumeAttributesClassName", "") == wants.get("volumeAttributesClassName", "")
        and set(has.get("accessModes", ())) >= set(wants.get("accessModes", ()))
    )


def is_held_for(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    holder = volume["spec"].get("claimRef", {})
    uid = claim["metadata"]["uid"]
    return (
        f"{holder.get('namespace')}/{holder.get('name')}" == key_of(claim) and holder.get("uid", uid) == uid
    )


def is_on_offer(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    return (
        "claimRef" not in volume["spec"]
        and dig(volume, "status", "phase") == "Available"
        and Selector.from_api(claim["spec"].get("selector", {})).matches(labels_of(volume))
    )
