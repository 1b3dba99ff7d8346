"""What a Service may be, and what in it draws a warning."""

from collections.abc import Iterator

from kubekit.api.core_v1 import Service, ServiceSpec
from kubekit.apimachinery import names
from kubekit.apimachinery.addresses import canonical_ip, parse_ip
from kubekit.apimachinery.field_errors import Errors, duplicate, forbidden, invalid, required
from kubekit.apimachinery.objects import annotations_of
from kubekit.apiserver.admission import Write
from kubekit.apiserver.registry.metadata import validate_labels
from kubeling.controlplane.kinds.common.networking import balancer_warnings, check_balancer, check_named_ports
from kubeling.controlplane.kinds.services.addresses import needs_health_check_port, needs_node_ports
from kubeling.validation.addresses import cidr, cidr_warnings, ip_warnings, one_of_each_family, reachable_ip
from kubeling.validation.common import between, fields, holds, items_of, needs, one_of, port_number, repeats

_SOURCE_RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges"
_TOPOLOGY_MODE = "service.kubernetes.io/topology-mode"
_OLD_TOPOLOGY_MODE = "service.kubernetes.io/topology-aware-hints"
_FAMILIES = ("IPv4", "IPv6")


def is_reached_from_outside(spec: ServiceSpec) -> bool:
    return needs_node_ports(spec) or (spec["type"] == "ClusterIP" and "externalIPs" in spec)


def check_spec(spec: ServiceSpec, path: str) -> Errors:
    yield from check_named_ports(spec, path)
    yield from _ports(spec, path)
    yield from _by_type(spec, path)
    yield from validate_labels(spec.get("selector", {}), f"{path}.selector")
    yield from fields(externalIPs=reachable_ip)(spec, path)
    yield from one_of(
        spec.get("trafficDistribution"),
        f"{path}.trafficDistribution",
        "PreferClose",
        "PreferSameZone",
        "PreferSameNode",
    )
    if spec["sessionAffinity"] == "ClientIP":
        config = spec["sessionAffinityConfig"]["clientIP"]
        yield from fields(timeoutSeconds=between(1, 86400))(config, f"{path}.sessionAffinityConfig.clientIP")
    for index, text in enumerate(spec.get("loadBalancerSourceRanges", ())):
        yield from holds(cidr, text.strip(), f"{path}.LoadBalancerSourceRanges[{index}]")


def _ports(spec: ServiceSpec, path: str) -> Errors:
    ports = spec.get("ports", [])
    if not ports and spec["type"] != "ExternalName" and spec.get("clusterIP") != "None":
        yield required(f"{path}.ports")
    for index, (protocol, number) in repeats((port["protocol"], port["port"]) for port in ports):
        yield duplicate(f"{path}.ports[{index}]", {"protocol": protocol, "port": number})
    for index, (_, node_port) in repeats((port["protocol"], port.get("nodePort")) for port in ports):
        if node_port:
            yield duplicate(f"{path}.ports[{index}].nodePort", node_port)
    for port, where in items_of(spec, "ports", path):
        if "nodePort" in port and spec["type"] == "ClusterIP":
            yield forbidden(f"{where}.nodePort", "may not be used when `type` is 'ClusterIP'")
        elif "nodePort" in port and port["nodePort"] == spec.get("healthCheckNodePort"):
            yield invalid(
                f"{path}.healthCheckNodePort", port["nodePort"], "provided port is already allocated"
            )


def _by_type(spec: ServiceSpec, path: str) -> Errors:
    if spec["type"] == "ExternalName":
        for name in sorted(spec.keys() & {"clusterIPs", "ipFamilies", "ipFamilyPolicy"}):
            yield forbidden(f"{path}.{name}", "may not be set for ExternalName services")
        yield from holds(
            names.dns_subdomain, spec.get("externalName", "").removesuffix("."), f"{path}.externalName"
        )
    if spec.get("clusterIP") == "None" and needs_node_ports(spec):
        yield invalid(
            f"{path}.clusterIPs[0]", "None", f"may not be set to 'None' for {spec['type']} services"
        )
    if spec["type"] == "LoadBalancer":
        yield from holds(names.qualified_name, spec.get("loadBalancerClass"), f"{path}.loadBalancerClass")
    else:
        for name in sorted(
            spec.keys() & {"allocateLoadBalancerNodePorts", "loadBalancerClass", "loadBalancerSourceRanges"}
        ):
            shown = name.replace("loadBalancerSource", "LoadBalancerSource")
            yield forbidden(f"{path}.{shown}", "may only be used when `type` is 'LoadBalancer'")
    policy = spec.get("externalTrafficPolicy")
    if is_reached_from_outside(spec):
        yield from one_of(policy, f"{path}.externalTrafficPolicy", "Cluster", "Local")
    elif policy:
        yield invalid(
            f"{path}.externalTrafficPolicy", policy, "may only be set for externally-accessible services"
        )
    if "healthCheckNodePort" in spec and not needs_health_check_port(spec):
        detail = "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'"
        yield invalid(f"{path}.healthCheckNodePort", spec["healthCheckNodePort"], detail)
    yield from holds(port_number, spec.get("healthCheckNodePort"), f"{path}.healthCheckNodePort")


def check_families(spec: ServiceSpec) -> Errors:
    """The cluster IPs and their families: first their form, and then whether this cluster can give them."""
    yield from list(_family_forms(spec)) or _families_served(spec)


def _family_forms(spec: ServiceSpec) -> Errors:
    addresses = spec.get("clusterIPs", [])
    families = spec.get("ipFamilies", [])
    if addresses[:1] != ([spec["clusterIP"]] if "clusterIP" in spec else []):
        yield invalid("spec.clusterIPs", addresses, "its first item must be `clusterIP`")
    for family, where in items_of(spec, "ipFamilies", "spec"):
        yield from one_of(family, where, *_FAMILIES)
    for index, family in repeats(families):
        yield duplicate(f"spec.ipFamilies[{index}]", family)
    yield from one_of(
        spec.get("ipFamilyPolicy"),
        "spec.ipFamilyPolicy",
        "PreferDualStack",
        "RequireDualStack",
        "SingleStack",
    )
    if len(addresses) > 1 and not one_of_each_family(addresses):
        yield invalid("spec.clusterIPs", addresses, "may have one address of each IP family, or only 'None'")
    for index, text in enumerate(addresses):
        if (index, text) != (0, "None"):
            yield from holds(names.ip_address, text, f"spec.clusterIPs[{index}]")
        if (address := parse_ip(text)) and families[index : index + 1] == [_FAMILIES[address.version == 4]]:
            yield invalid(f"spec.clusterIPs[{index}]", text, f"expected an {families[index]} address")


def _families_served(spec: ServiceSpec) -> Errors:
    addresses = spec.get("clusterIPs", [])
    families = spec.get("ipFamilies", [])
    if addresses == ["None"] and "selector" not in spec:
        return  # nothing is allocated or selected, so either family will do
    if spec.get("ipFamilyPolicy", "SingleStack") == "SingleStack" and 2 in (len(addresses), len(families)):
        yield invalid("spec.ipFamilyPolicy", "SingleStack", "two families need a dual-stack policy")
    if spec.get("ipFamilyPolicy") == "RequireDualStack":
        yield invalid(
            "spec.ipFamilyPolicy",
            "RequireDualStack",
            "this cluster is not configured for dual-stack services",
        )
    if "IPv6" in families:
        yield invalid(f"spec.ipFamilies[{families.index('IPv6')}]", "IPv6", "not configured on this cluster")
    for index, text in enumerate(addresses):
        if index >= len(families) and ":" in canonical_ip(text):
            yield invalid(f"spec.clusterIPs[{index}]", addresses, "IPv6 is not configured on this cluster")


def check_annotations(service: Service, _: str) -> Errors:
    annotations = annotations_of(service)
    mode = annotations.get(_TOPOLOGY_MODE)
    if mode is not None and annotations.get(_OLD_TOPOLOGY_MODE, mode) != mode:
        yield invalid(f"metadata.annotations[{_TOPOLOGY_MODE}]", mode, f"must match {_OLD_TOPOLOGY_MODE}")
    if _SOURCE_RANGES in annotations and "loadBalancerSourceRanges" not in service["spec"]:
        path = f"metadata.annotations[{_SOURCE_RANGES}]"
        if service["spec"]["type"] != "LoadBalancer":
            yield forbidden(path, "may only be used when `type` is 'LoadBalancer'")
        for text in annotations[_SOURCE_RANGES].split(",") if annotations[_SOURCE_RANGES].strip() else ():
            yield from holds(cidr, text.strip(), path)


def validate_status(service: Service, _: Service) -> Errors:
    status = service["status"]
    ingresses = list(items_of(status["loadBalancer"], "ingress", "status.loadBalancer"))
    if ingresses and service["spec"]["type"] != "LoadBalancer":
        yield forbidden("status.loadBalancer.ingress", "may only be used when `spec.type` is 'LoadBalancer'")
        return
    yield from check_balancer(status, "status")
    for ingress, where in ingresses:
        yield from one_of(ingress.get("ipMode"), f"{where}.ipMode", "Proxy", "VIP")
        if "ip" in ingress:
            yield from needs(ingress, where, "ipMode")
        elif "ipMode" in ingress:
            yield forbidden(f"{where}.ipMode", "needs an `ip` beside it")


def warnings(write: Write) -> Iterator[str]:
    service: Service = write.new
    spec = service["spec"]
    if write.subresource:
        yield from balancer_warnings(service["status"])
        return
    if _OLD_TOPOLOGY_MODE in annotations_of(service):
        yield f"the annotation {_OLD_TOPOLOGY_MODE} is deprecated; use {_TOPOLOGY_MODE} instead"
    for name in "clusterIPs", "externalIPs":
        for text, where in items_of(spec, name, "spec"):
            yield from ip_warnings(text, where)
    yield from ip_warnings(spec.get("loadBalancerIP", ""), "spec.loadBalancerIP")
    for text, where in items_of(spec, "loadBalancerSourceRanges", "spec"):
        yield from cidr_warnings(text, where)
    if spec.get("clusterIP") == "None":
        for name in "loadBalancerIP", "externalIPs", "sessionAffinityConfig":
            if name in spec:
                yield f"spec.{name} has no effect on a headless Service"
    if spec["type"] == "ExternalName" and "externalIPs" in spec:
        yield "spec.externalIPs has no effect when spec.type is ExternalName"
    if spec["type"] != "ExternalName" and "externalName" in spec:
        yield "spec.externalName has no effect unless spec.type is ExternalName"
