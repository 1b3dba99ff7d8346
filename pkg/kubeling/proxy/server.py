"""kube-proxy, put together: informers, the mode's backend, and the loop in `proxier.py` between them."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import Callable
from ipaddress import IPv4Network

from kubekit.api.core_v1 import Node
from kubekit.api.resources import ENDPOINT_SLICES, NODES, SERVICES
from kubekit.apimachinery import clock
from kubekit.apimachinery.addresses import canonical_cidr
from kubekit.apimachinery.commands import CommandError
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import background
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubeling.proxy.backend import Backend
from kubeling.proxy.health import ProxyHealth
from kubeling.proxy.iptables import tables as iptables
from kubeling.proxy.iptables.backend import IptablesBackend
from kubeling.proxy.kernel import set_kernel_value
from kubeling.proxy.nftables import backend as nftables
from kubeling.proxy.options import ProxyConfig
from kubeling.proxy.proxier import Pace, Proxier
from kubeling.proxy.settings import RuleSettings
from kubeling.proxy.userspace.backend import UserspaceBackend

log = get_logger(__name__)

_CLEAN_UPS = {"iptables-restore": iptables.clean_up, "nft": nftables.clean_up}
_NOT_ANOTHER_PROXYS = "!service.kubernetes.io/service-proxy-name"
_NOT_HEADLESS = "!service.kubernetes.io/headless"


def build_proxy(options: ProxyConfig, client: Client) -> "ProxyServer":
    """Raises ConfigError."""
    programs = _tool_for(options), "conntrack"
    if missing := [program for program in programs if not shutil.which(program)]:
        raise ConfigError(f"--proxy-mode={options.proxy_mode} needs {' and '.join(missing)} on the PATH")
    if options.fields_without_effect:
        fields = ",".join(options.fields_without_effect)
        log.warning("These fields of the config file have no effect", fields=fields)
    return ProxyServer(options, client)


class ProxyServer:
    def __init__(self, options: ProxyConfig, client: Client) -> None:
        self.health = ProxyHealth(2 * options.iptables_sync_period)
        self._options = options
        self._services = Informer(client, SERVICES, labels=_NOT_ANOTHER_PROXYS)
        self._slices = Informer(client, ENDPOINT_SLICES, labels=f"{_NOT_ANOTHER_PROXYS},{_NOT_HEADLESS}")
        self._nodes = Informer(client, NODES, fields=f"metadata.name={options.node_name}")

    async def run(self) -> None:
        options = self._options
        async with background(self._services.run(), self._slices.run(), self._nodes.run()):
            backend = _backend(options, await _rule_settings(options, self._nodes))
            pace = Pace(options.iptables_min_sync_period, options.iptables_sync_period)
            proxier = Proxier(self._services, self._slices, backend, self.health, options.node_name, pace)
            self._nodes.on_change(proxier.on_node)
            async with background(proxier.run()):
                # Only now is connection tracking loaded, and can the rules of another mode be spared.
                await proxier.first_written.wait()
                _tune_kernel(options)
                try:
                    await remove_rules(but_for_tool=_tool_for(options))
                except ConfigError as error:
                    log.warning("Could not remove the rules of the other modes", err=str(error))
                await asyncio.Future()


def _tool_for(options: ProxyConfig) -> str:
    return "nft" if options.proxy_mode == "nftables" else "iptables-restore"


def _backend(options: ProxyConfig, settings: RuleSettings) -> Backend:
    if options.proxy_mode == "userspace":
        return UserspaceBackend(settings, options.udp_timeout)
    if options.proxy_mode == "nftables":
        return nftables.NftablesBackend(settings)
    return IptablesBackend(settings)


async def remove_rules(but_for_tool: str = "") -> None:
    """Removes what any mode has written. Raises ConfigError."""
    problems = []
    for tool, clean_up in _CLEAN_UPS.items():
        if tool == but_for_tool or not shutil.which(tool):
            continue
        try:
            await clean_up()
        except CommandError as error:
            problems.append(str(error))
    if problems:
        raise ConfigError(*problems)


async def _rule_settings(options: ProxyConfig, nodes: Informer[Node]) -> RuleSettings:
    pod_range = pod_interface = ""
    match options.detect_local_mode:
        case "ClusterCIDR":
            pod_range = str(options.cluster_cidr or "")
        case "NodeCIDR":
            pod_range = await _from_node(nodes, "pod range", lambda node: node["spec"].get("podCIDRs", []))
        case "BridgeInterface":
            pod_interface = options.pod_bridge_interface
        case "InterfaceNamePrefix":
            pod_interface = f"{options.pod_interface_name_prefix}*"
    ranges = [text for text in options.nodeport_addresses if ":" not in text]
    if ranges == ["primary"]:
        known = options.bind_address.version == 4 and not options.bind_address.is_unspecified
        ranges = [str(options.bind_address) if known else await _from_node(nodes, "address", _addresses_of)]
    return RuleSettings(
        pod_range,
        pod_interface,
        options.masquerade_all,
        options.iptables_masquerade_bit,
        tuple(ranges),
        options.iptables_localhost_nodeports and options.proxy_mode != "nftables",
    )


def _addresses_of(node: Node) -> list[str]:
    entries = node.get("status", {}).get("addresses") or ()
    return [
        entry["address"]
        for kind in ("InternalIP", "ExternalIP")
        for entry in entries
        if entry["type"] == kind
    ]


async def _from_node(nodes: Informer[Node], what: str, texts_of: Callable[[Node], list[str]]) -> str:
    """Waits until our Node has an IPv4 range or address in that place."""
    changed = asyncio.Event()
    nodes.on_change(lambda *_: changed.set())
    log.info("Reading our Node", waiting_for=what)
    while True:
        for text in (text for node in nodes.all() for text in texts_of(node)):
            with contextlib.suppress(ValueError):
                return str(IPv4Network(canonical_cidr(text), strict=False))
        await clock.wait(changed, None)


def _tune_kernel(options: ProxyConfig) -> None:
    conntrack = options.conntrack
    prefix = "sys/net/netfilter/nf_conntrack_"
    set_kernel_value("self/oom_score_adj", options.oom_score_adj)
    if options.proxy_mode == "iptables" and options.iptables_localhost_nodeports:
        set_kernel_value("sys/net/ipv4/conf/all/route_localnet", 1)
    if conntrack.conntrack_max_per_core:
        flows = max(conntrack.conntrack_max_per_core * (os.cpu_count() or 1), conntrack.conntrack_min)
        set_kernel_value(f"{prefix}max", flows, only_raise=True)
    for name, value in {
        "tcp_be_liberal": conntrack.conntrack_tcp_be_liberal,
        "tcp_timeout_established": conntrack.conntrack_tcp_timeout_established,
        "tcp_timeout_close_wait": conntrack.conntrack_tcp_timeout_close_wait,
        "udp_timeout": conntrack.conntrack_udp_timeout,
        "udp_timeout_stream": conntrack.conntrack_udp_timeout_stream,
    }.items():
        if int(value) > 0:
            set_kernel_value(prefix + name, int(value))
