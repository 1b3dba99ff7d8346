"""VolumeAttributesClasses: settings that a volume can be given while in use. They are only stored."""

from kubekit.api.resources import VOLUME_ATTRIBUTES_CLASSES
from kubekit.api.storage_v1 import VolumeAttributesClass
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors
from kubekit.apiserver.endpoints.tables import text_column
from kubekit.apiserver.registry.strategy import immutable_paths
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.stored import only_stored
from kubeling.controlplane.kinds.common.volumes import check_parameters
from kubeling.validation.common import any_case, fields, needs


def _check_class(obj: VolumeAttributesClass, path: str) -> Errors:
    yield from fields(driverName=any_case(names.qualified_name))(obj, path)
    yield from needs(obj, path, "parameters")
    yield from check_parameters(obj.get("parameters", {}))


def _strategies(_: ControlPlane) -> Strategies:
    fixed = immutable_paths("driverName", "parameters")
    return {
        VOLUME_ATTRIBUTES_CLASSES: only_stored(
            text_column("DriverName", "driverName"), validate_update=fixed, returns_deleted_object=True
        )
    }


RULES = KindRules(_strategies, checks={"storage.v1.VolumeAttributesClass": _check_class})
