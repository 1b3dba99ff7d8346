"""What a NetworkPolicy does to the pods that it selects, and the usual slips in one."""

from kubekit.api.core_v1 import Namespace, Pod
from kubekit.api.networking_v1 import NetworkPolicy
from kubekit.api.resources import NAMESPACES, NETWORK_POLICIES, PODS, SERVICES
from kubekit.apimachinery.objects import labels_of
from kubekit.apimachinery.selectors import Selector
from kubekit.component_helpers.network_policy import (
    SYSTEM_NAMESPACE,
    Party,
    PodGroup,
    Policy,
    Rule,
    may_reach,
    party_of,
    read_policy,
    stand_in,
)
from kubekit.component_helpers.pods import containers_of, is_active
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.endpoints import endpoints_of, selected_by, slices_of
from kubeling.inside.why.findings import Finding, kubectl, note, some, verdict
from kubeling.inside.why.ports import declared_ports, number_of
from kubeling.inside.why.selection import near_misses, why_none_selected

DNS_RULE = (
    "{to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}],"
    " ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}"
)
_PROGRAMS = ("kube-dns", "kube-ingress")


async def party_for(reader: Reader, pod: Pod) -> Party:
    return party_of(pod, await reader.find(NAMESPACES, "", namespace_of(pod)))


async def policies_in(reader: Reader, *namespaces: str) -> list[NetworkPolicy]:
    lists = [await reader.select(NETWORK_POLICIES, each) or [] for each in dict.fromkeys(namespaces) if each]
    return [policy for policies in lists for policy in policies]


async def program_party(reader: Reader, program: str, address: str = "") -> Party:
    return stand_in(program, address, await reader.find(NAMESPACES, "", SYSTEM_NAMESPACE))


async def dns_blocked_by(reader: Reader, pod: Pod) -> tuple[str, ...]:
    """The policies that isolate the pod, if none lets it ask the cluster's DNS."""
    policies = await policies_in(reader, namespace_of(pod))
    if not any("Egress" in policy["spec"]["policyTypes"] for policy in policies):
        return ()
    service = await reader.find(SERVICES, SYSTEM_NAMESPACE, "kube-dns")
    servers = endpoints_of(await slices_of(reader, service) or ()) if service else []
    server = await program_party(reader, "kube-dns", servers[0]["addresses"][0] if servers else "")
    egress = may_reach(await party_for(reader, pod), server, 53, "UDP", policies).egress
    return () if egress.granted else egress.isolated_by


async def closed_to_all(reader: Reader, pod: Pod, port: int, protocol: str) -> list[Finding]:
    """One finding if policies isolate the pod, and no rule opens this port to anyone."""
    namespace = namespace_of(pod)
    policies = [read_policy(each) for each in await policies_in(reader, namespace)]
    if not policies:
        return []
    party = await party_for(reader, pod)
    isolating = [each for each in policies if "Ingress" in each.rules and each.selected.holds(party)]
    rules = [rule for each in isolating for rule in each.rules["Ingress"]]
    if not isolating or any(Rule((), rule.ports).allows(party, party, port, protocol) for rule in rules):
        return []
    names = [each.name.partition("/")[2] for each in isolating]
    text = f"The NetworkPolicy {some(names)} lets nobody connect to port {port} of {title_of(pod)}."
    if opened := [each.name or str(each.first) for rule in rules for each in rule.ports]:
        text += f" It opens only {some(opened)}, and a policy means the pod's port, not the Service's."
    rule = f"{{from: [{{podSelector: {{}}}}], ports: [{{port: {port}, protocol: {protocol}}}]}}"
    edit = kubectl(namespace, "edit", "networkpolicy", names[0])
    return [Finding(text, fix=f"To let this namespace's pods in, add {rule} to spec.ingress with {edit}.")]


async def why_policy(reader: Reader, policy: NetworkPolicy) -> Finding:
    title = title_of(policy)
    namespace = namespace_of(policy)
    read = read_policy(policy)
    everyone = await reader.select(PODS, namespace)
    pods = [pod for pod in everyone or () if is_active(pod) and read.selected.pods.matches(labels_of(pod))]
    if everyone is not None and not pods and read.selected.pods:
        cause = await why_none_selected(reader, namespace, read.selected.pods, "spec.podSelector")
        return Finding(f"{title} has no effect.", [cause])
    causes = []
    for direction, rules in read.rules.items():
        if not rules:
            way = "to" if direction == "Ingress" else "from"
            blocked = f"a connection {way} its pods is blocked, unless another policy allows it"
            causes.append(note(f"It denies all {direction.lower()}: {blocked}."))
    for field, direction in ("ingress", "Ingress"), ("egress", "Egress"):
        if policy["spec"].get(field) and direction not in read.rules:
            causes.append(
                Finding(f"Its {field} rules are ignored.", fix=f"Add {direction} to spec.policyTypes.")
            )
    causes += await _peers_that_match_nothing(reader, read)
    if "Ingress" in read.rules:
        causes += await _closed_ports(reader, namespace, pods)
    if "Egress" in read.rules and (mute := [pod for pod in pods if await dns_blocked_by(reader, pod)]):
        text = (
            f"No policy lets {some(map(title_of, mute))} reach the cluster's DNS, so no name resolves there."
        )
        causes.append(Finding(text, fix=f"Add {DNS_RULE} to spec.egress."))
    isolates = f"isolates {some(pod['metadata']['name'] for pod in pods) or 'every pod'}"
    return verdict(title, causes, isolates, f"{isolates}, and blocks what may be needed")


async def _closed_ports(reader: Reader, namespace: str, pods: list[Pod]) -> list[Finding]:
    """Those that a Service leads to. Of a pod without a Service, those that it declares, if all are closed."""
    findings: dict[str, Finding] = {}
    served: set[str] = set()
    for service in await reader.select(SERVICES, namespace) or ():
        behind = selected_by(service, pods)
        for port in service["spec"].get("ports", ()) if behind else ():
            target = number_of(port.get("targetPort", port["port"]), port["protocol"], behind[0])
            declared = [each["containerPort"] for each in declared_ports(containers_of(behind[0]["spec"]))]
            # Opening a port that the Service has wrong would help nobody.
            if target and (target in declared or not declared):
                served |= set(map(title_of, behind))
                for closed in await closed_to_all(reader, behind[0], target, port["protocol"]):
                    findings[closed.text] = Finding(f"Nobody can use {title_of(service)}.", [closed])
    for pod in pods:
        ports = [] if findings or title_of(pod) in served else declared_ports(containers_of(pod["spec"]))
        shut = [await closed_to_all(reader, pod, each["containerPort"], each["protocol"]) for each in ports]
        if shut and all(shut):
            return shut[0]
    return list(findings.values())


async def _peers_that_match_nothing(reader: Reader, policy: Policy) -> list[Finding]:
    findings = []
    for direction, rules in policy.rules.items():
        for number, rule in enumerate(rules):
            for place, peer in enumerate(rule.peers):
                field = f"spec.{direction.lower()}[{number}].{'from' if direction == 'Ingress' else 'to'}[{place}]"
                if isinstance(peer, PodGroup):
                    findings += await _why_no_peer(reader, peer, field)
    return findings


async def _why_no_peer(reader: Reader, peer: PodGroup, field: str) -> list[Finding]:
    if any([peer.holds(await program_party(reader, program)) for program in _PROGRAMS]):
        return []
    namespaces = [peer.namespaces] if isinstance(peer.namespaces, str) else []
    if isinstance(peer.namespaces, Selector):
        known: list[Namespace] | None = await reader.select(NAMESPACES)
        namespaces = [
            each["metadata"]["name"] for each in known or () if peer.namespaces.matches(labels_of(each))
        ]
        if known and not namespaces:
            text = f"No namespace matches {peer.namespaces}, so {field} allows nobody."
            fix = f"Label the namespace, or use the label kubernetes.io/metadata.name in {field}.namespaceSelector."
            return [Finding(text, near_misses(peer.namespaces, known), fix=fix)]
    if not peer.pods or not namespaces:
        return []
    matching = await reader.select(PODS, namespaces[0] if len(namespaces) == 1 else "", labels=str(peer.pods))
    if matching is None or any(namespace_of(pod) in namespaces for pod in matching):
        return []
    cause = await why_none_selected(reader, namespaces[0], peer.pods, f"{field}.podSelector")
    return [Finding(f"{field} allows nobody.", [cause])]
