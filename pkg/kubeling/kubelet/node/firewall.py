"""The kubelet's own iptables chains, put back whenever something has removed them."""

import asyncio

from kubekit.apimachinery.commands import CommandError, run_command
from kubekit.apimachinery.klog import get_logger

log = get_logger(__name__)

_CHECK_SECONDS = 60
# The hint tells other programs which of iptables' two back ends this node uses.
_CHAINS = [
    ("mangle", "KUBE-IPTABLES-HINT"),
    ("filter", "KUBE-FIREWALL"),
    *((table, "KUBE-KUBELET-CANARY") for table in ("mangle", "nat", "filter")),
]
# kube-proxy sets route_localnet, which would let neighbours reach what listens on our loopback.
_BLOCK_LOOPBACK = [
    *("-d", "127.0.0.0/8", "!", "-s", "127.0.0.0/8"),
    *("-m", "comment", "--comment", "block incoming localnet connections"),
    *("-m", "conntrack", "!", "--ctstate", "RELATED,ESTABLISHED,DNAT", "-j", "DROP"),
]
_RULES = [
    ("KUBE-FIREWALL", _BLOCK_LOOPBACK),
    ("INPUT", ["-j", "KUBE-FIREWALL"]),
    ("OUTPUT", ["-j", "KUBE-FIREWALL"]),
]


async def keep_chains(period: float = _CHECK_SECONDS) -> None:
    while True:
        try:
            for table, chain in _CHAINS:
                await _unless(["-t", table, "-S", chain], ["-t", table, "-N", chain])
            for chain, rule in _RULES:
                await _unless(["-C", chain, *rule], ["-I", chain, *rule])
        except CommandError as error:
            log.error("Could not set up the iptables chains", error)
        await asyncio.sleep(period)


async def _unless(check: list[str], repair: list[str]) -> None:
    try:
        await run_command("iptables", "-w", "5", *check)
    except CommandError:
        await run_command("iptables", "-w", "5", *repair)
