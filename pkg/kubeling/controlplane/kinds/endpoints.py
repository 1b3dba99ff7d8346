"""Endpoints: all the addresses behind a Service in one object. EndpointSlices have taken their place."""

from collections.abc import Iterator

from kubekit.api.core_v1 import Endpoints, EndpointSubset
from kubekit.api.resources import ENDPOINTS
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, required
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE
from kubekit.apiserver.registry.strategy import Column, Strategy
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.networking import check_port, first_few, is_api_service
from kubeling.validation.addresses import ip_warnings, reachable_ip
from kubeling.validation.common import if_present, items_of, needs


def _check_endpoints(endpoints: Endpoints, _: str) -> Errors:
    check = if_present(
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


def _check_subset(subset: EndpointSubset, path: str) -> Errors:
    for port, where in items_of(subset, "ports", path) if len(subset.get("ports", ())) > 1 else ():
        yield from needs(port, where, "name")


def _warn(write: Write) -> Iterator[str]:
    for subset, at_subset in items_of(write.new, "subsets", ""):
        for name in "addresses", "notReadyAddresses":
            for address, where in items_of(subset, name, at_subset):
                yield from ip_warnings(address["ip"], f"{where}.ip")


def _endpoints(endpoints: Endpoints) -> str:
    targets = [
        address["ip"] + suffix
        for subset in endpoints.get("subsets", ())
        for suffix in [f":{port['port']}" for port in subset.get("ports", ())] or [""]
        for address in subset.get("addresses", ())
    ]
    return first_few(targets, "" if "subsets" in endpoints else NONE)


def _strategies(_: ControlPlane) -> Strategies:
    return {
        ENDPOINTS: Strategy(
            deprecation="v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice",
            warn=_warn,
            create_on_update=True,
            columns=[NAME, Column("Endpoints", _endpoints), AGE],
        )
    }


RULES = KindRules(
    _strategies,
    defaults={"core.v1.EndpointPort": constants(protocol="TCP")},
    checks={
        "core.v1.Endpoints": _check_endpoints,
        "core.v1.EndpointSubset": _check_subset,
        "core.v1.EndpointPort": check_port,
    },
)
