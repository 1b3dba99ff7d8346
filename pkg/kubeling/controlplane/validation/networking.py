"""Services and their endpoints."""

from kubekit.api.core_v1 import Endpoints, ServiceSpec
from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import (
    Errors,
    duplicate,
    forbidden,
    invalid,
    required,
    too_many,
    unsupported,
)
from kubekit.apimachinery.objects import AnyObject
from kubekit.apiserver.registry.metadata import validate_labels
from kubeling.controlplane.kinds.service_addresses import needs_health_check_port, needs_node_ports
from kubeling.controlplane.kinds.services import is_reached_from_outside
from kubeling.validation.common import (
    Check,
    all_of,
    between,
    choice,
    cidr,
    fields,
    port_number,
    port_or_name,
    reachable_ip,
    unique,
)

_MAX_ENDPOINTS_IN_SLICE = 1000


def _named_ports(owner: AnyObject, path: str) -> Errors:
    ports = owner.get("ports") or ()
    yield from unique(ports, "name", f"{path}.ports")
    for index, port in enumerate(ports if len(ports) > 1 else ()):
        if "name" not in port:
            yield required(f"{path}.ports[{index}].name")


def _service_ports(spec: ServiceSpec, path: str) -> Errors:
    if "ports" not in spec and spec["type"] != "ExternalName" and spec.get("clusterIP") != "None":
        yield required(f"{path}.ports")
    ports, node_ports = set(), set()
    for index, port in enumerate(spec.get("ports", ())):
        where, key = f"{path}.ports[{index}]", (port["protocol"], port["port"])
        if key in ports:
            yield duplicate(where, {"protocol": key[0], "port": key[1]})
        ports.add(key)
        if "nodePort" in port:
            if spec["type"] == "ClusterIP":
                yield forbidden(f"{where}.nodePort", "may not be used when `type` is 'ClusterIP'")
            if (port["protocol"], port["nodePort"]) in node_ports:
                yield duplicate(f"{where}.nodePort", port["nodePort"])
            node_ports.add((port["protocol"], port["nodePort"]))
            if port["nodePort"] == spec.get("healthCheckNodePort"):
                yield invalid(
                    f"{path}.healthCheckNodePort", port["nodePort"], "provided port is already allocated"
                )


def _cluster_address(spec: ServiceSpec, path: str) -> Errors:
    address, addresses = spec.get("clusterIP"), spec.get("clusterIPs", [])
    if spec["type"] == "ExternalName":
        if address or addresses:
            yield forbidden(f"{path}.clusterIPs", "may not be set for ExternalName services")
        if not (name := spec.get("externalName", "").removesuffix(".")):
            yield required(f"{path}.externalName")
        elif complaint := names.dns_subdomain(name):
            yield invalid(f"{path}.externalName", name, complaint)
        return
    if addresses != ([address] if address else []):
        yield invalid(
            f"{path}.clusterIPs",
            addresses,
            "must hold `clusterIP` and nothing else: this cluster has one IP family",
        )
    elif address == "None":
        if needs_node_ports(spec):
            yield invalid(
                f"{path}.clusterIPs[0]", address, f"may not be set to 'None' for {spec['type']} services"
            )
    elif address and (complaint := names.ip_address(address)):
        yield invalid(f"{path}.clusterIPs[0]", address, complaint)
    for index, family in enumerate(spec["ipFamilies"]):
        if family not in ("IPv4", "IPv6"):
            yield unsupported(f"{path}.ipFamilies[{index}]", family, ["IPv4", "IPv6"])
    if address == "None":
        return  # nothing is allocated, so either family will do
    if spec["ipFamilyPolicy"] == "RequireDualStack":
        yield invalid(
            f"{path}.ipFamilyPolicy",
            "RequireDualStack",
            "this cluster is not configured for dual-stack services",
        )
    if "IPv6" in spec["ipFamilies"]:
        yield invalid(
            f"{path}.ipFamilies[{spec['ipFamilies'].index('IPv6')}]", "IPv6", "not configured on this cluster"
        )


def _fields_of_other_types(spec: ServiceSpec, path: str) -> Errors:
    if spec["type"] != "LoadBalancer":
        for name in sorted(
            spec.keys()
            & {
                "allocateLoadBalancerNodePorts",
                "loadBalancerClass",
                "loadBalancerSourceRanges",
            }
        ):
            yield forbidden(f"{path}.{name}", "may only be used when `type` is 'LoadBalancer'")
    if "externalTrafficPolicy" in spec and not is_reached_from_outside(spec):
        yield invalid(
            f"{path}.externalTrafficPolicy",
            spec["externalTrafficPolicy"],
            "may only be set for externally-accessible services",
        )
    if "healthCheckNodePort" in spec and not needs_health_check_port(spec):
        detail = "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'"
        yield invalid(f"{path}.healthCheckNodePort", spec["healthCheckNodePort"], detail)


def _service_selector(spec: ServiceSpec, path: str) -> Errors:
    return validate_labels(spec.get("selector", {}), f"{path}.selector")


def _is_api_service(obj: AnyObject) -> bool:
    """An API server that runs by itself may well be on a loopback address."""
    return (obj["metadata"].get("namespace"), obj["metadata"].get("name")) == ("default", "kubernetes")


def _endpoints(endpoints: Endpoints, _: str) -> Errors:
    check = fields(
        ip=names.ip_address if _is_api_service(endpoints) else reachable_ip,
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


def _slice(obj: EndpointSlice, _: str) -> Errors:
    def address_form(address: str) -> str | None:
        if obj["addressType"] == "FQDN":
            return names.dns_subdomain(address.removesuffix("."))
        if (":" in address) != (obj["addressType"] == "IPv6"):
            return f"must be an {obj['addressType']} address"
        return names.ip_address(address) if _is_api_service(obj) else reachable_ip(address)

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


_port = fields(name=names.dns_label, port=port_number, appProtocol=names.qualified_name)

CHECKS: dict[str, Check] = {
    "core.v1.ServiceSpec": all_of(
        _named_ports,
        _service_ports,
        _cluster_address,
        _fields_of_other_types,
        _service_selector,
        choice("trafficDistribution", "PreferClose", "PreferSameZone", "PreferSameNode"),
        fields(
            externalIPs=reachable_ip,
            loadBalancerSourceRanges=lambda text: cidr(text.strip()),
            loadBalancerClass=names.qualified_name,
        ),
    ),
    "core.v1.ServicePort": all_of(_port, fields(targetPort=port_or_name)),
    "core.v1.ClientIPConfig": fields(timeoutSeconds=between(1, 86400)),
    "core.v1.Endpoints": _endpoints,
    "core.v1.EndpointSubset": _named_ports,
    "core.v1.EndpointPort": _port,
    "discovery.v1.EndpointSlice": _slice,
    "discovery.v1.EndpointPort": fields(name=names.dns_label, appProtocol=names.qualified_name),
    "networking.v1.IPBlock": fields(**{"cidr": cidr, "except": cidr}),
}
