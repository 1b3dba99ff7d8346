"""Closes a way around the policies: IPv6 on a pod's link.

The cluster has only IPv4, and so has our table. But the kernel gives both ends of every link an IPv6 address of its
own accord, by which a pod could reach whatever listens on `[::]` on its node.
"""

from kubekit.apimachinery.commands import CommandError, run_command
from kubekit.apimachinery.klog import get_logger
from kubekit.component_helpers.policy_table import POD_LINKS

log = get_logger(__name__)

_TABLE = "ip6 kube-network-policy"
_REMOVE = f"""
    add table {_TABLE}
    delete table {_TABLE}
"""
# ICMP passes, since the host may have other such links, whose neighbour discovery needs it.
_CLOSE = f"""
    add table {_TABLE}
    add chain {_TABLE} input {{ type filter hook input priority filter; }}
    add rule {_TABLE} input meta l4proto ipv6-icmp accept
    add rule {_TABLE} input iifname {POD_LINKS} ip6 saddr fe80::/10 drop
    add rule {_TABLE} input iifname {POD_LINKS} ip6 daddr {{ fe80::/10, ff00::/8 }} drop
"""


async def set_link_local(*, closed: bool) -> int:
    """Returns the number of transactions. It has one of its own, which a kernel without IPv6 may refuse."""
    try:
        await run_command("nft", "-f", "-", stdin=_REMOVE + _CLOSE if closed else _REMOVE)
    except CommandError as error:
        log.warning("Cannot write the rules for IPv6 on pods' links", error=str(error))
        return 0
    return 1
