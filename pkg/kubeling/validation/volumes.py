"""A pod's volumes. The sources that it shares with PersistentVolumes are in volume_sources.py."""

from kubekit.api.core_v1 import (
    CSIVolumeSource,
    EmptyDirVolumeSource,
    EphemeralVolumeSource,
    ProjectedVolumeSource,
    Volume,
)
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required
from kubekit.apimachinery.objects import AnyObject
from kubekit.apiserver.registry.checks import Check
from kubekit.apiserver.registry.metadata import validate_annotations, validate_labels
from kubeling.validation.amounts import non_negative_amount
from kubeling.validation.claims import check_claim
from kubeling.validation.common import (
    all_of,
    between,
    fields,
    file_path,
    holds,
    inner_path,
    items_of,
    needing,
    needs,
    remembering_passes,
)
from kubeling.validation.environment import check_amount_reference, check_field_reference
from kubeling.validation.volume_sources import SOURCES, check_one_source, csi_driver_name

_ORDER = (
    *(
        "emptyDir",
        "hostPath",
        "gitRepo",
        "gcePersistentDisk",
        "awsElasticBlockStore",
        "secret",
        "nfs",
        "iscsi",
    ),
    *(
        "glusterfs",
        "flocker",
        "persistentVolumeClaim",
        "rbd",
        "cinder",
        "cephfs",
        "quobyte",
        "downwardAPI",
        "fc",
    ),
    *("flexVolume", "configMap", "azureFile", "vsphereVolume", "photonPersistentDisk", "portworxVolume"),
    *("azureDisk", "storageos", "projected", "scaleIO", "csi", "ephemeral", "image"),
)
_FILE_FIELDS = (
    "metadata.annotations",
    "metadata.labels",
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
)
_LONGEST_ISCSI_TARGET = 64
_mode = between(0, 0o777)
_default_mode = fields(defaultMode=_mode)
_file = fields(path=file_path, mode=_mode)
_token_fields = fields(expirationSeconds=between(600, 2**32))


def check_volume(volume: Volume, path: str) -> Errors:
    yield from check_one_source(volume, path, _ORDER, _SOURCES)
    yield from needs(volume, path, "name")
    yield from holds(names.dns_label, volume["name"] or None, f"{path}.name")
    iscsi = volume.get("iscsi", {})
    if "initiatorName" in iscsi and len(f"{volume['name']}:{iscsi['targetPortal']}") > _LONGEST_ISCSI_TARGET:
        yield invalid(f"{path}.name", volume["name"], "with the targetPortal it must fit in 64 characters")


def _empty_dir(source: EmptyDirVolumeSource, path: str) -> Errors:
    if non_negative_amount(source.get("sizeLimit", "0")):
        yield forbidden(f"{path}.sizeLimit", "may not be negative")


def _keys(source: AnyObject, path: str) -> Errors:
    for item, where in items_of(source, "items", path):
        yield from needs(item, where, "key", "path")
        yield from _file(item, where)


def _downward_files(source: AnyObject, path: str) -> Errors:
    """Each is blamed without its index."""
    for file in source.get("items", ()):
        yield from needs(file, path, "path")
        yield from _file(file, path)
        if "fieldRef" in file:
            yield from check_field_reference(file["fieldRef"], f"{path}.fieldRef", _FILE_FIELDS)
        elif "resourceFieldRef" in file:
            yield from check_amount_reference(
                file["resourceFieldRef"], f"{path}.resourceFieldRef", in_volume=True
            )
        if ("fieldRef" in file) == ("resourceFieldRef" in file):
            yield required(path, "exactly one of fieldRef and resourceFieldRef is required")


_named_keys = all_of(needing("name"), _keys)
_PROJECTIONS: dict[str, Check] = {
    "secret": _named_keys,
    "configMap": _named_keys,
    "downwardAPI": _downward_files,
    "serviceAccountToken": _token_fields,
}


def _projected(volume: ProjectedVolumeSource, path: str) -> Errors:
    yield from _default_mode(volume, path)
    taken = set()
    for source, where in items_of(volume, "sources", path):
        if len(source) > 1:
            yield forbidden(where, "may not specify more than 1 volume type per source")
        if "serviceAccountToken" in source:
            yield from needs(source["serviceAccountToken"], path, "path")
            yield from holds(file_path, source["serviceAccountToken"]["path"], f"{path}.path")
        for name, check in _PROJECTIONS.items():
            if name in source:
                yield from check(source[name], f"{where}.{name}")
                for file in filter(None, (item["path"] for item in source[name].get("items", ()))):
                    if file in taken:
                        yield invalid(path, file, "conflicting duplicate paths")
                    taken.add(file)


def _csi(source: CSIVolumeSource, path: str) -> Errors:
    yield from holds(csi_driver_name, source["driver"], f"{path}.driver")
    if (secret := source.get("nodePublishSecretRef")) is not None:
        yield from needs(secret, f"{path}.nodePublishSecretRef", "name")
        yield from holds(names.dns_subdomain, secret.get("name"), f"{path}.name")


def _ephemeral(source: EphemeralVolumeSource, path: str) -> Errors:
    path = f"{path}.volumeClaimTemplate"
    if (template := source.get("volumeClaimTemplate")) is None:
        yield required(path)
        return
    metadata = template["metadata"]
    yield from validate_labels(metadata.get("labels", {}), f"{path}.metadata.labels")
    yield from validate_annotations(metadata.get("annotations", {}), f"{path}.metadata.annotations")
    for name in sorted(metadata.keys() - {"labels", "annotations"}):
        yield forbidden(f"{path}.metadata.{name}", "cannot be set")
    yield from check_claim(template["spec"], f"{path}.spec")


_SOURCES: dict[str, Check] = SOURCES | {
    "configMap": all_of(_named_keys, _default_mode),
    "csi": _csi,
    "downwardAPI": all_of(_downward_files, _default_mode),
    "emptyDir": _empty_dir,
    "ephemeral": _ephemeral,
    "gitRepo": all_of(needing("repository"), fields(directory=inner_path)),
    "image": needing("reference"),
    "persistentVolumeClaim": needing("claimName"),
    "projected": remembering_passes(_projected),
    "secret": all_of(needing("secretName"), _keys, _default_mode),
}
