"""CSIDrivers: how a storage driver wants to be called. They are only stored."""

from kubekit.api.resources import CSI_DRIVERS
from kubekit.api.storage_v1 import CSIDriver, CSIDriverSpec
from kubekit.apimachinery.field_errors import Errors, duplicate, immutable
from kubekit.apiserver.endpoints.tables import boolean_column, joined
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import Column
from kubekit.apiserver.registry.switched_off import SwitchedOff
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.stored import only_stored
from kubeling.validation.common import between, fields, items_of, one_of


def _default(spec: CSIDriverSpec) -> None:
    constants(
        attachRequired=True,
        podInfoOnMount=False,
        storageCapacity=False,
        requiresRepublish=False,
        seLinuxMount=False,
    )(spec)
    spec.setdefault("fsGroupPolicy", "ReadWriteOnceWithFSType")
    spec.setdefault("volumeLifecycleModes", ["Persistent"])


def _check_spec(spec: CSIDriverSpec, path: str) -> Errors:
    yield from one_of(
        spec.get("fsGroupPolicy"), f"{path}.fsGroupPolicy", "File", "None", "ReadWriteOnceWithFSType"
    )
    for mode in spec.get("volumeLifecycleModes", ()):
        yield from one_of(mode, f"{path}.volumeLifecycleModes", "Persistent", "Ephemeral")
    audiences = set()
    for request, where in items_of(spec, "tokenRequests", path):
        if request["audience"] in audiences:
            yield duplicate(f"{where}.audience", request["audience"])
        else:
            yield from fields(expirationSeconds=between(600, 2**32))(request, where)
        audiences.add(request["audience"])


def _validate_update(new: CSIDriver, old: CSIDriver) -> Errors:
    before = old["spec"].copy()
    _default(before)  # it may have been stored without
    for name, shown in (
        ("attachRequired", "attachedRequired"),
        ("volumeLifecycleModes", "volumeLifecycleModes"),
    ):
        if new["spec"].get(name) != before.get(name):
            yield immutable(f"spec.{shown}", new["spec"].get(name))


def _strategies(_: ControlPlane) -> Strategies:
    return {
        CSI_DRIVERS: only_stored(
            boolean_column("AttachRequired", "spec.attachRequired"),
            boolean_column("PodInfoOnMount", "spec.podInfoOnMount"),
            boolean_column("StorageCapacity", "spec.storageCapacity"),
            Column(
                "TokenRequests",
                lambda obj: joined(
                    (each["audience"] for each in obj["spec"].get("tokenRequests", ())), "<unset>"
                ),
            ),
            boolean_column("RequiresRepublish", "spec.requiresRepublish"),
            Column("Modes", lambda obj: joined(obj["spec"].get("volumeLifecycleModes", ()))),
            generations=True,
            rechecks_prefix=False,
            first_generation=0,
            switched_off=SwitchedOff("spec.nodeAllocatableUpdatePeriodSeconds"),
            validate_update=_validate_update,
            update_needs_version=True,
            returns_deleted_object=True,
        )
    }


RULES = KindRules(
    _strategies,
    defaults={"storage.v1.CSIDriverSpec": _default},
    checks={"storage.v1.CSIDriverSpec": taking_over(_check_spec)},
)
