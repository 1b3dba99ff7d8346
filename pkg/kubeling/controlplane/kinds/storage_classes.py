"""StorageClasses: who makes a volume for a claim, and how."""

from kubekit.api.resources import STORAGE_CLASSES
from kubekit.api.storage_v1 import StorageClass
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, unsupported
from kubekit.apiserver.endpoints.tables import AGE, text_column
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths
from kubekit.component_helpers.pod_defaults import constants
from kubekit.component_helpers.volumes import is_default_class
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.volumes import changed_fields
from kubeling.validation.common import fields


def _check_storage_class(storage_class: StorageClass, path: str) -> Errors:
    yield from fields(provisioner=lambda name: names.qualified_name(name.lower()))(storage_class, path)
    if storage_class["reclaimPolicy"] == "Recycle":
        yield unsupported("reclaimPolicy", "Recycle", ["Delete", "Retain"])


def _validate_class_update(new: StorageClass, old: StorageClass) -> Errors:
    for name in sorted(changed_fields(new, old) & {"parameters", "provisioner", "reclaimPolicy"}):
        yield forbidden(name, f"updates to {name} are forbidden.")
    yield from immutable_paths("volumeBindingMode")(new, old)


def _class_name(storage_class: StorageClass) -> str:
    return f"{storage_class['metadata']['name']}{' (default)' if is_default_class(storage_class) else ''}"


def _strategies(_: ControlPlane) -> Strategies:
    return {
        STORAGE_CLASSES: Strategy(
            validate_update=_validate_class_update,
            returns_deleted_object=True,
            columns=[
                Column("Name", _class_name, format="name"),
                text_column("Provisioner", "provisioner"),
                text_column("ReclaimPolicy", "reclaimPolicy"),
                text_column("VolumeBindingMode", "volumeBindingMode"),
                Column("AllowVolumeExpansion", lambda obj: obj.get("allowVolumeExpansion", False)),
                AGE,
            ],
        )
    }


RULES = KindRules(
    _strategies,
    defaults={"storage.v1.StorageClass": constants(reclaimPolicy="Delete", volumeBindingMode="Immediate")},
    checks={"storage.v1.StorageClass": _check_storage_class},
)
