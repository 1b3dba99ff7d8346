"""EndpointSlices: the addresses behind a Service, in parts."""

from collections.abc import Iterator

from kubekit.api.discovery_v1 import EndpointHints, EndpointSlice
from kubekit.api.resources import ENDPOINT_SLICES
from kubekit.apimachinery import names
from kubekit.apimachinery.addresses import parse_ip
from kubekit.apimachinery.field_errors import Errors, duplicate, invalid
from kubekit.apimachinery.objects import labels_of
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, text_column
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths
from kubekit.apiserver.registry.switched_off import SwitchedOff
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.networking import first_few, is_api_service
from kubeling.validation.addresses import ip_warnings, reachable_ip, strict_ip
from kubeling.validation.common import all_of, at_most, fields, holds, if_present, items_of, repeats

_MAX_ENDPOINTS_IN_SLICE = 1000
_MAX_ADDRESSES = 100
_MAX_PORTS = 20_000
_MAX_HINTS = 8


def _check_slice(obj: EndpointSlice, _: str) -> Errors:
    def address_form(address: str) -> str | None:
        if obj["addressType"] == "FQDN":
            name = address.removesuffix(".")
            return names.dns_subdomain(name) or (None if "." in name else "must have at least two labels")
        if obj["addressType"] not in ("IPv4", "IPv6"):
            return None
        if obj["addressType"] == "IPv6" and (complaint := strict_ip(address)):
            return complaint
        return names.ip_address(address) if is_api_service(obj) else reachable_ip(address)

    yield from at_most(_MAX_ENDPOINTS_IN_SLICE, obj, "endpoints", "")
    yield from at_most(_MAX_PORTS, obj, "ports", "")
    for endpoint, where in items_of(obj, "endpoints", ""):
        yield from at_most(_MAX_ADDRESSES, endpoint, "addresses", where)
        for address, at_address in items_of(endpoint, "addresses", where):
            parsed = parse_ip(address)
            if (
                parsed
                and obj["addressType"] in ("IPv4", "IPv6")
                and obj["addressType"] != f"IPv{parsed.version}"
            ):
                yield invalid(f"{where}.addresses", address, f"must be an {obj['addressType']} address")
            yield from holds(address_form, address, at_address)
    for index, name in repeats(port["name"] for port in obj["ports"] or ()):
        yield duplicate(f"ports[{index}].name", name)


def _check_hints(hints: EndpointHints, path: str) -> Errors:
    for name, form in ("forZones", names.label_value), ("forNodes", names.dns_subdomain):
        if faults := list(at_most(_MAX_HINTS, hints, name, path)):
            yield from faults
            return
        listed = list(items_of(hints, name, path))
        for hint, where in listed:
            yield from holds(form, hint["name"], f"{where}.name")
        for index, value in repeats(hint["name"] for hint, _ in listed):
            yield duplicate(f"{path}.{name}[{index}].name", value)


def _warn(write: Write) -> Iterator[str]:
    if write.new["addressType"] == "FQDN":
        yield from () if write.old else ["spec.addressType: FQDN endpoints are deprecated"]
        return
    for endpoint, at_endpoint in items_of(write.new, "endpoints", ""):
        for address, where in items_of(endpoint, "addresses", at_endpoint):
            yield from ip_warnings(address, where)


def _slice_ports(obj: EndpointSlice) -> str:
    return first_few([str(port.get("port") or port["name"] or "*") for port in obj["ports"] or ()], "<unset>")


def _slice_addresses(obj: EndpointSlice) -> str:
    return first_few([address for each in obj["endpoints"] or () for address in each["addresses"]], "<unset>")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        ENDPOINT_SLICES: Strategy(
            switched_off=SwitchedOff("endpoints.deprecatedTopology", counts_as_change=True),
            warn=_warn,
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
        "discovery.v1.EndpointPort": all_of(
            fields(name=names.dns_label), if_present(appProtocol=names.qualified_name)
        ),
        "discovery.v1.Endpoint": if_present(hostname=names.dns_label, nodeName=names.dns_subdomain),
        "discovery.v1.EndpointHints": taking_over(_check_hints),
    },
)
