"""EndpointSlices: the addresses behind a Service, in parts."""

from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.api.resources import ENDPOINT_SLICES
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, duplicate, invalid, too_many
from kubekit.apimachinery.objects import labels_of
from kubekit.apiserver.endpoints.tables import AGE, NAME, text_column
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.networking import first_few, is_api_service
from kubeling.validation.common import fields, reachable_ip, unique

_MAX_ENDPOINTS_IN_SLICE = 1000


def _check_slice(obj: EndpointSlice, _: str) -> Errors:
    def address_form(address: str) -> str | None:
        if obj["addressType"] == "FQDN":
            return names.dns_subdomain(address.removesuffix("."))
        if (":" in address) != (obj["addressType"] == "IPv6"):
            return f"must be an {obj['addressType']} address"
        return names.ip_address(address) if is_api_service(obj) else reachable_ip(address)

    endpoints = obj["endpoints"] or ()
    if len(endpoints) > _MAX_ENDPOINTS_IN_SLICE:
        yield too_many("endpoints", len(endpoints), _MAX_ENDPOINTS_IN_SLICE)
    check = fields(hostname=names.dns_label, nodeName=names.dns_subdomain)
    for index, endpoint in enumerate(endpoints):
        yield from check(endpoint, f"endpoints[{index}]")
        for position, address in enumerate(endpoint["addresses"] or ()):
            if complaint := address_form(address):
                yield invalid(f"endpoints[{index}].addresses[{position}]", address, complaint)
    yield from unique(obj["ports"], "name", "ports")
    unnamed = [index for index, port in enumerate(obj["ports"] or ()) if not port.get("name")]
    yield from (duplicate(f"ports[{index}].name", "") for index in unnamed[1:])


def _slice_ports(obj: EndpointSlice) -> str:
    return first_few([str(port.get("port") or port["name"] or "*") for port in obj["ports"] or ()], "<unset>")


def _slice_addresses(obj: EndpointSlice) -> str:
    return first_few([address for each in obj["endpoints"] or () for address in each["addresses"]], "<unset>")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        ENDPOINT_SLICES: Strategy(
            validate_update=immutable_paths("addressType"),
            generation_of=lambda obj: (obj["endpoints"], obj["ports"], labels_of(obj)),
            columns=[
                NAME,
                text_column("AddressType", "addressType"),
                Column("Ports", _slice_ports),
                Column("Endpoints", _slice_addresses),
                AGE,
            ],
        )
    }


RULES = KindRules(
    _strategies,
    defaults={"discovery.v1.EndpointPort": constants(name="", protocol="TCP")},
    checks={
        "discovery.v1.EndpointSlice": _check_slice,
        "discovery.v1.EndpointPort": fields(name=names.dns_label, appProtocol=names.qualified_name),
    },
)
