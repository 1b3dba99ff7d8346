"""A pod's volumes, and the claims that it may embed."""

from kubekit.api.core_v1 import (
    DownwardAPIVolumeFile,
    EmptyDirVolumeSource,
    PersistentVolumeClaimSpec,
    ProjectedVolumeSource,
    SecretVolumeSource,
    Volume,
)
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required
from kubekit.apimachinery.objects import AnyObject, dig
from kubekit.apimachinery.quantity import Quantity
from kubeling.validation.common import (
    Check,
    all_of,
    between,
    exactly_one,
    fields,
    file_path,
    inner_path,
    no_back_steps,
)
from kubeling.validation.containers import field_reference, named

# Every other field of a volume's spec is a source.
VOLUME_SETTINGS = frozenset(
    {"capacity", "accessModes", "claimRef", "persistentVolumeReclaimPolicy", "storageClassName"}
    | {"mountOptions", "volumeMode", "nodeAffinity", "volumeAttributesClassName"}
)

_FILE_FIELDS = (
    "metadata.annotations",
    "metadata.labels",
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
)
_mode = between(0, 0o777)
_default_mode = fields(defaultMode=_mode)
_file = fields(path=file_path, mode=_mode)


def _volume(volume: Volume, path: str) -> Errors:
    sources = sorted(
        volume.keys() - {"name"}, key=lambda name: (name != "emptyDir", name != "hostPath", name)
    )
    return exactly_one("volume type", *sources)(volume, path)


def _empty_dir(source: EmptyDirVolumeSource, path: str) -> Errors:
    if Quantity.parse(source.get("sizeLimit", "0")).nanos < 0:
        yield forbidden(f"{path}.sizeLimit", "SizeLimit field must be a valid resource quantity")


def _secret(source: SecretVolumeSource, path: str) -> Errors:
    if "secretName" not in source:
        yield required(f"{path}.secretName")


def _downward_file(file: DownwardAPIVolumeFile, path: str) -> Errors:
    if ("fieldRef" in file) == ("resourceFieldRef" in file):
        yield required(path, "exactly one of fieldRef and resourceFieldRef is required")
    elif "fieldRef" in file:
        yield from field_reference(file["fieldRef"], f"{path}.fieldRef", _FILE_FIELDS)
    elif "containerName" not in file["resourceFieldRef"]:
        yield required(f"{path}.resourceFieldRef.containerName")


def _projection(volume: ProjectedVolumeSource, path: str) -> Errors:
    taken = set()
    for index, source in enumerate(volume.get("sources") or ()):
        if len(source) > 1:
            yield forbidden(f"{path}.sources[{index}]", "may not specify more than 1 volume type per source")
        for item in (item for kind in source for item in dig(source, kind, "items", default=())):
            if item["path"] in taken:
                yield invalid(path, item["path"], "conflicting duplicate paths")
            taken.add(item["path"])


def check_size_and_modes(spec: AnyObject, path: str, size: str | None, size_path: str) -> Errors:
    modes = spec.get("accessModes", ())
    if not modes:
        yield required(f"{path}.accessModes", "at least 1 access mode is required")
    elif "ReadWriteOncePod" in modes and len(set(modes)) > 1:
        yield forbidden(f"{path}.accessModes", "may not use ReadWriteOncePod with other access modes")
    if size is None:
        yield required(size_path)
    elif Quantity.parse(size).nanos <= 0:
        yield invalid(size_path, size, "must be greater than zero")
    yield from fields(storageClassName=names.dns_subdomain)(spec, path)


def _claim(spec: PersistentVolumeClaimSpec, path: str) -> Errors:
    return check_size_and_modes(
        spec,
        path,
        ((spec.get("resources") or {}).get("requests") or {}).get("storage"),
        f"{path}.resources[storage]",
    )


def _absolute(path: str) -> str | None:
    return None if path.startswith("/") else "must be an absolute path"


CHECKS: dict[str, Check] = {
    "core.v1.Volume": all_of(_volume, fields(name=names.dns_label)),
    "core.v1.EmptyDirVolumeSource": _empty_dir,
    "core.v1.HostPathVolumeSource": fields(path=no_back_steps),
    "core.v1.LocalVolumeSource": fields(path=no_back_steps),
    "core.v1.NFSVolumeSource": fields(path=_absolute),
    "core.v1.GitRepoVolumeSource": fields(directory=inner_path),
    "core.v1.SecretVolumeSource": all_of(_secret, _default_mode),
    "core.v1.ConfigMapVolumeSource": all_of(named, _default_mode),
    "core.v1.DownwardAPIVolumeSource": _default_mode,
    "core.v1.ProjectedVolumeSource": all_of(_projection, _default_mode),
    "core.v1.SecretProjection": named,
    "core.v1.ConfigMapProjection": named,
    "core.v1.ServiceAccountTokenProjection": fields(path=file_path, expirationSeconds=between(600, 2**32)),
    "core.v1.KeyToPath": _file,
    "core.v1.DownwardAPIVolumeFile": all_of(_file, _downward_file),
    "core.v1.PersistentVolumeClaimSpec": _claim,
}
