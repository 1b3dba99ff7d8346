"""Noticing that another program has changed the kernel's rules.

nf_tables, which today's iptables also uses, announces each transaction and counts them. So a count that
has gone up by more than our own transactions means that someone else was at work.
"""

import asyncio
import contextlib
import socket
import struct
from collections.abc import Awaitable, Callable

_NETLINK_NETFILTER = 12
_NFTABLES_GROUP = 1 << 6
_GET_GENERATION = 10 << 8 | 16
_NEW_GENERATION = 10 << 8 | 15
# A netlink header that asks for it, and an empty netfilter header.
_REQUEST = struct.pack("=IHHII4x", 20, _GET_GENERATION, 1, 0, 0)


class RulesetWatch:
    def __init__(self) -> None:
        self._accounted_for = _generation()
        self._counts_ours = False  # it does not with the legacy iptables

    def take_foreign_change(self) -> bool:
        """Whether there was one since the last call."""
        before = self._accounted_for
        self._accounted_for = _generation()
        return before != self._accounted_for

    @property
    def is_blind(self) -> bool:
        return not self._counts_ours

    async def own_change(self, change: Callable[[], Awaitable[int]]) -> None:
        """`change` returns the number of its transactions."""
        before = _generation()
        if transactions := await change():
            self._counts_ours = _generation() - before >= transactions
            self._accounted_for += transactions if self._counts_ours else 0

    async def run(self, on_transaction: Callable[[], object]) -> None:
        """Without nf_tables, or the right to listen to it, there is nothing to hear."""
        loop = asyncio.get_running_loop()
        with contextlib.suppress(OSError), _netlink() as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 0)  # what is said does not matter
            listener.bind((0, _NFTABLES_GROUP))

            def drain() -> None:
                with contextlib.suppress(OSError):
                    while listener.recv(1):
                        pass
                # An overflow shows as an error, after which uvloop stops watching the socket.
                loop.remove_reader(listener.fileno())
                loop.add_reader(listener.fileno(), drain)
                on_transaction()

            loop.add_reader(listener.fileno(), drain)
            try:
                await asyncio.Future()
            finally:
                loop.remove_reader(listener.fileno())


def _netlink() -> socket.socket:
    return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, _NETLINK_NETFILTER)


def _generation() -> int:
    """0 where the kernel does not say."""
    with contextlib.suppress(OSError), _netlink() as kernel:
        kernel.send(_REQUEST)
        answer = kernel.recv(4096)
        if struct.unpack_from("=H", answer, 4)[0] == _NEW_GENERATION:
            return int.from_bytes(answer[24:28])
    return 0
