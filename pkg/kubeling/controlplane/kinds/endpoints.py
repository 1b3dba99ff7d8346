"""Endpoints and EndpointSlices: the addresses behind a Service."""

from kubekit.api.core_v1 import Endpoints
from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.api.resources import ENDPOINT_SLICES, ENDPOINTS
from kubekit.apimachinery.objects import labels_of
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, joined, text_column
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, Strategies

_SHOWN = 3

DEFAULTS = {
    "core.v1.EndpointPort": constants(protocol="TCP"),
    "discovery.v1.EndpointPort": constants(name="", protocol="TCP"),
}


def _first_few(items: list[str], absent: str) -> str:
    more = f" + {len(items) - _SHOWN} more..." if len(items) > _SHOWN else ""
    return joined(items[:_SHOWN], absent) + more


def _endpoints(endpoints: Endpoints) -> str:
    targets = [
        address["ip"] + suffix
        for subset in endpoints.get("subsets", ())
        for suffix in [f":{port['port']}" for port in subset.get("ports", ())] or [""]
        for address in subset.get("addresses", ())
    ]
    return _first_few(targets, "" if "subsets" in endpoints else NONE)


def _slice_ports(obj: EndpointSlice) -> str:
    return _first_few(
        [str(port.get("port") or port["name"] or "*") for port in obj["ports"] or ()], "<unset>"
    )


def _slice_addresses(obj: EndpointSlice) -> str:
    return _first_few(
        [address for each in obj["endpoints"] or () for address in each["addresses"]], "<unset>"
    )


def strategies(_: ControlPlane) -> Strategies:
    return {
        ENDPOINTS: Strategy(create_on_update=True, columns=[NAME, Column("Endpoints", _endpoints), AGE]),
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
        ),
    }
