"""A UDP server that answers from the address that it was asked at.

A plain socket on 0.0.0.0 answers from whichever address the route suggests, and the client, or the
address translation on the way, then does not recognise the answer.
"""

import asyncio
import contextlib
import socket
import struct
from collections.abc import Callable
from typing import NamedTuple

LARGEST = 65535
_IP_PKTINFO = 8
_PACKET_INFO = struct.Struct("i4s4s")  # interface, local address, destination
_BATCH = 64


class Sender(NamedTuple):
    address: str
    port: int
    asked_at: bytes


class DatagramServer:
    def __init__(self, address: str, port: int) -> None:
        """Raises OSError. Datagrams wait in the kernel until `start`."""
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        try:
            self._socket.setsockopt(socket.IPPROTO_IP, _IP_PKTINFO, 1)
            self._socket.bind((address, port))
        except OSError:
            self._socket.close()
            raise
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]

    def start(self, receive: Callable[[bytes, Sender], None]) -> None:
        asyncio.get_running_loop().add_reader(self._socket.fileno(), self._read, receive)

    def answer(self, datagram: bytes, to: Sender) -> None:
        """A datagram that cannot be sent now is lost."""
        source = socket.IPPROTO_IP, _IP_PKTINFO, _PACKET_INFO.pack(0, to.asked_at, bytes(4))
        with contextlib.suppress(OSError):
            self._socket.sendmsg([datagram], [source], 0, (to.address, to.port))

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._socket.fileno())
        self._socket.close()

    def _read(self, receive: Callable[[bytes, Sender], None]) -> None:
        for _ in range(_BATCH):
            try:
                datagram, notes, _, (address, port) = self._socket.recvmsg(LARGEST, 64)
            except OSError:
                return
            receive(datagram, Sender(address, port, _PACKET_INFO.unpack(notes[0][2])[1]))
