"""ServiceCIDRs. They are only stored: cluster IPs come from --service-cluster-ip-range alone."""

from kubekit.api.networking_v1 import ServiceCIDR, ServiceCIDRSpec
from kubekit.api.resources import SERVICE_CIDRS
from kubekit.apimachinery.field_errors import Errors, immutable, invalid
from kubekit.apiserver.endpoints.tables import joined
from kubekit.apiserver.registry.strategy import Column, Part, take_status_alone
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.stored import only_stored
from kubeling.validation.addresses import one_of_each_family, strict_cidr
from kubeling.validation.common import fields, needs


def _check_spec(spec: ServiceCIDRSpec, path: str) -> Errors:
    ranges = spec.get("cidrs", [])
    yield from needs(spec, path, "cidrs")
    if len(ranges) <= 2:
        yield from fields(cidrs=strict_cidr)(spec, path)
    if len(ranges) > 1 and not one_of_each_family(ranges):
        yield invalid(f"{path}.cidrs", ranges, "may have one range of each IP family")


def _validate_update(new: ServiceCIDR, old: ServiceCIDR) -> Errors:
    """A range of the other family may be added."""
    ranges = new["spec"].get("cidrs", [])
    before = old["spec"].get("cidrs", [])
    if not len(before) <= len(ranges) <= 2:
        yield immutable("spec.cidrs", ranges)
        return
    for index, text in enumerate(before):
        if ranges[index] != text:
            yield immutable(f"spec.cidrs[{index}]", ranges[index])


def _strategies(_: ControlPlane) -> Strategies:
    ranges = Column("CIDRs", lambda obj: joined(obj["spec"].get("cidrs", ())))
    strategy = only_stored(
        ranges,
        rechecks_prefix=False,
        owns_all_it_sends=True,
        creates_with_status=True,
        parts={"status": Part(take_status_alone)},
        validate_update=_validate_update,
    )
    return {SERVICE_CIDRS: strategy}


RULES = KindRules(_strategies, checks={"networking.v1.ServiceCIDRSpec": _check_spec})
