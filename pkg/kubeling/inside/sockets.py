"""Which ports a pod really listens on. Its `ports` are only a note for people, and may be absent or wrong.

The kernel lists a pod's sockets in /proc/net, so this does what `kubectl exec POD -- cat /proc/net/tcp` does. That
sends nothing to the application, and no NetworkPolicy is in its way.
"""

import asyncio
import re
from typing import NamedTuple
from urllib.parse import urlencode

import httpx
from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException
from websockets.typing import Subprotocol

from kubekit.api.core_v1 import Pod
from kubekit.api.resources import PODS
from kubekit.client.rest import Client

_TABLES = [f"/proc/net/{name}" for name in ("tcp", "tcp6", "udp", "udp6")]
_LONGEST_OUTPUT = 2**22
_STDOUT = b"\x01"
# A row's own address and port, the other end, and its state: 0A is a TCP listener, and 07 an unconnected UDP socket.
_ROW = re.compile(r"^ *\d+: ([0-9A-F]+):([0-9A-F]{4}) 0+:0000 (0A|07) ", re.MULTILINE)
# 127.x.x.x, the same in IPv6's form, and ::1. The kernel writes each word with its lowest byte first.
_LOOPBACK = re.compile(r"(0{16}FFFF0000)?[0-9A-F]{6}7F|0{24}01000000")


class Socket(NamedTuple):
    port: int
    protocol: str
    loopback: bool  # only the pod itself can reach it


async def sockets_of(client: Client, pod: Pod, patience: float) -> list[Socket] | None:
    """None if no container runs, if it has no `cat`, or if the caller may not `exec`."""
    statuses = pod.get("status", {}).get("containerStatuses", ())
    running = [status["name"] for status in statuses if "running" in status.get("state", {})]
    if not running:
        return None
    try:
        async with asyncio.timeout(patience):
            tables = await _output_of(client, pod, running[0], ["cat", *_TABLES])
    except (WebSocketException, OSError):
        return None
    return parse_sockets(tables) if "local_address" in tables else None


def parse_sockets(tables: str) -> list[Socket]:
    sockets = {
        Socket(int(port, 16), "TCP" if state == "0A" else "UDP", bool(_LOOPBACK.fullmatch(address)))
        for address, port, state in _ROW.findall(tables)
    }
    return sorted(sockets)


async def _output_of(client: Client, pod: Pod, container: str, command: list[str]) -> str:
    token = (await client.credential()).token
    config = client.config
    if not config.server.startswith("https:"):
        return ""
    path = PODS.path(pod["metadata"]["namespace"], pod["metadata"]["name"], "exec")
    query = urlencode({"container": container, "command": command, "stdout": "true"}, doseq=True)
    headers = [*config.identity_headers, *([("authorization", f"Bearer {token}")] if token else [])]
    output = bytearray()
    async with connect(
        f"wss{config.server.removeprefix('https')}{path}?{query}",
        subprotocols=[Subprotocol("v4.channel.k8s.io")],
        additional_headers=headers,
        proxy=config.proxy_url or None,
        ssl=config.tls_context(),
        server_hostname=config.server_name or httpx.URL(config.server).host,
    ) as channel:
        async for message in channel:
            if isinstance(message, bytes) and message.startswith(_STDOUT):
                output += message[1:]
            if len(output) > _LONGEST_OUTPUT:
                return ""
    return output.decode(errors="replace")
