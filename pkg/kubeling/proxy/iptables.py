"""The iptables back end."""

import base64
import hashlib
from collections.abc import Iterable
from ipaddress import IPv4Network

from kubekit.iptables.restore import Chains, comment, ensure_jump, existing_chains, restore
from kubeling.proxy.model import ServicePort

_MARK = "0x4000/0x4000"
_JUMPS = {"PREROUTING": "KUBE-SERVICES", "OUTPUT": "KUBE-SERVICES", "POSTROUTING": "KUBE-POSTROUTING"}


def _chain(prefix: str, identity: str) -> str:
    return prefix + base64.b32encode(hashlib.sha256(identity.encode()).digest()).decode()[:16]


def nat_chains(ports: Iterable[ServicePort], pod_range: IPv4Network | None) -> Chains:
    chains = {
        "KUBE-SERVICES": [],
        "KUBE-MARK-MASQ": [f"-j MARK --set-xmark {_MARK}"],
        "KUBE-POSTROUTING": [f"-m mark --mark {_MARK} -j MASQUERADE"],
    }
    for port in ports:
        service, note = _chain("KUBE-SVC-", port.name + port.protocol), comment(port.name)
        chains["KUBE-SERVICES"].append(
            f"{note} -p {port.protocol} -d {port.cluster_ip} --dport {port.port} -j {service}"
        )
        chains[service] = [f"! -s {pod_range} -j KUBE-MARK-MASQ"] if pod_range else []
        for index, (address, number) in enumerate(port.endpoints):
            endpoint = _chain("KUBE-SEP-", f"{port.name}{port.protocol}{address}:{number}")
            share = 1 / (len(port.endpoints) - index)
            chains[service].append(
                f"{note} -m statistic --mode random --probability {share:.10f} -j {endpoint}"
            )
            chains[endpoint] = [
                f"-s {address} -j KUBE-MARK-MASQ",
                f"-p {port.protocol} -j DNAT --to-destination {address}:{number}",
            ]
    return chains


async def apply(chains: Chains) -> None:
    ours = {chain for chain in await existing_chains("nat") if chain.startswith(("KUBE-SVC-", "KUBE-SEP-"))}
    await restore("nat", chains, ours - chains.keys())
    for chain, target in _JUMPS.items():
        await ensure_jump("nat", chain, target)
