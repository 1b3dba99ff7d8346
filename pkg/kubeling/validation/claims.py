"""The spec of a PersistentVolumeClaim, which pods and StatefulSets embed too."""

from collections.abc import Iterator

from kubekit.api.core_v1 import PersistentVolumeClaimSpec
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required
from kubekit.apimachinery.objects import AnyObject
from kubekit.apiserver.registry.checks import Check, taking_over
from kubeling.validation.amounts import byte_warnings, positive_amount
from kubeling.validation.common import fields, holds, needs, one_of
from kubeling.validation.placement import check_selector

ACCESS_MODES = ("ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod")
check_class_names = fields(
    storageClassName=names.dns_subdomain, volumeAttributesClassName=names.dns_subdomain
)


def check_access_modes(spec: AnyObject, path: str) -> Errors:
    modes = spec.get("accessModes", ())
    if not modes:
        yield required(f"{path}.accessModes", "at least 1 access mode is required")
    for mode in modes:
        yield from one_of(mode, f"{path}.accessModes", *ACCESS_MODES)
    if "ReadWriteOncePod" in modes and len(set(modes) & set(ACCESS_MODES)) > 1:
        yield forbidden(f"{path}.accessModes", "may not use ReadWriteOncePod with other access modes")


def check_claim(spec: PersistentVolumeClaimSpec, path: str) -> Errors:
    yield from check_access_modes(spec, path)
    yield from check_class_names(spec, path)
    yield from check_selector(spec.get("selector"), f"{path}.selector")
    yield from one_of(spec.get("volumeMode"), f"{path}.volumeMode", "Block", "Filesystem")
    size = spec["resources"].get("requests", {}).get("storage")
    if size is None:
        yield required(f"{path}.resources[storage]")
    yield from holds(positive_amount, size, f"{path}.resources[storage]")
    source: AnyObject | None = spec.get("dataSource")
    reference: AnyObject | None = spec.get("dataSourceRef")
    if source is not None:
        yield from _data_source(source, f"{path}.dataSource")
    if reference is not None:
        yield from _data_source(reference, f"{path}.dataSourceRef")
        yield from fields(namespace=names.dns_label)(reference, f"{path}.dataSourceRef")
    if source is not None and reference is not None:
        if reference.get("namespace"):
            yield invalid(path, "dataSource", "may not be set when dataSourceRef has a namespace")
        elif any(source.get(key) != reference.get(key) for key in ("apiGroup", "kind", "name")):
            yield invalid(path, "dataSource", "must match dataSourceRef")


def _data_source(source: AnyObject, path: str) -> Errors:
    yield from needs(source, path, "name", "kind")
    yield from fields(apiGroup=names.dns_subdomain)(source, path)
    if not source.get("apiGroup") and source["kind"] != "PersistentVolumeClaim":
        yield invalid(path, source["kind"], "without an apiGroup, the kind must be PersistentVolumeClaim")


def claim_warnings(spec: PersistentVolumeClaimSpec, path: str) -> Iterator[str]:
    yield from byte_warnings(spec["resources"].get("requests", {}), f"{path}.resources.requests", "storage")
    yield from byte_warnings(spec["resources"].get("limits", {}), f"{path}.resources.limits", "storage")


CHECKS: dict[str, Check] = {"core.v1.PersistentVolumeClaimSpec": taking_over(check_claim)}
