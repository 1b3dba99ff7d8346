"""What stands in front of several control planes: a balancer for the API, and a list of live name servers."""

import asyncio
import contextlib
import re
import socket
import ssl
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import gather_all, run_all
from kubekit.streaming.tcp import join_sockets, serve_connections
from kubeling.lab.hosts.namespaces import Host
from kubeling.lab.network.relay import Address, connect_from

log = get_logger(__name__)

_CHECK_SECONDS = 0.5
# A server that is only busy must keep its clients, or their return would swamp the others.
# Longer than this, and a leader whose server has frozen would lose its lease.
_PATIENCE_SECONDS = 5
_SLOW_SECONDS = 1
# For the address of kubernetes.default.svc.cluster.local. Any answer will do.
_DNS_QUERY = b"\0\1\0\0\0\1\0\0\0\0\0\0\x0akubernetes\7default\3svc\7cluster\5local\0\0\1\0\1"


@dataclass
class _Server:
    address: Address
    # When it last passed a check, and whether it passed, or at least answered, the latest.
    ready_at: float = 0
    ready: bool = False
    answers: bool = False
    connections: set[asyncio.Task[None]] = field(default_factory=set)


class ApiBalancer:
    """A connection goes to the least busy ready server. It is cut when that fails while another is ready,
    since a watch on a server that is frozen or cut off would only fall silent.
    """

    def __init__(self, side: Host, servers: Sequence[Address], tls: ssl.SSLContext) -> None:
        self._side = side
        self._tls = tls
        self._servers = [_Server(address) for address in servers]
        self._check_streams: dict[Address, tuple[asyncio.StreamReader, asyncio.StreamWriter]] = {}

    async def run(self, listeners: Sequence[socket.socket]) -> None:
        serving = [serve_connections(listener, self._join) for listener in listeners]
        await run_all(*map(self._keep_checking, self._servers), *serving)

    async def _join(self, client: socket.socket) -> None:
        task = asyncio.current_task()
        assert task
        with client:
            for server in sorted(self._servers, key=_preference):
                server.connections.add(task)
                try:
                    with contextlib.suppress(OSError):
                        await join_sockets(client, await connect_from(self._side, server.address))
                        break
                finally:
                    server.connections.remove(task)

    async def _keep_checking(self, server: _Server) -> None:
        excused_at = clock.monotonic()
        while True:
            status = await self._readiness(server.address)
            server.answers = bool(status)
            server.ready = status == b"200"
            now = clock.monotonic()
            if server.ready:
                server.ready_at = now
            # After etcd has had no leader, the first server to be back must not get the others' clients.
            if server.ready or all(map(_is_doubtful, self._servers)):
                excused_at = now
            elif now - excused_at > _PATIENCE_SECONDS:
                if server.connections:
                    log.warning("Moving clients off an API server that is not ready", server=server.address)
                for connection in server.connections:
                    connection.cancel()
            await asyncio.sleep(_CHECK_SECONDS)

    async def _readiness(self, address: Address) -> bytes:
        """Over a connection that is kept, or a queue of handshakes would look like a failure."""
        streams = self._check_streams.pop(address, None)
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                reader, writer = streams = streams or await asyncio.open_connection(
                    sock=await connect_from(self._side, address), ssl=self._tls, server_hostname=address[0]
                )
                writer.write(b"GET /readyz HTTP/1.1\r\nHost: lab\r\n\r\n")
                head = await reader.readuntil(b"\r\n\r\n")
                if length := re.search(rb"(?i)\ncontent-length: (\d+)", head):
                    await reader.readexactly(int(length[1]))
                    self._check_streams[address] = streams
                    streams = None
                return head[9:12]
        except (OSError, EOFError):
            return b""
        finally:
            if streams:
                streams[1].transport.abort()


def _is_doubtful(server: _Server) -> bool:
    return not server.ready or clock.monotonic() - server.ready_at > _CHECK_SECONDS + _SLOW_SECONDS


def _preference(server: _Server) -> tuple[bool, bool, int]:
    return _is_doubtful(server), not server.answers, len(server.connections)


async def list_live_name_servers(
    side: Host, servers: Sequence[str], publish: Callable[[Sequence[str]], Awaitable[object]]
) -> None:
    """Publishes the servers that answer, whenever that changes. With none, the last list stands."""
    published: Sequence[str] | None = servers
    while True:
        await asyncio.sleep(_CHECK_SECONDS)
        verdicts = await gather_all(_answers_dns(side, server) for server in servers)
        live = [server for server, answers in zip(servers, verdicts, strict=True) if answers]
        if live and live != published:
            published = None  # a request that fails may still take effect
            with contextlib.suppress(ApiError):
                await publish(live)
                published = live


async def _answers_dns(side: Host, server: str) -> bool:
    loop = asyncio.get_running_loop()
    with contextlib.suppress(OSError), side.socket(socket.SOCK_DGRAM) as asking:
        asking.setblocking(False)
        asking.connect((server, 53))
        asking.send(_DNS_QUERY)
        async with asyncio.timeout(_SLOW_SECONDS):
            return bool(await loop.sock_recv(asking, 512))
    return False
