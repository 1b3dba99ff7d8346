"""Where things are in the compose lab: its volumes, and its containers by Docker's DNS."""

import contextlib
import re
import socket
from pathlib import Path

PKI = Path("/pki")
JOIN = Path("/join")
NODES = Path("/nodes")
SHARED = NODES / "shared"
OUTPUT = Path("/output")
PROJECT_FILE = Path("/project-file")
# For a container's health check. /dev/shm is emptied when the container starts.
READY = Path("/dev/shm/ready")
API_HOST = "kube-apiserver"


def addresses_of(service: str) -> list[str]:
    """Of its containers that run."""
    with contextlib.suppress(OSError):
        return sorted(socket.gethostbyname_ex(service)[2])
    return []


def node_name_at(address: str) -> str | None:
    """The container `kubeling-node-2` is `node2`. Unlike its host name, that outlasts `down` and `up`."""
    with contextlib.suppress(OSError):
        if replica := re.search(r"node[-_](\d+)(\.|$)", socket.gethostbyaddr(address)[0]):
            return f"node{replica[1]}"
    return None
