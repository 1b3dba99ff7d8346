"""The lab's default StorageClass, so that a claim that names none gets a folder on its pod's node."""

import contextlib

from kubekit.api.resources import STORAGE_CLASSES
from kubekit.api.storage_v1 import StorageClass
from kubekit.apimachinery.errors import AlreadyExists
from kubekit.client.rest import Client
from kubekit.component_helpers.volumes import default_class_name

_STANDARD: StorageClass = {
    "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": "kubeling.io/local-path",
    "volumeBindingMode": "WaitForFirstConsumer",
    "reclaimPolicy": "Delete",
    "allowVolumeExpansion": True,
}


async def ensure_default_storage_class(client: Client) -> None:
    """A lab that is resumed keeps what its user has made of the classes."""
    classes = (await client.list(STORAGE_CLASSES)).items
    for each in classes:
        is_standard = (
            each["metadata"]["name"] == "standard" and each["provisioner"] == _STANDARD["provisioner"]
        )
        if is_standard and "allowVolumeExpansion" not in each:  # as a lab of format 1 has it
            await client.patch(STORAGE_CLASSES, "", "standard", {"allowVolumeExpansion": True})
    if not default_class_name(classes):
        with contextlib.suppress(AlreadyExists):
            await client.create(STORAGE_CLASSES, _STANDARD)
