"""Storage outside the cluster, which both a pod's volume and a PersistentVolume can name.

The kubelet mounts few of these. They are checked all the same, so that a manifest gets the verdict that it would
get on a cluster that has them.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required
from kubekit.apimachinery.objects import AnyObject
from kubekit.apiserver.registry.checks import Check
from kubeling.validation.common import all_of, between, fields, holds, needing, needs, no_back_steps, one_of

_ISCSI_NAME = re.compile(
    r"iqn.*\d{4}-\d\d\.[A-Za-z0-9.-]+:[^,;*&$|\s]+|eui.[A-Za-z0-9]{16}|naa.[A-Za-z0-9]{32}", re.ASCII
)
_LONGEST_ISCSI_NAME = 1024
_HOST_AND_PORT = re.compile(r"(?:\[[^\[\]]*\]|[^:\[\]]*):[^:\[\]]*")
_HOST_PATH_TYPES = (
    "",
    "BlockDevice",
    "CharDevice",
    "Directory",
    "DirectoryOrCreate",
    "File",
    "FileOrCreate",
    "Socket",
)
# A source is blamed under its field's name, but for these.
_BLAMED_AS = {"gcePersistentDisk": "persistentDisk"}
_SURPLUS_BLAMED_AS = {"cephfs": "cephFS", "downwardAPI": "downwarAPI"}
_REMOVED = (
    "cephfs",
    "flocker",
    "gitRepo",
    "glusterfs",
    "photonPersistentDisk",
    "quobyte",
    "rbd",
    "scaleIO",
    "storageos",
)
_byte = between(0, 255)


def check_one_source(
    holder: AnyObject, path: str, order: Sequence[str], checks: Mapping[str, Check]
) -> Errors:
    """The first of `order` that is there counts, and any other is one too many."""
    given = sorted(holder.keys() & order, key=order.index)
    if not given:
        yield required(path, "must specify a volume type")
        return
    yield from checks[given[0]](holder[given[0]], f"{path}.{_BLAMED_AS.get(given[0], given[0])}")
    for name in given[1:]:
        yield forbidden(
            f"{path}.{_SURPLUS_BLAMED_AS.get(name, name)}", "may not specify more than 1 volume type"
        )


def removed_source_warnings(holder: Collection[str], path: str) -> Iterator[str]:
    for name in _REMOVED:
        if name in holder:
            shown = "storageOS" if name == "storageos" else name
            yield f"{path}.{shown}: this volume type is deprecated, and nodes no longer mount it"


def csi_driver_name(name: str) -> str | None:
    return "may not be more than 63 characters" if len(name) > 63 else names.dns_subdomain(name.lower())


def _host_path(source: AnyObject, path: str) -> Errors:
    yield from needs(source, path, "path")
    if source["path"]:
        yield from holds(no_back_steps, source["path"], f"{path}.path")
        yield from one_of(source.get("type"), f"{path}.type", *_HOST_PATH_TYPES)


def _absolute(path: str) -> str | None:
    return None if path.startswith("/") else "must be an absolute path"


def _iscsi_name(name: str) -> str | None:
    is_valid = len(name) <= _LONGEST_ISCSI_NAME and _ISCSI_NAME.fullmatch(name)
    return None if is_valid else "must be an iSCSI name, which starts with iqn, eui or naa"


def _iscsi(source: AnyObject, path: str) -> Errors:
    yield from needs(source, path, "targetPortal", "iqn")
    yield from fields(iqn=_iscsi_name, lun=_byte)(source, path)
    yield from holds(_iscsi_name, source.get("initiatorName"), f"{path}.initiatorname")
    if (source.get("chapAuthDiscovery") or source.get("chapAuthSession")) and "secretRef" not in source:
        yield required(f"{path}.secretRef")


def _fibre_channel(source: AnyObject, path: str) -> Errors:
    if ("targetWWNs" in source) == ("wwids" in source):
        yield invalid(
            f"{path}.targetWWNs", source.get("targetWWNs"), "exactly one of it and wwids is required"
        )
    if "targetWWNs" in source:
        if "lun" not in source:
            yield required(f"{path}.lun", "lun is required with targetWWNs")
        yield from holds(_byte, source.get("lun"), f"{path}.lun")


def _flocker(source: AnyObject, path: str) -> Errors:
    if not source:
        yield required(path, "one of datasetName and datasetUUID is required")
    elif len(source) > 1:
        yield invalid(path, source, "datasetName and datasetUUID cannot both be set")
    if "/" in source.get("datasetName", ""):
        yield invalid(f"{path}.datasetName", source["datasetName"], "must not contain '/'")


def _quobyte(source: AnyObject, path: str) -> Errors:
    yield from needs(source, path, "registry", "volume")
    if not source["registry"]:
        return
    if len(source.get("tenant", "")) > 64:
        yield invalid(f"{path}.tenant", source["tenant"], "may not be more than 64 characters")
    elif not all(map(_HOST_AND_PORT.fullmatch, source["registry"].split(","))):
        yield invalid(
            f"{path}.registry", source["registry"], "must be host:port pairs, with commas between them"
        )


def _flex_volume(source: AnyObject, path: str) -> Errors:
    yield from needs(source, path, "driver")
    for key in source.get("options", ()):
        if ("." + key.partition("/")[0].lower()).endswith((".kubernetes.io", ".k8s.io")):
            yield invalid(f"{path}.options[{key}]", key, "kubernetes.io and k8s.io are reserved")


def _azure_disk(source: AnyObject, path: str) -> Errors:
    yield from needs(source, path, "diskName", "diskURI")
    yield from one_of(source.get("cachingMode"), f"{path}.cachingMode", "None", "ReadOnly", "ReadWrite")
    yield from one_of(source.get("kind"), f"{path}.kind", "Dedicated", "Managed", "Shared")
    start = "/subscriptions/" if source.get("kind") == "Managed" else "https://"
    if not source["diskURI"].startswith(start):
        yield invalid(f"{path}.diskURI", source["diskURI"], f"must start with {start}")


def with_secret(check: Check, *needed: str) -> Check:
    """Adds that a `secretRef`, if there is one, has these fields."""

    def secret(source: AnyObject, path: str) -> Errors:
        if "secretRef" in source:
            yield from needs(source["secretRef"], f"{path}.secretRef", *needed)

    return all_of(check, secret)


# By the name of the field that holds the source.
SOURCES: dict[str, Check] = {
    "awsElasticBlockStore": all_of(needing("volumeID"), fields(partition=_byte)),
    "azureDisk": _azure_disk,
    "azureFile": needing("secretName", "shareName"),
    "cephfs": needing("monitors"),
    "cinder": with_secret(needing("volumeID"), "name"),
    "fc": _fibre_channel,
    "flexVolume": _flex_volume,
    "flocker": _flocker,
    "gcePersistentDisk": all_of(needing("pdName"), fields(partition=_byte)),
    "glusterfs": needing("endpoints", "path"),
    "hostPath": _host_path,
    "iscsi": _iscsi,
    "nfs": all_of(needing("server", "path"), fields(path=_absolute)),
    "photonPersistentDisk": needing("pdID"),
    "portworxVolume": needing("volumeID"),
    "quobyte": _quobyte,
    "rbd": needing("monitors", "image"),
    "scaleIO": needing("gateway", "system", "volumeName"),
    "storageos": with_secret(
        all_of(needing("volumeName"), fields(volumeName=names.dns_label, volumeNamespace=names.dns_label)),
        "name",
    ),
    "vsphereVolume": needing("volumePath"),
}
