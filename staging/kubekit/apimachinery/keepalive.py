"""TCP keep-alive. A peer that loses power, or hangs up during a partition, otherwise only seems idle."""

import socket
import sys

if sys.platform == "darwin":
    _IDLE_OPTION = socket.TCP_KEEPALIVE
else:
    _IDLE_OPTION = socket.TCP_KEEPIDLE

_IDLE_SECONDS = _PROBE_SECONDS = 5
# A client can try again, or try another server. A server would end its user's shell or download for good.
CLIENT_SECONDS = 20
SERVER_SECONDS = 150


def notice_lost_peer(connection: socket.socket, within_seconds: int) -> socket.socket:
    """Returns the socket. A listener passes the setting on to what it accepts."""
    probes = (within_seconds - _IDLE_SECONDS) // _PROBE_SECONDS
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    connection.setsockopt(socket.IPPROTO_TCP, _IDLE_OPTION, _IDLE_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, _PROBE_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, probes)
    return connection
