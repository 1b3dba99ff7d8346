"""`why pod/A --to service/B`: the way of one connection, step by step, and what blocks it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, cast

from kubekit.api.core_v1 import Pod, Service, ServicePort
from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.api.resources import PODS, SERVICES
from kubekit.apimachinery.errors import BadRequest
from kubekit.apimachinery.objects import AnyObject
from kubekit.apimachinery.selectors import Selector
from kubekit.component_helpers.network_policy import (
    SYSTEM_NAMESPACE,
    Party,
)
from kubekit.component_helpers.pods import containers_of, is_active, is_ready
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.endpoints import endpoints_of, identity_of, is_serving, selected_by, slices_of
from kubeling.inside.why.findings import MOST_NAMED, Finding, counted, note, some, verdict
from kubeling.inside.why.passage import edit_of, passage
from kubeling.inside.why.pods import why_pod
from kubeling.inside.why.policies import DNS_RULE, dns_blocked_by, party_for
from kubeling.inside.why.ports import declared_ports, number_of, port_trouble
from kubeling.inside.why.references import missing
from kubeling.inside.why.services import target_port_trouble, why_service


@dataclass
class Destination:
    kind: str
    namespace: str
    name: str
    port: int | str | None = None
    protocol: str = ""  # by default the port's own


async def why_reach(reader: Reader, source: AnyObject, to: Destination) -> Finding:
    """Either end may also be a workload, for which one of its pods stands."""
    resource = await reader.resource(to.kind)
    title = f"{resource.kind.lower()}/{to.name}"
    client = await _pod_of(reader, source)
    steps = (
        []
        if client.get("status", {}).get("podIP") and is_active(client)
        else [await _why_down(reader, client)]
    )
    if absent := await missing(reader, resource, to.namespace, to.name, "the name after --to"):
        steps += absent
    elif resource.qualified_name == SERVICES.qualified_name:
        service = await reader.client.get(SERVICES, to.namespace, to.name)
        steps += await _lookup(reader, client, service)
        steps += await _to_service(reader, client, service, to)
    else:
        server = await _pod_of(reader, await reader.client.get(resource, to.namespace, to.name))
        steps += await _to_pod(reader, client, server, to)
    blind = {"networkpolicies.networking.k8s.io", "namespaces", "pods"} & set(reader.unseen)
    if blind and all(step.healthy for step in steps):
        return Finding(f"Nothing that you may see keeps {title_of(source)} from {title}.", steps)
    goal = title + (f" on port {to.port}" if to.port else "")
    return verdict(title_of(source), steps, f"can reach {goal}", f"cannot reach {goal}")


async def _pod_of(reader: Reader, obj: AnyObject) -> Pod:
    if obj["kind"] == "Pod":
        return cast(Pod, obj)
    if obj["kind"] not in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"):
        raise BadRequest(
            f"a connection goes from a pod or a workload to one of those or a Service, and not {title_of(obj)}"
        )
    selector = Selector.from_api(obj["spec"]["selector"])
    pods = await reader.select(PODS, namespace_of(obj), labels=str(selector))
    if not pods:
        raise BadRequest(f"{title_of(obj)} has no pod; `kubeling why {title_of(obj)}` says why")
    return max(pods, key=lambda pod: (is_active(pod), is_ready(pod)))


async def _why_down(reader: Reader, pod: Pod) -> Finding:
    finding = await why_pod(reader, pod)
    if finding.healthy:
        return Finding(finding.text, fix="Use a pod that still runs.")
    return finding


async def _lookup(reader: Reader, client: Pod, service: Service) -> list[Finding]:
    policy = client["spec"].get("dnsPolicy", "ClusterFirst")
    on_host = client["spec"].get("hostNetwork")
    if policy == "Default" or (on_host and policy == "ClusterFirst"):
        text = f"DNS: {title_of(client)} asks its node's resolver, which knows no Service."
        return [
            Finding(text, fix=f"Set its spec.dnsPolicy to ClusterFirst{'WithHostNet' if on_host else ''}.")
        ]
    dns = await reader.find(SERVICES, SYSTEM_NAMESPACE, "kube-dns")
    if policy == "None":
        servers = client["spec"].get("dnsConfig", {}).get("nameservers", [])
        if dns and dns["spec"].get("clusterIP") not in servers:
            text = f"DNS: {title_of(client)} asks {some(servers)}, and not the cluster's DNS."
            return [Finding(text, fix="Set its spec.dnsPolicy to ClusterFirst.")]
    if blockers := await dns_blocked_by(reader, client):
        text = (
            f"DNS: the NetworkPolicy {some(blockers)} keeps {title_of(client)} from asking the cluster's DNS."
        )
        return [Finding(text, fix=f"Add {DNS_RULE} to spec.egress with {edit_of(blockers[0])}.")]
    slices = await slices_of(reader, dns) if dns else None
    if slices is not None and not any(map(is_serving, endpoints_of(slices))):
        fix = "Start it. In a lab, run `kubeling restart kube-dns`."
        return [
            Finding("DNS: the cluster's DNS server, kube-system/kube-dns, has no ready endpoint.", fix=fix)
        ]
    name = service["metadata"]["name"]
    spec = service["spec"]
    answer = spec.get("externalName") or spec.get("clusterIP")
    if answer == "None":
        answer = "the addresses of its ready pods"
    if namespace_of(service) == namespace_of(client):
        return [note(f"DNS: the name {name} stands for {answer}.")]
    long_name = f"{name}.{namespace_of(service)}"
    return [note(f"DNS: the name {long_name} stands for {answer}. The short name does not work from here.")]


async def _to_service(reader: Reader, client: Pod, service: Service, to: Destination) -> list[Finding]:
    title = title_of(service)
    spec = service["spec"]
    if spec.get("type") == "ExternalName":
        raise BadRequest(
            f"{title} is only another name for {spec['externalName']}, so the way ends outside the Service"
        )
    slices = await slices_of(reader, service) or []
    ready = {identity_of(each): each for each in endpoints_of(slices) if is_serving(each)}
    pods = selected_by(service, await reader.select(PODS, namespace_of(service)) or ())
    pods = [pod for pod in pods if pod["metadata"]["name"] in ready]
    if not ready:
        return [await why_service(reader, service)]
    steps = [note(f"Endpoints: {title} has {counted(len(ready), 'ready endpoint')}: {some(ready)}.")]
    if spec.get("clusterIP") == "None" and pods:  # no address of its own, so nothing translates the port
        return steps + await _to_pod(reader, client, pods[0], to)
    ports = spec.get("ports", [])
    chosen = [
        port
        for port in ports
        if to.port in (None, port["port"], port.get("name")) and to.protocol in ("", port["protocol"])
    ]
    if not chosen:
        offered = some(f"{port['port']}/{port['protocol']}" for port in ports) or "none"
        text = f"Port: {title} has no port {to.port or to.protocol}. It has {offered}."
        return [*steps, Finding(text, fix="Connect to one of those, or add the port to its spec.ports.")]
    nodes = [endpoint.get("nodeName") for endpoint in ready.values()]
    if spec.get("internalTrafficPolicy") == "Local" and client["spec"].get("nodeName") not in nodes:
        text = f"Its internalTrafficPolicy is Local, and no endpoint is on the node of {title_of(client)}."
        steps.append(Finding(text, fix="Set spec.internalTrafficPolicy to Cluster."))
    for port in chosen:
        trouble = await target_port_trouble(reader, service, ports.index(port), pods)
        steps += trouble or [
            note(f"Port: {port['port']} leads to port {port['targetPort']} of its endpoints.")
        ]
        ends = await _ends_in_pods(reader, pods, port) if pods else list(_ends_in_slices(slices, port))
        steps += await _passages(reader, await party_for(reader, client), ends, port["protocol"])
    return steps


class _End(NamedTuple):
    name: str
    party: Party
    port: int


async def _ends_in_pods(reader: Reader, pods: list[Pod], port: ServicePort) -> list[_End]:
    ends = []
    for pod in pods:
        if number := number_of(port["targetPort"], port["protocol"], pod):
            ends.append(_End(pod["metadata"]["name"], await party_for(reader, pod), number))
    return ends


def _ends_in_slices(slices: list[EndpointSlice], port: ServicePort) -> Iterator[_End]:
    """Those of a Service without a selector, which are only addresses."""
    for each in slices:
        numbers = {published.get("name", ""): published.get("port") for published in each.get("ports") or ()}
        if each["addressType"] != "FQDN" and (number := numbers.get(port.get("name", ""))):
            for endpoint in filter(is_serving, endpoints_of([each])):
                yield _End(identity_of(endpoint), Party(endpoint["addresses"][0]), number)


async def _passages(reader: Reader, source: Party, ends: list[_End], protocol: str) -> list[Finding]:
    """Endpoints that fare the same are told of once."""
    by_outcome: dict[tuple[str, ...], Finding] = {}
    for end in ends:
        steps = await passage(reader, source, end.party, end.port, protocol)
        group = Finding(f"To {end.name} and its like:", healthy=True).add(steps)
        by_outcome.setdefault(tuple(step.text for step in steps), group)
    groups = sorted(by_outcome.values(), key=lambda group: group.healthy)
    return groups[0].causes if len(groups) == 1 else groups[:MOST_NAMED]


async def _to_pod(reader: Reader, client: Pod, server: Pod, to: Destination) -> list[Finding]:
    statuses = server.get("status", {}).get("containerStatuses", ())
    if not any("running" in status.get("state", {}) for status in statuses):
        return [await _why_down(reader, server)]
    declared = [
        (each["containerPort"], each["protocol"]) for each in declared_ports(containers_of(server["spec"]))
    ]
    ports: list[tuple[int | str, str]] = [(to.port, to.protocol or "TCP")] if to.port else [*declared]
    ports = ports or [(each.port, each.protocol) for each in await reader.sockets(server) or ()]
    steps = [
        note(
            f"Address: {title_of(server)} has {server['status'].get('podIP')}. A pod's own name is not in DNS."
        )
    ]
    if not ports:
        steps.append(
            note(f"It declares no port, so 80 is assumed. Name another as in --to {title_of(server)}:8080.")
        )
        ports = [(80, to.protocol or "TCP")]
    if not (of_server := await why_pod(reader, server)).healthy and not is_ready(server):
        # Readiness decides only whether a Service uses it. A lost node is another matter.
        of_server.healthy = not any(cause.text.startswith("node/") for cause in of_server.causes)
        steps.append(of_server)
    source = await party_for(reader, client)
    for port, protocol in ports[:MOST_NAMED]:
        if number := number_of(port, protocol, server):
            steps += await passage(reader, source, await party_for(reader, server), number, protocol)
        trouble = await port_trouble(
            reader, [server], port, protocol, "The port", "the port that you connect to"
        )
        known = await reader.sockets(server) is not None
        steps += trouble or [
            note(
                f"Port: it listens on {port}."
                if known
                else f"Port: whether it listens on {port} could not be seen."
            )
        ]
    return steps
