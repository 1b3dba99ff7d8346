"""Two nodes with three pods each, and a host outside, made of bare network namespaces. No program runs in them."""

import contextlib
import itertools
import select
import socket
import struct
import time

from kubeling.lab.hosts.entrance import inside
from kubeling.lab.hosts.namespaces import NamespaceHost
from kubeling.network_policy.sandboxes import Sandbox

NODES = {"node1": "192.168.0.1", "node2": "192.168.0.2"}
OUTSIDE = "172.16.0.9"
PODS = {f"10.244.{number}.{host}": f"node{number}" for number in (1, 2) for host in (2, 3, 4)}
ADDRESSES = [*PODS, *NODES.values(), OUTSIDE]
PORTS = (80, 81, 90)
PROTOCOLS = ("TCP", "UDP", "SCTP")
# Each attempt has a port of its own, so that connection tracking knows none of them.
_source_ports = itertools.cycle(range(1024, 65536))


class World:
    def __init__(self):
        self.hosts = {address: NamespaceHost("host", {"ipv4/ip_forward": 1}) for address in ADDRESSES}
        self._closing = contextlib.ExitStack()
        self._servers = {}

    async def wire(self):
        first, second = (self.hosts[address] for address in NODES.values())
        await first.ip(f"link add eth0 up type veth peer name eth0 netns {second.pid}")
        for own, other in itertools.permutations(NODES.values()):
            await self.hosts[own].ip(
                "link set eth0 up", f"address add {own}/24 dev eth0", f"route add default via {other}"
            )
        await self._hang(OUTSIDE, "node1", "out0")
        for address, node in PODS.items():
            await self._hang(address, node, link_of(address))
        for address, host in self.hosts.items():
            for port in PORTS:
                listener = self._closing.enter_context(host.socket())
                listener.bind((address, port))
                listener.listen(1000)
                self._servers[listener] = address, "TCP"
                echo = self._closing.enter_context(host.socket(socket.SOCK_DGRAM))
                echo.bind((address, port))
                self._servers[echo] = address, "UDP"
            self._servers[self._closing.enter_context(_raw_sctp(host, address))] = address, "SCTP"

    async def _hang(self, address, node, link):
        """As the CNI's ptp plugin does."""
        host, gateway = self.hosts[address], NODES[node]
        await self.hosts[gateway].ip(
            f"link add {link} up type veth peer name eth0 netns {host.pid}", f"route add {address} dev {link}"
        )
        await host.ip(
            "link set eth0 up",
            f"address add {address} peer {gateway} dev eth0",
            f"route add default via {gateway}",
        )

    async def close(self):
        self._closing.close()
        for host in self.hosts.values():
            host.cut_power()
            await host.wait_until_gone()

    def reached(self, attempts, expected):
        """Those of (source, destination, port, protocol) that get through: TCP and UDP there and back."""
        found, clients, sctp = set(), {}, {}
        with contextlib.ExitStack() as closing, select.epoll() as poll:
            for attempt in attempts:
                source, destination, port, protocol = attempt
                own_port = next(_source_ports)
                if protocol == "SCTP":
                    with _raw_sctp(self.hosts[source], source) as raw:
                        raw.sendto(_sctp_init(own_port, port), (destination, 0))
                    sctp[own_port] = attempt
                    continue
                kind = socket.SOCK_STREAM if protocol == "TCP" else socket.SOCK_DGRAM
                client = closing.enter_context(self.hosts[source].socket(kind))
                client.setblocking(False)
                client.bind((source, own_port))
                client.connect_ex((destination, port))
                if protocol == "UDP":
                    client.send(b"?")
                clients[client.fileno()] = attempt
                poll.register(client, select.EPOLLIN | select.EPOLLONESHOT)
            servers = {server.fileno(): server for server in self._servers}
            for descriptor in servers:
                poll.register(descriptor, select.EPOLLIN)
            deadline = time.monotonic() + 20
            # All were sent before any is read, so what is wrongly let through arrives with the rest.
            while (events := poll.poll(0.05)) or (not expected <= found and time.monotonic() < deadline):
                for descriptor, flags in events:
                    if descriptor in servers:
                        found.update(self._serve(servers[descriptor], sctp))
                    elif not flags & select.EPOLLERR:
                        found.add(clients[descriptor])
        return found

    def _serve(self, server, sctp):
        _, protocol = self._servers[server]
        if protocol == "TCP":
            with server.accept()[0] as connection:
                connection.send(b"!")
        elif protocol == "UDP":
            server.sendto(*server.recvfrom(10))
        elif attempt := sctp.get(int.from_bytes(server.recv(100)[20:22])):
            yield attempt


def link_of(address):
    return "veth" + socket.inet_aton(address).hex()


def sandbox_of(pod):
    metadata, address = pod["metadata"], pod["status"]["podIP"]
    return Sandbox(f"{metadata['namespace']}/{metadata['name']}", metadata["uid"], link_of(address), address)


def _raw_sctp(host, address):
    """A raw socket works on a kernel that has no SCTP of its own."""
    with inside(host.pid, "net"):
        raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_SCTP)
    raw.bind((address, 0))
    return raw


def _sctp_init(source_port, port):
    header = struct.pack("!HHI", source_port, port, 0)
    chunk = struct.pack("!BBHIIHHI", 1, 0, 20, 1, 65535, 1, 1, 1)
    checksum = 0xFFFFFFFF  # CRC-32C
    for byte in header + bytes(4) + chunk:
        checksum ^= byte
        for _ in range(8):
            checksum = checksum >> 1 ^ (0x82F63B78 if checksum & 1 else 0)
    return header + struct.pack("<I", checksum ^ 0xFFFFFFFF) + chunk
