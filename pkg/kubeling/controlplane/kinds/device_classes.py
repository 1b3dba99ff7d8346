"""DeviceClasses: a name for a sort of device. They are only stored."""

from kubekit.api.resource_v1 import DeviceClassSpec
from kubekit.api.resources import DEVICE_CLASSES
from kubekit.apimachinery.field_errors import Errors
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.switched_off import SwitchedOff
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.devices import (
    bounded_items,
    check_configuration,
    check_device_selector,
)
from kubeling.controlplane.kinds.common.stored import only_stored


def _check_spec(spec: DeviceClassSpec, path: str) -> Errors:
    yield from bounded_items(spec, "selectors", path, check_device_selector)
    yield from bounded_items(spec, "config", path, check_configuration)


def _strategies(_: ControlPlane) -> Strategies:
    switched_off = SwitchedOff("spec.extendedResourceName")
    return {
        DEVICE_CLASSES: only_stored(
            generations=True,
            is_costly=True,
            switched_off=switched_off,
            returns_deleted_object=True,
        )
    }


RULES = KindRules(_strategies, checks={"resource.v1.DeviceClassSpec": taking_over(_check_spec)})
