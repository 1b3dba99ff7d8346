"""An egress rule that names a Service's port.

A Service's address and port are replaced by a pod's before any policy sees the connection. So such a rule does not
open the way to that Service.
"""

from kubekit.api.core_v1 import Pod, Service
from kubekit.api.networking_v1 import NetworkPolicy
from kubekit.api.resources import NAMESPACES, PODS, SERVICES
from kubekit.component_helpers.network_policy import (
    Block,
    Party,
    PodGroup,
    Policy,
    Ports,
    Rule,
    may_reach,
    party_of,
)
from kubekit.component_helpers.pods import containers_of, is_active
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.endpoints import selected_by
from kubeling.inside.why.findings import MOST_NAMED, Finding
from kubeling.inside.why.ports import declared_ports, number_of


async def service_ports_in_egress(
    reader: Reader, policy: Policy, source: Party, policies: list[NetworkPolicy]
) -> list[Finding]:
    """`source` is a pod that the policy selects, and `policies` are all those of its namespace."""
    findings: dict[str, Finding] = {}
    for number, rule in enumerate(policy.rules.get("Egress", ())):
        # The port of a rule with addresses may be meant for something outside the cluster.
        if not rule.ports or any(isinstance(peer, Block) for peer in rule.peers):
            continue
        peers = await _pods_of(reader, rule, source.namespace)
        services: list[Service] = []
        for namespace in dict.fromkeys(map(namespace_of, peers)):
            services += await reader.select(SERVICES, namespace) or ()
        for place, ports in enumerate(rule.ports):
            if ports.name or ports.first != ports.last:
                continue
            leads = _leads(services, peers, ports.protocol)
            mistaken = [lead for lead in leads if lead[1] == ports.first]
            is_a_target = any(target == ports.first for *_, target in leads)
            if not mistaken or is_a_target or await _is_served(reader, peers, ports):
                continue
            field = f"spec.egress[{number}].ports[{place}].port"
            for service, _, pod, target in mistaken:
                destination = await _party(reader, pod)
                if not may_reach(source, destination, target, ports.protocol, policies).egress.granted:
                    text = (
                        f"{field} is {ports.first}, the port of {title_of(service)}. A policy means the pods' port,"
                        f" which is {target}, so connections to that Service are blocked."
                    )
                    # A rule for everyone, or for DNS, has other uses.
                    may_be_meant = not rule.peers or ports.first == 53
                    fix = f"To allow them, change {field} to {target}."
                    findings[text] = Finding(text, healthy=may_be_meant, fix=fix)
    return list(findings.values())


async def _party(reader: Reader, pod: Pod) -> Party:
    return party_of(pod, await reader.find(NAMESPACES, "", namespace_of(pod)))


async def _pods_of(reader: Reader, rule: Rule, namespace: str) -> list[Pod]:
    """Those that the rule leads to. For a rule without peers, those of its own namespace."""
    looks_further = any(isinstance(peer, PodGroup) and peer.namespaces != namespace for peer in rule.peers)
    pods = []
    for pod in filter(is_active, await reader.select(PODS, "" if looks_further else namespace) or ()):
        party = await _party(reader, pod)
        if not rule.peers or any(peer.holds(party) for peer in rule.peers):
            pods.append(pod)
    return pods


def _leads(services: list[Service], pods: list[Pod], protocol: str) -> list[tuple[Service, int, Pod, int]]:
    """Each port of a Service that leads to one of the pods, with that pod and its port."""
    leads = []
    for service in services:
        neighbours = [pod for pod in pods if namespace_of(pod) == namespace_of(service)]
        behind = selected_by(service, neighbours)
        for port in service["spec"].get("ports", ()) if behind else ():
            target = number_of(port.get("targetPort", port["port"]), protocol, behind[0])
            if target and port["protocol"] == protocol:
                leads.append((service, port["port"], behind[0], target))
    return leads


async def _is_served(reader: Reader, pods: list[Pod], ports: Ports) -> bool:
    """Whether one of the pods has that port itself."""
    wanted = ports.first, ports.protocol
    declared = declared_ports(container for pod in pods for container in containers_of(pod["spec"]))
    if any((each["containerPort"], each["protocol"]) == wanted for each in declared):
        return True
    for pod in pods[:MOST_NAMED]:
        if any((each.port, each.protocol) == wanted for each in await reader.sockets(pod) or ()):
            return True
    return False
