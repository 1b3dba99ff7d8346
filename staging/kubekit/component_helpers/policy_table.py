"""What others must know of kube-network-policy's table in nftables: whoever boots a node, and kube-proxy."""

import contextlib
import socket
import struct
from ipaddress import IPv4Address, IPv4Network

TABLE = "ip kube-network-policy"
# The node's ends of its pods' links, as the CNI plugins name them.
POD_LINKS = '"veth*"'
# On a packet to or from kube-proxy's userspace mode, which stands between a client and an endpoint.
RELAYED = 0x1000


def closed_table(pod_range: IPv4Network) -> str:
    """An nft script that cuts a node's pods off, until the agent has learnt whether there are policies.

    A node that boots has no rules, and its pods must not start before it has some. The script fails, and
    changes nothing, where the table exists already.
    """
    return f"""
        create table {TABLE}
        add chain {TABLE} forward {{ type filter hook forward priority filter; }}
        add rule {TABLE} forward iifname {POD_LINKS} ip saddr {pod_range} drop
        add rule {TABLE} forward oifname {POD_LINKS} ip daddr {pod_range} drop
        add chain {TABLE} input {{ type filter hook input priority filter; }}
        add rule {TABLE} input iifname {POD_LINKS} ip saddr {pod_range} ct direction != reply drop
        add chain {TABLE} output {{ type filter hook output priority filter; }}
        add rule {TABLE} output oifname {POD_LINKS} meta mark & {RELAYED} != 0 drop
    """


def speak_for(relay: socket.socket, client: str) -> None:
    """Tells the table on whose behalf a socket connects, so that it is judged as that client.

    A socket can put two numbers on its packets for a firewall to read. The mark is shared with others, bit
    by bit. So the client's address goes in the priority.
    """
    with contextlib.suppress(PermissionError):  # such a kube-proxy could write no rules either
        relay.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, RELAYED)
        relay.setsockopt(socket.SOL_SOCKET, socket.SO_PRIORITY, struct.pack("I", int(IPv4Address(client))))


def as_priority(client: str) -> str:
    """How nft writes the number that `speak_for` has set."""
    return IPv4Address(client).packed.hex(":", 2)
