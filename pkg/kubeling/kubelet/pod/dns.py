"""How a pod finds names: its host name, its /etc/hosts and its resolver settings."""

from collections.abc import Sequence
from pathlib import Path

from kubekit.api.core_v1 import Pod
from kubekit.apimachinery.addresses import canonical_ip
from kubekit.component_helpers.resolv_conf import Resolver, parse_resolv_conf
from kubeling.kubelet.config import PodSettings

_CLUSTER_SEARCHES = 3
_STANDARD_HOSTS = """\
127.0.0.1\tlocalhost
::1\tlocalhost ip6-localhost ip6-loopback
fe00::0\tip6-localnet
fe00::0\tip6-mcastprefix
fe00::1\tip6-allnodes
fe00::2\tip6-allrouters
"""


def node_resolver(settings: PodSettings) -> Resolver:
    """Raises OSError."""
    if not settings.resolv_conf:
        return Resolver()
    return parse_resolv_conf(Path(settings.resolv_conf).read_text(encoding="utf-8-sig", errors="replace"))


def node_resolver_complaints(settings: PodSettings) -> list[str]:
    try:
        return node_resolver(settings).trim(_CLUSTER_SEARCHES if settings.cluster_domain else 0)
    except OSError as error:
        return [f"Cannot read {settings.resolv_conf}: {error.strerror}"]


def wants_cluster_dns(pod: Pod) -> bool:
    policy = pod["spec"]["dnsPolicy"]
    return policy == "ClusterFirstWithHostNet" or (
        policy == "ClusterFirst" and not pod["spec"].get("hostNetwork")
    )


def resolver_of(pod: Pod, settings: PodSettings, node: Resolver) -> Resolver:
    base = Resolver() if pod["spec"]["dnsPolicy"] == "None" else node
    domain = settings.cluster_domain
    if wants_cluster_dns(pod) and settings.cluster_dns:
        own = [f"{pod['metadata']['namespace']}.svc.{domain}", f"svc.{domain}", domain] if domain else []
        base = Resolver(list(map(str, settings.cluster_dns)), own + node.searches, ["ndots:5"])
    elif pod["spec"]["dnsPolicy"] != "None" and not node.servers:
        # Given nothing at all, the runtime would copy the machine's file.
        base = Resolver(["127.0.0.1"], node.searches or ["."], node.options)
    extra = pod["spec"].get("dnsConfig", {})
    added = [
        ":".join(filter(None, [option["name"], option.get("value")])) for option in extra.get("options", ())
    ]
    return Resolver(
        list(dict.fromkeys([*base.servers, *map(canonical_ip, extra.get("nameservers", []))])),
        list(dict.fromkeys(base.searches + extra.get("searches", []))),
        list({option.partition(":")[0]: option for option in base.options + added}.values()),
    )


def host_names(pod: Pod, cluster_domain: str) -> list[str]:
    """The pod's full name, if it has a subdomain, and its short one."""
    spec = pod["spec"]
    short = spec.get("hostname", pod["metadata"]["name"])[:63].rstrip("-.")
    if "subdomain" not in spec:
        return [short]
    return [f"{short}.{spec['subdomain']}.{pod['metadata']['namespace']}.svc.{cluster_domain}", short]


def hosts_file(pod: Pod, addresses: Sequence[str], cluster_domain: str) -> str:
    if pod["spec"].get("hostNetwork"):
        text = "# Kubernetes-managed hosts file (host network).\n" + Path("/etc/hosts").read_text(
            errors="replace"
        )
    else:
        names = "\t".join(host_names(pod, cluster_domain))
        text = (
            "# Kubernetes-managed hosts file.\n"
            + _STANDARD_HOSTS
            + "".join(f"{ip}\t{names}\n" for ip in addresses)
        )
    if aliases := pod["spec"].get("hostAliases"):
        text += "\n# Entries added by HostAliases.\n"
        text += "".join(
            "\t".join([canonical_ip(alias["ip"]), *alias.get("hostnames", ())]) + "\n" for alias in aliases
        )
    return text
