"""The rules that the iptables and userspace modes share: those for packets that go to no endpoint."""

from kubekit.iptables.restore import comment
from kubeling.proxy.model import Frontend, ServicePort, Via
from kubeling.proxy.settings import RuleSettings

# By table and chain.
Rules = dict[tuple[str, str], list[str]]


def match(port: ServicePort, frontend: Frontend) -> str:
    address = f"-d {frontend.address} " if frontend.address else ""
    return f"{address}-p {port.protocol} --dport {frontend.port}"


def reject(protocol: str) -> str:
    """ICMP errors are rate-limited, so only a reset refuses every connection at once."""
    return "-j REJECT --reject-with tcp-reset" if protocol == "tcp" else "-j REJECT"


def to_node_ports(settings: RuleSettings, chain: str) -> list[str]:
    note = comment("kubernetes service nodeports")
    loopback = [] if settings.localhost_node_ports else ["-d 127.0.0.0/8 -j RETURN"]
    return loopback + [f"{address} {note} -j {chain}" for address in _node_addresses(settings)]


def base_filter_rules(settings: RuleSettings) -> Rules:
    # Node ports on localhost need route_localnet, which would open the loopback to our neighbours.
    guard = "-d 127.0.0.0/8 ! -s 127.0.0.0/8 -m conntrack ! --ctstate DNAT -j DROP"
    return {
        ("filter", "KUBE-SERVICES"): [],
        ("filter", "KUBE-EXTERNAL-SERVICES"): [],
        ("filter", "KUBE-NODEPORTS"): [],
        ("filter", "KUBE-PROXY-FIREWALL"): [guard] if settings.localhost_node_ports else [],
    }


def filter_rules(port: ServicePort, settings: RuleSettings, honours_policies: bool) -> Rules:
    """These see a packet's own destination only if the nat table has left it alone."""
    rules: Rules = {}

    def add(chain: str, condition: str, why: str, verdict: str) -> None:
        rules.setdefault(("filter", chain), []).append(
            f"{condition} {comment(f'{port.name} {why}')} {verdict}"
        )

    for frontend in port.frontends:
        internal = frontend.via == Via.CLUSTER_IP
        chain = "KUBE-SERVICES" if internal else "KUBE-EXTERNAL-SERVICES"
        stays_here = honours_policies and (port.internal_local if internal else port.external_local)
        for address in [""] if frontend.address else _node_addresses(settings):
            condition = f"{address} {match(port, frontend)}".lstrip()
            if not port.endpoints:
                add(chain, condition, "has no endpoints", reject(port.protocol))
            elif stays_here and not port.local_endpoints:
                add(chain, condition, "has no local endpoints", "-j DROP")
            elif port.is_fenced(frontend):
                add("KUBE-PROXY-FIREWALL", condition, "source is not allowed", "-j DROP")
    if port.health_check_port:
        add(
            "KUBE-NODEPORTS",
            f"-p tcp --dport {port.health_check_port}",
            "health check node port",
            "-j ACCEPT",
        )
    return rules


def _node_addresses(settings: RuleSettings) -> list[str]:
    local = "-m addrtype --dst-type LOCAL"
    return [f"-d {network} {local}" for network in settings.node_port_ranges] or [local]
