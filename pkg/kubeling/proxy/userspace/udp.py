"""The socket of one UDP service port. Each client gets a session: a socket of its own toward an endpoint."""

import asyncio
import contextlib
import socket
from dataclasses import dataclass

from kubekit.apimachinery import clock
from kubekit.component_helpers.datagrams import LARGEST, DatagramServer, Sender
from kubekit.component_helpers.policy_table import speak_for
from kubeling.proxy.model import Endpoint
from kubeling.proxy.userspace.balancer import RoundRobin

_MAX_SESSIONS = 4096


@dataclass
class _Session:
    endpoint: Endpoint
    socket: socket.socket
    last_used: float
    timer: asyncio.TimerHandle


class UdpPortal:
    def __init__(self, balancer: RoundRobin, idle_seconds: float) -> None:
        self.balancer = balancer
        self._idle_seconds = idle_seconds
        self._sessions: dict[Sender, _Session] = {}
        self._loop = asyncio.get_running_loop()
        self._server = DatagramServer("0.0.0.0", 0)
        self._server.start(self._forward)
        self.number = self._server.port

    def endpoints_changed(self) -> None:
        for client, session in list(self._sessions.items()):
            if session.endpoint not in self.balancer.port.serving:
                self._end(client)

    def close(self) -> None:
        for client in list(self._sessions):
            self._end(client)
        self._server.close()

    def _forward(self, datagram: bytes, client: Sender) -> None:
        try:
            session = self._sessions.get(client) or self._begin(client)
            session.last_used = clock.monotonic()
            session.socket.send(datagram)
        except BlockingIOError:
            pass  # lost, as in any full queue
        except OSError:
            self._end(client)

    def _answer(self, client: Sender, session: _Session) -> None:
        try:
            self._server.answer(session.socket.recv(LARGEST), client)
            session.last_used = clock.monotonic()
        except BlockingIOError:
            pass
        except OSError:  # nothing listens there: the client's next datagram tries another endpoint
            self._end(client)

    def _begin(self, client: Sender) -> _Session:
        if len(self._sessions) >= _MAX_SESSIONS:
            self._end(next(iter(self._sessions)))
        endpoint = next(self.balancer.choices(client.address))
        with contextlib.ExitStack() as unless_connected:
            own = unless_connected.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            own.setblocking(False)
            speak_for(own, client.address)
            own.connect(tuple(endpoint))
            unless_connected.pop_all()
        timer = clock.call_later(self._idle_seconds, lambda: self._expire(client))
        session = self._sessions[client] = _Session(endpoint, own, clock.monotonic(), timer)
        self._loop.add_reader(own.fileno(), self._answer, client, session)
        return session

    def _expire(self, client: Sender) -> None:
        session = self._sessions[client]
        left = session.last_used + self._idle_seconds - clock.monotonic()
        if left > 0:
            session.timer = clock.call_later(left, lambda: self._expire(client))
        else:
            self._end(client)

    def _end(self, client: Sender) -> None:
        if session := self._sessions.pop(client, None):
            session.timer.cancel()
            self._loop.remove_reader(session.socket.fileno())
            session.socket.close()
