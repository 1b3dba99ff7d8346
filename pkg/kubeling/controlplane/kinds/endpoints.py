"""Endpoints: all the addresses behind a Service in one object. EndpointSlices have taken their place."""

from kubekit.api.core_v1 import Endpoints
from kubekit.api.resources import ENDPOINTS
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, required
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE
from kubekit.apiserver.registry.strategy import Column, Strategy
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.networking import (
    check_named_ports,
    check_port,
    first_few,
    is_api_service,
)
from kubeling.validation.common import fields, reachable_ip


def _check_endpoints(endpoints: Endpoints, _: str) -> Errors:
    check = fields(
        ip=names.ip_address if is_api_service(endpoints) else reachable_ip,
        hostname=names.dns_label,
        nodeName=names.dns_subdomain,
    )
    for index, subset in enumerate(endpoints.get("subsets", ())):
        if "addresses" not in subset and "notReadyAddresses" not in subset:
            yield required(f"subsets[{index}]", "must specify `addresses` or `notReadyAddresses`")
        for name, addresses in (
            ("addresses", subset.get("addresses")),
            ("notReadyAddresses", subset.get("notReadyAddresses")),
        ):
            for position, address in enumerate(addresses or ()):
                yield from check(address, f"subsets[{index}].{name}[{position}]")


def _endpoints(endpoints: Endpoints) -> str:
    targets = [
        address["ip"] + suffix
        for subset in endpoints.get("subsets", ())
        for suffix in [f":{port['port']}" for port in subset.get("ports", ())] or [""]
        for address in subset.get("addresses", ())
    ]
    return first_few(targets, "" if "subsets" in endpoints else NONE)


def _strategies(_: ControlPlane) -> Strategies:
    return {ENDPOINTS: Strategy(create_on_update=True, columns=[NAME, Column("Endpoints", _endpoints), AGE])}


RULES = KindRules(
    _strategies,
    defaults={"core.v1.EndpointPort": constants(protocol="TCP")},
    checks={
        "core.v1.Endpoints": _check_endpoints,
        "core.v1.EndpointSubset": check_named_ports,
        "core.v1.EndpointPort": check_port,
    },
)
