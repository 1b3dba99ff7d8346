"""What volumes, claims and storage classes have in common."""

from collections.abc import Iterator, Mapping

from kubekit.apimachinery.field_errors import Errors, invalid
from kubekit.apimachinery.objects import AnyObject, annotations_of, is_terminating
from kubekit.apiserver.endpoints.tables import joined, text_column
from kubekit.apiserver.registry.strategy import Column
from kubekit.component_helpers.volumes import CLASS_ANNOTATION

_MAX_PARAMETERS = 512
_MAX_PARAMETER_BYTES = 256 * 1024
_MODES = {"ReadWriteOnce": "RWO", "ReadOnlyMany": "ROX", "ReadWriteMany": "RWX", "ReadWriteOncePod": "RWOP"}
STATUS = Column("Status", lambda obj: "Terminating" if is_terminating(obj) else obj["status"]["phase"])
VOLUME_MODE = text_column("VolumeMode", "spec.volumeMode", wide=True)


def changed_fields(new: AnyObject, old: AnyObject) -> set[str]:
    return {name for name in new.keys() | old.keys() if new.get(name) != old.get(name)}


def class_annotation_warnings(obj: AnyObject) -> Iterator[str]:
    if CLASS_ANNOTATION in annotations_of(obj):
        yield f'metadata.annotations[{CLASS_ANNOTATION}]: deprecated; use "storageClassName" instead'


def check_parameters(parameters: Mapping[str, str]) -> Errors:
    if "" in parameters:
        yield invalid("parameters", "", "a key cannot be empty")
    size = sum(len(key.encode()) + len(value.encode()) for key, value in parameters.items())
    if len(parameters) > _MAX_PARAMETERS or size > _MAX_PARAMETER_BYTES:
        yield invalid("parameters", "", f"may have {_MAX_PARAMETERS} keys and {_MAX_PARAMETER_BYTES} bytes")


def modes_column(part: str) -> Column:
    return Column(
        "Access Modes",
        lambda obj: joined(
            (short for mode, short in _MODES.items() if mode in obj[part].get("accessModes", ())), ""
        ),
    )


CLASSES = [
    Column(
        "StorageClass",
        lambda obj: annotations_of(obj).get(CLASS_ANNOTATION) or obj["spec"].get("storageClassName", ""),
    ),
    text_column("VolumeAttributesClass", "spec.volumeAttributesClassName", "<unset>"),
]
