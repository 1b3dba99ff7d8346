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
}


async def ensure_default_storage_class(client: Client) -> None:
    """A lab that is resumed keeps what its user has made of the classes."""
    if not default_class_name((await client.list(STORAGE_CLASSES)).items):
        with contextlib.suppress(AlreadyExists):
            await client.create(STORAGE_CLASSES, _STANDARD)
