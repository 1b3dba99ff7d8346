"""Writing a file so that no reader sees a part of it, and giving a Unix socket its name."""

import contextlib
import os
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path


def write_atomically(path: Path, content: str | bytes, mode: int = 0o644) -> None:
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            os.fchmod(descriptor, mode)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise


@contextlib.contextmanager
def short_path(path: Path) -> Iterator[str]:
    """A name for a Unix socket that fits in the hundred bytes that its address has."""
    if len(os.fsencode(path)) < 100:
        yield str(path)
        return
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        os.symlink(path.parent.absolute(), f"{short}/link")
        yield f"{short}/link/{path.name}"


def listen_at(path: Path) -> socket.socket:
    """A Unix socket for the event loop, in the place of any that an earlier run has left."""
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with short_path(path) as address:
        listener.bind(address)
    listener.listen()
    listener.setblocking(False)
    return listener
