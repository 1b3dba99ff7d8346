"""The API's port on the machine's loopback, for a control plane that is in a network namespace.

Our API server borrows the listening socket, and so takes its clients itself. While nobody has borrowed it, the lab
relays each connection. That reaches upstream's binary too, and a client of a stopped server fails at once.
"""

import asyncio
import contextlib
import socket
from pathlib import Path

from kubekit.apimachinery import clock
from kubekit.apimachinery.files import listen_at
from kubekit.apimachinery.tasks import Job, background, run_all
from kubekit.component_base.lent_listener import lend
from kubekit.streaming.tcp import serve_connections
from kubeling.lab.hosts.namespaces import Host
from kubeling.lab.network.relay import Address, relay


class ApiPort:
    def __init__(self, listener: socket.socket, far_side: Host, server: Address) -> None:
        self._listener = listener
        self._far_side = far_side
        self._server = server
        self._borrowers = 0
        self._changed = asyncio.Event()

    def serve(self, lender: Path) -> Job:
        """Binds the lender's socket now, and returns the job that serves both."""
        return run_all(serve_connections(listen_at(lender), self._lend), self._relay_between_loans())

    async def _relay_between_loans(self) -> None:
        with self._listener:
            while True:
                async with background(relay(self._listener.dup(), self._far_side, [self._server].copy)):
                    while self._borrowers == 0:
                        await clock.wait(self._changed, None)
                while self._borrowers > 0:
                    await clock.wait(self._changed, None)

    async def _lend(self, borrower: socket.socket) -> None:
        self._count_borrowers(+1)
        with borrower, contextlib.suppress(OSError):
            lend(self._listener, borrower)
            await asyncio.get_running_loop().sock_recv(borrower, 1)  # returns when it hangs up
        self._count_borrowers(-1)

    def _count_borrowers(self, change: int) -> None:
        self._borrowers += change
        self._changed.set()
