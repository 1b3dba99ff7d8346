"""The settings of kube-proxy, most of which are also fields of a KubeProxyConfiguration."""

import socket
from collections.abc import Iterator
from ipaddress import IPv4Network, ip_network
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, IPvAnyAddress, NonNegativeInt, PrivateAttr

from kubekit.apimachinery.config_files import Duration
from kubekit.apimachinery.objects import Object
from kubekit.component_base.client_options import ClientOptions
from kubekit.component_base.config_file import ConfigFormat
from kubekit.component_base.options import HostPort, Options, Period, flag, group, setting
from kubekit.component_base.program import ProgramOptions

_WITHOUT_EFFECT = """
    bindAddressHardFail clientConnection.acceptContentTypes clientConnection.burst clientConnection.contentType
    clientConnection.qps configSyncPeriod enableProfiling portRange showHiddenMetricsForVersion windowsRunAsService
    ipvs.excludeCIDRs ipvs.minSyncPeriod ipvs.scheduler ipvs.strictARP ipvs.syncPeriod ipvs.tcpFinTimeout
    ipvs.tcpTimeout ipvs.udpTimeout winkernel.enableDSR winkernel.forwardHealthCheckVip winkernel.networkName
    winkernel.rootHnsEndpointName winkernel.sourceVip logging.options logging.vmodule
    nftables.masqueradeAll nftables.masqueradeBit nftables.minSyncPeriod nftables.syncPeriod
"""
_FORMAT = ConfigFormat(
    "kubeproxy.config.k8s.io/v1alpha1",
    "KubeProxyConfiguration",
    _WITHOUT_EFFECT.split(),
    other_fields={("client", "kubeconfig"): "clientConnection.kubeconfig"},
    paths=("clientConnection.kubeconfig",),
)


def _ipv4_range(text: object) -> object:
    """Of a dual-stack pair, the IPv4 half."""
    if not isinstance(text, str):
        return text
    networks = [ip_network(part.strip(), strict=False) for part in text.split(",") if part.strip()]
    return next((network for network in networks if network.version == 4), None)


def _range_or_primary(text: str) -> str:
    return text if text == "primary" else str(ip_network(text, strict=False))


def _or_port(port: int) -> BeforeValidator:
    return BeforeValidator(
        lambda text: f"{text}:{port}" if isinstance(text, str) and ":" not in text else text
    )


Interface = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{0,15}$")]


class ConntrackOptions(Options):
    """Connection tracking flags"""

    conntrack_max_per_core: NonNegativeInt = setting(
        32768,
        "conntrack.maxPerCore",
        "Raises the machine's limit on flows to this for each CPU; 0 leaves it.",
    )
    conntrack_min: NonNegativeInt = setting(131072, "conntrack.min", "The least that the limit is raised to.")
    conntrack_tcp_be_liberal: bool = setting(
        False, "conntrack.tcpBeLiberal", "Accept packets outside the window."
    )
    conntrack_tcp_timeout_established: Duration = setting(
        "24h", "conntrack.tcpEstablishedTimeout", "How long an idle connection is kept; 0 leaves it as it is."
    )
    conntrack_tcp_timeout_close_wait: Duration = setting(
        "1h", "conntrack.tcpCloseWaitTimeout", "The same for a half-closed connection."
    )
    conntrack_udp_timeout: Duration = setting(
        "0s", "conntrack.udpTimeout", "The same for an unanswered UDP flow."
    )
    conntrack_udp_timeout_stream: Duration = setting(
        "0s", "conntrack.udpStreamTimeout", "The same for an answered UDP flow."
    )


class ProxyConfig(ProgramOptions):
    """Proxy flags"""

    config: Path | None = flag(None, "A KubeProxyConfiguration file in YAML or JSON. Flags override it.")
    proxy_mode: Literal["iptables", "nftables", "userspace"] = setting(
        "iptables", "mode", "How packets are steered."
    )
    hostname_override: str = setting("", "hostnameOverride", "The name of our Node, if it is not the host's.")
    bind_address: IPvAnyAddress = setting(
        "0.0.0.0", "bindAddress", "The node's primary address, if not its Node's."
    )
    nodeport_addresses: list[Annotated[str, AfterValidator(_range_or_primary)]] = setting(
        [],
        "nodePortAddresses",
        "The ranges whose addresses take node ports, or `primary`. If unset: all, but `primary` for nftables.",
    )
    detect_local_mode: Literal["ClusterCIDR", "NodeCIDR", "BridgeInterface", "InterfaceNamePrefix"] = setting(
        "ClusterCIDR",
        "detectLocalMode",
        "How a pod's traffic is told from an outsider's, which is masqueraded.",
    )
    cluster_cidr: Annotated[IPv4Network | None, BeforeValidator(_ipv4_range)] = setting(
        None, "clusterCIDR", "The pods' range, for ClusterCIDR."
    )
    pod_bridge_interface: Interface = setting("", "detectLocal.bridgeInterface", "For BridgeInterface.")
    pod_interface_name_prefix: Interface = setting(
        "", "detectLocal.interfaceNamePrefix", "For InterfaceNamePrefix."
    )
    masquerade_all: bool = setting(False, "iptables.masqueradeAll", "Masquerade all traffic to cluster IPs.")
    iptables_masquerade_bit: Annotated[int, Field(ge=0, le=31)] = setting(
        14, "iptables.masqueradeBit", "The bit of a packet's mark that asks for masquerading."
    )
    iptables_localhost_nodeports: bool = setting(
        True, "iptables.localhostNodePorts", "Take node ports on 127.0.0.1 too; not in the nftables mode."
    )
    iptables_sync_period: Period = setting(
        "30s",
        "iptables.syncPeriod",
        "How often the rules are checked, where the kernel announces no changes.",
    )
    iptables_min_sync_period: Duration = setting(
        "0s", "iptables.minSyncPeriod", "The pause after each change of rules."
    )
    udp_timeout: Period = setting(
        "30s", "udpIdleTimeout", "How long the userspace mode keeps an idle UDP session."
    )
    healthz_bind_address: Annotated[HostPort, _or_port(10256)] = setting(
        "0.0.0.0:10256", "healthzBindAddress", "Where /healthz is served."
    )
    metrics_bind_address: Annotated[HostPort, _or_port(10249)] = setting(
        "127.0.0.1:10249", "metricsBindAddress", "Where /metrics is served."
    )
    oom_score_adj: Annotated[int, Field(ge=-1000, le=1000)] = setting(
        -999, "oomScoreAdj", "How willingly the kernel kills us when memory runs out."
    )

    conntrack: ConntrackOptions = group()
    client: ClientOptions = group()

    _fields_without_effect: list[str] = PrivateAttr(default_factory=list)

    @property
    def fields_without_effect(self) -> list[str]:
        return self._fields_without_effect

    @property
    def node_name(self) -> str:
        return (self.hostname_override.strip() or socket.gethostname()).lower()

    def complete(self) -> None:
        if self.config:
            self._fields_without_effect = _FORMAT.apply(self, self.config, self._for_own_mode)
        if self.proxy_mode == "nftables" and not self.nodeport_addresses:
            self.nodeport_addresses = ["primary"]

    def problems(self) -> Iterator[str]:
        if self.detect_local_mode == "BridgeInterface" and not self.pod_bridge_interface:
            yield "--detect-local-mode=BridgeInterface needs --pod-bridge-interface"
        if self.detect_local_mode == "InterfaceNamePrefix" and not self.pod_interface_name_prefix:
            yield "--detect-local-mode=InterfaceNamePrefix needs --pod-interface-name-prefix"
        if "primary" in self.nodeport_addresses and len(self.nodeport_addresses) > 1:
            yield "--nodeport-addresses takes either ranges or `primary`, not both"
        if self.nodeport_addresses and all(":" in text for text in self.nodeport_addresses):
            yield "--nodeport-addresses needs an IPv4 range"
        if self.iptables_min_sync_period > self.iptables_sync_period:
            yield "--iptables-min-sync-period must not be longer than --iptables-sync-period"

    def _for_own_mode(self, content: Object) -> Object:
        """In the nftables mode, the file's `nftables` section has what its `iptables` section otherwise has."""
        mode = self.proxy_mode if "proxy_mode" in self.model_fields_set else content.get("mode")
        return (
            content | {"iptables": content.get("nftables"), "nftables": None}
            if mode == "nftables"
            else content
        )
