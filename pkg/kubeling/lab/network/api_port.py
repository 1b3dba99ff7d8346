"""The API's port on the machine's loopback, for a control plane that is in a network namespace.

Our API server borrows the listening socket, and so takes its clients itself. When it has gone, the socket stops
listening until the next loan, so that a client of a stopped server is refused at once.
"""

import asyncio
import contextlib
import socket
from pathlib import Path

from kubekit.apimachinery.files import listen_at
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import Job
from kubekit.component_base.lent_listener import lend
from kubekit.streaming.tcp import serve_connections
from kubeling.lab.hosts.namespaces import Host
from kubeling.lab.network.relay import listen_on

log = get_logger(__name__)


class ApiPort:
    def __init__(self, listener: socket.socket) -> None:
        # Bound anew, by its number. A port that the kernel has chosen is given up when its socket stops listening.
        address = listener.getsockname()
        listener.close()
        self._listener = listen_on(Host(), address)
        self._borrowers = 0

    def serve(self, lender: Path) -> Job:
        """Binds the lender's socket now, and returns the job that serves it."""
        return self._serve(listen_at(lender))

    async def _serve(self, lender: socket.socket) -> None:
        with self._listener:
            await serve_connections(lender, self._lend)

    async def _lend(self, borrower: socket.socket) -> None:
        self._borrowers += 1
        with borrower:
            try:
                self._listener.listen()
                lend(self._listener, borrower)
                await asyncio.get_running_loop().sock_recv(borrower, 1)  # returns when it hangs up
            except OSError as error:
                log.error("Could not lend the API's port", error)
        self._borrowers -= 1
        if self._borrowers == 0:
            with contextlib.suppress(OSError):  # it was not listening
                self._listener.shutdown(socket.SHUT_RD)
