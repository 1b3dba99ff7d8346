"""The listening socket of one TCP service port."""

import asyncio
import contextlib
import socket
import struct
from collections.abc import Callable

from kubekit.apimachinery.keepalive import SERVER_SECONDS, notice_lost_peer
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import Job
from kubekit.component_helpers.policy_table import speak_for
from kubekit.streaming.tcp import join_sockets
from kubeling.proxy.model import Endpoint
from kubeling.proxy.userspace.balancer import RoundRobin

log = get_logger(__name__)

_CONNECT_SECONDS = 2
_PAUSE_SECONDS = 0.1
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class TcpPortal:
    """Connections are handed to `spawn`, since they outlive the portal as they would outlive a rule."""

    def __init__(self, balancer: RoundRobin, spawn: Callable[[Job], object]) -> None:
        self.balancer = balancer
        self._spawn = spawn
        self._listener = socket.create_server(("0.0.0.0", 0), backlog=1024)
        notice_lost_peer(self._listener, SERVER_SECONDS)
        self._listener.setblocking(False)
        self.number: int = self._listener.getsockname()[1]
        self._loop = asyncio.get_running_loop()
        self._listen()

    def endpoints_changed(self) -> None:
        """A connection stays with its endpoint."""

    def close(self) -> None:
        self._loop.remove_reader(self._listener.fileno())
        self._listener.close()

    def _listen(self) -> None:
        if self._listener.fileno() >= 0:
            self._loop.add_reader(self._listener.fileno(), self._accept)

    def _accept(self) -> None:
        try:
            client, (address, _) = self._listener.accept()
        except (BlockingIOError, ConnectionAbortedError):
            return
        except OSError as error:  # out of descriptors: the clients wait in the backlog
            log.error("Could not accept a connection", error, service=self.balancer.port.name)
            self._loop.remove_reader(self._listener.fileno())
            self._loop.call_later(_PAUSE_SECONDS, self._listen)
        else:
            self._spawn(self._carry(client, address))

    async def _carry(self, client: socket.socket, address: str) -> None:
        with client, contextlib.suppress(OSError):
            for endpoint in self.balancer.choices(address):
                if server := await self._connect(endpoint, address):
                    with server:
                        await join_sockets(client, server)
                    return
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)

    async def _connect(self, endpoint: Endpoint, client: str) -> socket.socket | None:
        with contextlib.ExitStack() as unless_connected:
            server = unless_connected.enter_context(socket.socket())
            server.setblocking(False)
            speak_for(server, client)
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    await self._loop.sock_connect(server, tuple(endpoint))
            except OSError as error:
                log.v(2).info("An endpoint did not answer", endpoint=str(endpoint), err=repr(error))
                return None
            unless_connected.pop_all()
            return notice_lost_peer(server, SERVER_SECONDS)
