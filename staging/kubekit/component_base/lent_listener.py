"""Serving on a listening socket that another process has made.

A socket belongs to the network in which it was made, whoever holds it. So a server inside a network namespace can
be reached on the machine's own loopback, with nothing in between to copy each byte.

The lender is a Unix socket, which sends the listener to whoever connects. The loan lasts as long as that
connection, so the lender knows when nobody accepts clients any more. systemd's socket activation is the same idea.
"""

import contextlib
import socket
from collections.abc import Iterator
from pathlib import Path

from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.files import short_path

_PATIENCE_SECONDS = 30


def lend(listener: socket.socket, borrower: socket.socket) -> None:
    """Raises OSError."""
    socket.send_fds(borrower, [b"\0"], [listener.fileno()])


@contextlib.contextmanager
def borrowed_listener(lender: Path, flag_name: str) -> Iterator[socket.socket]:
    """The loan ends with the block. Raises ConfigError."""
    with socket.socket(socket.AF_UNIX) as loan:
        loan.settimeout(_PATIENCE_SECONDS)
        try:
            with short_path(lender) as address:
                loan.connect(address)
            _, descriptors, _, _ = socket.recv_fds(loan, 1, 1)
        except OSError as error:
            raise ConfigError(f"{flag_name}: no socket came from {lender}: {error}") from None
        if not descriptors:
            raise ConfigError(f"{flag_name}: {lender} answered without a socket")
        with socket.socket(fileno=descriptors[0]) as listener:
            listener.set_inheritable(False)
            yield listener
