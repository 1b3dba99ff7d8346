"""The spec of a PersistentVolume, which a VolumeAttachment may hold too."""

import re

from kubekit.api.core_v1 import PersistentVolumeSpec
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, required, unsupported
from kubekit.apimachinery.objects import AnyObject
from kubekit.apiserver.registry.checks import Check
from kubeling.validation.amounts import positive_amount
from kubeling.validation.claims import check_access_modes
from kubeling.validation.common import (
    all_of,
    fields,
    holds,
    if_present,
    needing,
    needs,
    no_back_steps,
    one_of,
)
from kubeling.validation.placement import check_node_selector
from kubeling.validation.volume_sources import SOURCES, check_one_source, csi_driver_name, with_secret

# If a spec has several sources, the first of these counts.
SOURCE_ORDER = (
    *(
        "hostPath",
        "gcePersistentDisk",
        "awsElasticBlockStore",
        "glusterfs",
        "flocker",
        "nfs",
        "rbd",
        "quobyte",
    ),
    *("cephfs", "iscsi", "cinder", "fc", "flexVolume", "azureFile", "vsphereVolume", "photonPersistentDisk"),
    *("portworxVolume", "azureDisk", "scaleIO", "local", "storageos", "csi"),
)
_CSI_SECRETS = (
    "controllerPublishSecretRef",
    "controllerExpandSecretRef",
    "nodePublishSecretRef",
    "nodeExpandSecretRef",
)


def check_volume_spec(spec: PersistentVolumeSpec, path: str) -> Errors:
    yield from _check_common(spec, path)
    yield from if_present(volumeAttributesClassName=names.dns_subdomain)(spec, path)
    if "volumeAttributesClassName" in spec and "csi" not in spec:
        yield required(f"{path}.csi", "a volumeAttributesClassName needs it")
    capacity = spec.get("capacity", {})
    if capacity.keys() != {"storage"}:
        yield unsupported(f"{path}.capacity", capacity, ["storage"])
    for name, text in capacity.items():
        yield from holds(positive_amount, text, f"{path}.capacity[{name}]")
    policy = spec["persistentVolumeReclaimPolicy"]
    yield from one_of(policy, f"{path}.persistentVolumeReclaimPolicy", "Delete", "Recycle", "Retain")
    if policy == "Recycle" and re.fullmatch(r"/[/.]*", spec.get("hostPath", {}).get("path", "")):
        yield forbidden(
            f"{path}.persistentVolumeReclaimPolicy", "may not be 'recycle' for a hostPath mount of '/'"
        )
    yield from one_of(spec["volumeMode"], f"{path}.volumeMode", "Block", "Filesystem")
    yield from fields(storageClassName=names.dns_subdomain)(spec, path)
    if (affinity := spec.get("nodeAffinity")) is None:
        return
    if "required" in affinity:
        yield from check_node_selector(affinity["required"], f"{path}.nodeAffinity.required")
    else:
        yield required(f"{path}.nodeAffinity.required", "must specify required node constraints")


def check_inline_spec(spec: PersistentVolumeSpec, path: str) -> Errors:
    """It stands for a pod's own volume, and so has nothing of what binds a volume to a claim."""
    yield from _check_common(spec, path)
    if "csi" not in spec:
        yield required(f"{path}.csi")
    for name in sorted(spec.keys() & {"claimRef", "capacity", "nodeAffinity", "storageClassName"}):
        yield forbidden(f"{path}.{name}", "may not be set for an inline volume")
    yield from one_of(
        spec.get("persistentVolumeReclaimPolicy"), f"{path}.persistentVolumeReclaimPolicy", "Retain"
    )
    yield from one_of(spec.get("volumeMode"), f"{path}.volumeMode", "Filesystem")


def _check_common(spec: PersistentVolumeSpec, path: str) -> Errors:
    yield from check_access_modes(spec, path)
    first = next((name for name in SOURCE_ORDER if name in spec), None)
    # Upstream lets a flexVolume stand beside another source.
    order = [name for name in SOURCE_ORDER if name != "flexVolume" or name == first]
    yield from check_one_source(spec, path, order, _SOURCES)
    if "flexVolume" in spec and first != "flexVolume":
        yield from _SOURCES["flexVolume"](spec["flexVolume"], f"{path}.flexVolume")
    if first == "local" and "nodeAffinity" not in spec:
        yield required(f"{path}.nodeAffinity", "Local volume requires node affinity")


def _csi(source: AnyObject, path: str) -> Errors:
    yield from holds(csi_driver_name, source["driver"], f"{path}.driver")
    yield from needs(source, path, "volumeHandle")
    for name in _CSI_SECRETS:
        if name in source:
            yield from needs(source[name], f"{path}.{name}", "name", "namespace")
            yield from fields(name=names.dns_subdomain, namespace=names.dns_label)(
                source[name], f"{path}.{name}"
            )


def _not_empty(text: str) -> str | None:
    return None if text else "must not be empty"


_SOURCES: dict[str, Check] = SOURCES | {
    "azureFile": all_of(SOURCES["azureFile"], if_present(secretNamespace=_not_empty)),
    "cinder": with_secret(SOURCES["cinder"], "namespace"),
    "csi": _csi,
    "glusterfs": all_of(SOURCES["glusterfs"], if_present(endpointsNamespace=names.dns_label)),
    "iscsi": with_secret(SOURCES["iscsi"], "name"),
    "local": all_of(needing("path"), fields(path=no_back_steps)),
    "storageos": with_secret(SOURCES["storageos"], "namespace"),
}
