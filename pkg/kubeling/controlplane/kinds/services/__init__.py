"""Services: one lasting address for pods that come and go. `addresses.py` hands those out."""

from collections.abc import Iterator
from typing import cast

from kubekit.api.core_v1 import Service, ServiceSpec
from kubekit.api.resources import SERVICES
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import (
    Errors,
    duplicate,
    forbidden,
    immutable,
    invalid,
    required,
    unsupported,
)
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.tasks import every
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, joined, label_text, text_column
from kubekit.apiserver.registry.metadata import validate_labels
from kubekit.apiserver.registry.strategy import Column, Strategy, selectable_paths
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.networking import balancer_addresses, check_named_ports, check_port
from kubeling.controlplane.kinds.services.addresses import (
    ServiceAddresses,
    needs_health_check_port,
    needs_node_ports,
)
from kubeling.validation.common import all_of, between, choice, cidr, fields, port_or_name, reachable_ip

_REPAIR_SECONDS = 30
_AFFINITY_SECONDS = 3 * 3600


def is_reached_from_outside(spec: ServiceSpec) -> bool:
    return needs_node_ports(spec) or (spec["type"] == "ClusterIP" and "externalIPs" in spec)


def _default(service: Service) -> None:
    spec = service["spec"]
    spec.setdefault("type", "ClusterIP")
    if spec.setdefault("sessionAffinity", "None") == "ClientIP":
        client_ip = spec.setdefault("sessionAffinityConfig", {}).setdefault("clientIP", {})
        client_ip.setdefault("timeoutSeconds", _AFFINITY_SECONDS)
    else:
        spec.pop("sessionAffinityConfig", None)
    for port in spec.get("ports", ()):
        port["targetPort"] = port["targetPort"] or port["port"]
    if is_reached_from_outside(spec):
        spec.setdefault("externalTrafficPolicy", "Cluster")
    if spec["type"] != "ExternalName":
        spec.setdefault("internalTrafficPolicy", "Cluster")
    if spec["type"] == "LoadBalancer":
        spec.setdefault("allocateLoadBalancerNodePorts", True)
        for ingress in service["status"]["loadBalancer"].get("ingress", ()):
            if "ip" in ingress:
                ingress.setdefault("ipMode", "VIP")


def _check_service_ports(spec: ServiceSpec, path: str) -> Errors:
    if "ports" not in spec and spec["type"] != "ExternalName" and spec.get("clusterIP") != "None":
        yield required(f"{path}.ports")
    ports = set()
    node_ports = set()
    for index, port in enumerate(spec.get("ports", ())):
        where = f"{path}.ports[{index}]"
        key = (port["protocol"], port["port"])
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


def _check_cluster_address(spec: ServiceSpec, path: str) -> Errors:
    address = spec.get("clusterIP")
    addresses = spec.get("clusterIPs", [])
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


def _check_fields_of_other_types(spec: ServiceSpec, path: str) -> Errors:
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


def _check_service_selector(spec: ServiceSpec, path: str) -> Errors:
    return validate_labels(spec.get("selector", {}), f"{path}.selector")


def _prepare(write: Write) -> None:
    if write.subresource:
        return
    spec: ServiceSpec = write.new["spec"]
    if write.old:
        _keep_allocations(spec, write.old["spec"])
        _drop_what_the_old_type_needed(spec, write.old["spec"])
        if spec["type"] != "LoadBalancer":
            write.new["status"]["loadBalancer"] = {}
    if spec["type"] == "ExternalName":
        spec.pop("internalTrafficPolicy", None)
        return
    if "clusterIP" in spec:
        spec.setdefault("clusterIPs", [spec["clusterIP"]])
    hand_made = (
        spec.get("clusterIP") == "None" and "selector" not in spec
    )  # its endpoints may be of any family
    policy = spec.setdefault("ipFamilyPolicy", "RequireDualStack" if hand_made else "SingleStack")
    spec.setdefault("ipFamilies", ["IPv4", "IPv6"] if hand_made and policy != "SingleStack" else ["IPv4"])


def _keep_allocations(new: ServiceSpec, old: ServiceSpec) -> None:
    """A manifest that leaves out what was allocated can be sent again and again."""
    if "ExternalName" not in (new["type"], old["type"]):
        if (
            new.setdefault("clusterIP", old["clusterIP"]) != old["clusterIP"]
            and new.get("clusterIPs") == old["clusterIPs"]
        ):
            del new["clusterIPs"]  # the client changed only the older of the two fields
        if ("selector" in new) == ("selector" in old):
            new.setdefault("ipFamilyPolicy", old["ipFamilyPolicy"])
    if needs_node_ports(new) and new.get("allocateLoadBalancerNodePorts", True):
        named = {port.get("nodePort") for port in new.get("ports", ())} | {None}
        before = {
            p.get("name"): p["nodePort"] for p in old.get("ports", ()) if p.get("nodePort") not in named
        }
        for port in new.get("ports", ()):
            if port.get("name") in before:
                port.setdefault("nodePort", before[port.get("name")])
    if needs_health_check_port(new) and "healthCheckNodePort" in old:
        new.setdefault("healthCheckNodePort", old["healthCheckNodePort"])


def _drop_what_the_old_type_needed(new: ServiceSpec, old: ServiceSpec) -> None:
    """So that changing `type` alone is a valid update."""
    for name in _fields_without_use(new):
        if new.get(name) == old.get(name):
            cast(Object, new).pop(name, None)
    before = {port.get("nodePort") for port in old.get("ports", ())}
    for port in () if needs_node_ports(new) else new.get("ports", ()):
        if port.get("nodePort") in before:
            port.pop("nodePort", None)


def _fields_without_use(spec: ServiceSpec) -> Iterator[str]:
    if spec["type"] == "ExternalName":
        yield from ("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy")
    if spec["type"] != "LoadBalancer":
        yield from ("allocateLoadBalancerNodePorts", "loadBalancerClass")
    if not needs_health_check_port(spec):
        yield "healthCheckNodePort"
    if not is_reached_from_outside(spec):
        yield "externalTrafficPolicy"


def _validate_update(service: Service, previous: Service) -> Errors:
    new = service["spec"]
    old = previous["spec"]
    if "clusterIP" in new and "clusterIP" in old and new["clusterIP"] != old["clusterIP"]:
        yield invalid("spec.clusterIPs[0]", new.get("clusterIPs"), "may not change once set")
    if new["type"] == old["type"] and new.get("loadBalancerClass") != old.get("loadBalancerClass"):
        yield invalid("spec.loadBalancerClass", new.get("loadBalancerClass"), "may not change once set")
    port = new.get("healthCheckNodePort")
    old_port = old.get("healthCheckNodePort")
    if port and old_port and port != old_port:
        yield immutable("spec.healthCheckNodePort", port)


def _external_addresses(service: Service) -> str:
    spec = service["spec"]
    if spec["type"] == "ExternalName":
        return spec.get("externalName", "")
    absent = "<pending>" if spec["type"] == "LoadBalancer" else NONE
    return joined([*balancer_addresses(service), *spec.get("externalIPs", ())], absent)


def _ports(service: Service) -> str:
    return joined(
        f"{port['port']}{':' + str(port['nodePort']) if 'nodePort' in port else ''}/{port['protocol']}"
        for port in service["spec"].get("ports", ())
    )


def _strategies(plane: ControlPlane) -> Strategies:
    addresses = ServiceAddresses(plane)
    plane.preparations.append(addresses.repair)
    plane.jobs.append(lambda: every(_REPAIR_SECONDS, addresses.repair))
    strategy = Strategy(
        check_name=names.dns_1035_label,
        prepare=_prepare,
        validate_update=_validate_update,
        claims=addresses.claims,
        create_on_update=True,
        handlers={"proxy": plane.proxy.to_service},
        returns_deleted_object=True,
        selectable=selectable_paths("spec.clusterIP", "spec.type"),
        columns=[
            NAME,
            text_column("Type", "spec.type"),
            text_column("Cluster-IP", "spec.clusterIP", NONE),
            Column("External-IP", _external_addresses),
            Column("Port(s)", _ports),
            AGE,
            Column("Selector", lambda service: label_text(service["spec"].get("selector")), wide=True),
        ],
    )
    return {SERVICES: strategy}


RULES = KindRules(
    _strategies,
    defaults={"core.v1.Service": _default},
    checks={
        "core.v1.ServiceSpec": all_of(
            check_named_ports,
            _check_service_ports,
            _check_cluster_address,
            _check_fields_of_other_types,
            _check_service_selector,
            choice("trafficDistribution", "PreferClose", "PreferSameZone", "PreferSameNode"),
            fields(
                externalIPs=reachable_ip,
                loadBalancerSourceRanges=lambda text: cidr(text.strip()),
                loadBalancerClass=names.qualified_name,
            ),
        ),
        "core.v1.ServicePort": all_of(check_port, fields(targetPort=port_or_name)),
        "core.v1.ClientIPConfig": fields(timeoutSeconds=between(1, 86400)),
    },
)
