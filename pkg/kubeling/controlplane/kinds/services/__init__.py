"""Services: one lasting address for pods that come and go. `addresses.py` hands those out."""

from collections.abc import Iterator
from typing import cast

from kubekit.api.core_v1 import Service, ServiceSpec
from kubekit.api.resources import SERVICES
from kubekit.apimachinery import names
from kubekit.apimachinery.errors import Invalid
from kubekit.apimachinery.field_errors import (
    Errors,
    immutable,
    invalid,
)
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.tasks import every
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, joined, label_text, text_column
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import Column, Part, Strategy, selectable_paths, take_status
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.networking import balancer_addresses, check_port
from kubeling.controlplane.kinds.services import checks
from kubeling.controlplane.kinds.services.addresses import (
    ServiceAddresses,
    needs_health_check_port,
    needs_node_ports,
)
from kubeling.controlplane.kinds.services.checks import is_reached_from_outside
from kubeling.validation.common import all_of, fields, port_or_name

_REPAIR_SECONDS = 30
_AFFINITY_SECONDS = 3 * 3600


def _default(service: Service) -> None:
    spec = service["spec"]
    spec.setdefault("type", "ClusterIP")
    if spec.setdefault("sessionAffinity", "None") == "ClientIP":
        client_ip = spec.setdefault("sessionAffinityConfig", {}).setdefault("clientIP", {})
        client_ip.setdefault("timeoutSeconds", _AFFINITY_SECONDS)
    elif spec["sessionAffinity"] == "None":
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


def _prepare(write: Write) -> None:
    if write.subresource:
        return
    spec: ServiceSpec = write.new["spec"]
    if write.old:
        _keep_allocations(spec, write.old["spec"])
        _drop_what_the_old_type_needed(spec, write.old["spec"])
        if spec["type"] != "LoadBalancer":
            write.new["status"]["loadBalancer"] = {}
    if spec["type"] == "ExternalName" and spec.get("internalTrafficPolicy") in ("Cluster", "Local"):
        del spec["internalTrafficPolicy"]
    if "clusterIP" in spec:
        spec.setdefault("clusterIPs", [spec["clusterIP"]])
    if spec["type"] == "ExternalName":
        return
    # These are settled before anything else is looked at.
    if faults := list(checks.check_families(spec)):
        raise Invalid.of("", "Service", write.name, faults)
    hand_made = (
        spec.get("clusterIP") == "None" and "selector" not in spec
    )  # its endpoints may be of any family
    policy = spec.setdefault("ipFamilyPolicy", "RequireDualStack" if hand_made else "SingleStack")
    had_two = write.old and len(write.old["spec"].get("ipFamilies", ())) == 2
    if had_two and len(spec.get("ipFamilies", ())) == 1 and policy != "SingleStack":
        fault = invalid("spec.ipFamilyPolicy", policy, "must be SingleStack to give up the second family")
        raise Invalid.of("", "Service", write.name, [fault])
    families = spec.setdefault("ipFamilies", ["IPv4"])
    if policy == "SingleStack" and write.old and families == write.old["spec"].get("ipFamilies"):
        del families[1:]
    elif hand_made and policy != "SingleStack" and len(families) == 1:
        families.append("IPv6" if families == ["IPv4"] else "IPv4")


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
    is_headless = "None" in (new.get("clusterIP"), old.get("clusterIP"))
    if (
        not is_headless
        and "ipFamilies" in new
        and new["ipFamilies"][0] != old.get("ipFamilies", new["ipFamilies"])[0]
    ):
        yield invalid("spec.ipFamilies[0]", new["ipFamilies"], "may not change once set")
    if new["type"] == old["type"] == "LoadBalancer" and new.get("loadBalancerClass") != old.get(
        "loadBalancerClass"
    ):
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
        rechecks_prefix=False,
        check_name=names.dns_1035_label,
        prepare=_prepare,
        validate_update=_validate_update,
        warn=checks.warnings,
        parts={"status": Part(take_status, checks.validate_status)},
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
        "core.v1.Service": checks.check_annotations,
        "core.v1.ServiceSpec": taking_over(
            checks.check_spec, "ipFamilies", "sessionAffinityConfig", "externalTrafficPolicy"
        ),
        "core.v1.ServicePort": all_of(check_port, fields(targetPort=port_or_name)),
    },
)
