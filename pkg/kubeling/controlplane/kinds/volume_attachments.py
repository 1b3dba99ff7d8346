"""VolumeAttachments: the wish that a volume be attached to a node. They are only stored."""

from kubekit.api.resources import VOLUME_ATTACHMENTS
from kubekit.api.storage_v1 import VolumeAttachment, VolumeAttachmentSpec
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, invalid
from kubekit.apimachinery.ownership.managers import OWNABLE_METADATA
from kubekit.apiserver.endpoints.tables import boolean_column, text_column
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import Part, immutable_paths, take_status_alone
from kubekit.apiserver.registry.switched_off import SwitchedOff
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.stored import only_stored
from kubeling.controlplane.kinds.common.volume_specs import check_inline_spec
from kubeling.validation.common import at_most_bytes, fields, if_present
from kubeling.validation.volume_sources import csi_driver_name


def _check_spec(spec: VolumeAttachmentSpec, path: str) -> Errors:
    yield from if_present(attacher=csi_driver_name, nodeName=names.dns_subdomain)(spec, path)
    source = spec["source"]
    yield from if_present(persistentVolumeName=names.dns_subdomain)(source, f"{path}.source")
    if len(source) != 1:
        yield invalid(
            f"{path}.source", "", "must have exactly one of inlineVolumeSpec and persistentVolumeName"
        )
    elif "inlineVolumeSpec" in source:
        yield from check_inline_spec(source["inlineVolumeSpec"], f"{path}.source.inlineVolumeSpec")


def _validate_status(new: VolumeAttachment, _: VolumeAttachment) -> Errors:
    status = new["status"]
    for name, error in (
        ("attachError", status.get("attachError", {})),
        ("detachError", status.get("detachError", {})),
    ):
        yield from fields(message=at_most_bytes(1024))(error, f"status.{name}")


def _strategies(_: ControlPlane) -> Strategies:
    status = Part(
        take_status_alone, _validate_status, checks_metadata="wholly", unowned_metadata=OWNABLE_METADATA
    )
    return {
        VOLUME_ATTACHMENTS: only_stored(
            text_column("Attacher", "spec.attacher"),
            text_column("PV", "spec.source.persistentVolumeName"),
            text_column("Node", "spec.nodeName"),
            boolean_column("Attached", "status.attached"),
            switched_off=SwitchedOff("status.attachError.errorCode", "status.detachError.errorCode"),
            validate_update=immutable_paths("spec"),
            parts={"status": status},
            update_needs_version=True,
            returns_deleted_object=True,
        )
    }


RULES = KindRules(_strategies, checks={"storage.v1.VolumeAttachmentSpec": taking_over(_check_spec)})
