"""Wires kube-proxy together: informers, the mode's back end, and its two servers."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import Callable
from ipaddress import IPv4Network

from starlette.responses import PlainTextResponse

from kube_proxy.app.options import ProxyOptions
from kubekit.api.core_v1 import Node
from kubekit.api.resources import ENDPOINT_SLICES, NODES, SERVICES
from kubekit.apimachinery.clock import REAL_CLOCK
from kubekit.apimachinery.commands import CommandError
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import dig
from kubekit.apimachinery.tasks import background
from kubekit.client.informer import Informer
from kubekit.component_base.health import health_routes, metrics_route
from kubekit.component_base.options import split_address
from kubekit.component_base.routing import application
from kubekit.component_base.serving import listen, serve
from kubeling.proxy.backend import Backend
from kubeling.proxy.health import ProxyHealth
from kubeling.proxy.iptables import tables as iptables
from kubeling.proxy.iptables.backend import IptablesBackend
from kubeling.proxy.kernel import set_kernel_value
from kubeling.proxy.nftables import backend as nftables
from kubeling.proxy.proxier import Pace, Proxier
from kubeling.proxy.settings import RuleSettings
from kubeling.proxy.userspace.backend import UserspaceBackend

log = get_logger(__name__)

_CLEAN_UPS = {"iptables-restore": iptables.clean_up, "nft": nftables.clean_up}
_NOT_ANOTHER_PROXYS = "!service.kubernetes.io/service-proxy-name"


async def run(options: ProxyOptions) -> None:
    if options.cleanup:
        await _clean_up(set(_CLEAN_UPS))
        return
    tool = "nft" if options.proxy_mode == "nftables" else "iptables-restore"
    if missing := [program for program in (tool, "conntrack") if not shutil.which(program)]:
        raise ConfigError(f"--proxy-mode={options.proxy_mode} needs {' and '.join(missing)} on the PATH")
    if options.fields_without_effect:
        log.warning(
            "These fields of the config file have no effect", fields=",".join(options.fields_without_effect)
        )
    health = ProxyHealth(2 * options.iptables_sync_period, REAL_CLOCK)
    status = application(health_routes(), metrics_route())
    status.add_api_route("/proxyMode", lambda: PlainTextResponse(options.proxy_mode))
    health_listener = listen(*split_address(options.healthz_bind_address), "--healthz-bind-address")
    status_listener = listen(*split_address(options.metrics_bind_address), "--metrics-bind-address")
    async with (
        options.client.connect("kube-proxy") as client,
        background(serve(application(health.routes()), health_listener), serve(status, status_listener)),
    ):
        services = Informer(client, SERVICES, labels=_NOT_ANOTHER_PROXYS)
        slices = Informer(
            client, ENDPOINT_SLICES, labels=f"{_NOT_ANOTHER_PROXYS},!service.kubernetes.io/headless"
        )
        nodes = Informer(client, NODES, fields=f"metadata.name={options.node_name}")
        await client.wait_until_serving()
        async with background(services.run(), slices.run(), nodes.run()):
            backend = _backend(options, await _rule_settings(options, nodes))
            pace = Pace(options.iptables_min_sync_period, options.iptables_sync_period)
            proxier = Proxier(services, slices, backend, health, options.node_name, pace)
            nodes.on_change(proxier.on_node)
            async with background(proxier.run()):
                # Only now is connection tracking loaded, and can the rules of another mode be spared.
                await proxier.first_written.wait()
                _tune_kernel(options)
                try:
                    await _clean_up(_CLEAN_UPS.keys() - {tool})
                except ConfigError as error:
                    log.warning("Could not remove the rules of the other modes", err=str(error))
                await asyncio.Future()


def _backend(options: ProxyOptions, settings: RuleSettings) -> Backend:
    if options.proxy_mode == "userspace":
        return UserspaceBackend(settings, options.udp_timeout, REAL_CLOCK)
    return (
        nftables.NftablesBackend(settings) if options.proxy_mode == "nftables" else IptablesBackend(settings)
    )


async def _clean_up(tools: set[str]) -> None:
    problems = []
    for tool in filter(shutil.which, tools):
        try:
            await _CLEAN_UPS[tool]()
        except CommandError as error:
            problems.append(str(error))
    if problems:
        raise ConfigError(*problems)


async def _rule_settings(options: ProxyOptions, nodes: Informer[Node]) -> RuleSettings:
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
    entries = dig(node, "status", "addresses", default=())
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
                return str(IPv4Network(text, strict=False))
        await REAL_CLOCK.wait(changed, None)


def _tune_kernel(options: ProxyOptions) -> None:
    conntrack, prefix = options.conntrack, "sys/net/netfilter/nf_conntrack_"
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
