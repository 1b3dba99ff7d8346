"""Starting a node's own fork server, inside it."""

import os
import subprocess
import sys
from multiprocessing.connection import Pipe

from kubeling.lab.hosts.fork_server import SERVERS_ENVIRONMENT, ForkServer
from kubeling.lab.hosts.namespaces import NamespaceHost

_SERVE = "from kubeling.lab.hosts.fork_server import serve_in_node; serve_in_node()"


async def start_fork_server(host: NamespaceHost) -> ForkServer | None:
    """It ends with the node. Without it each program is started afresh, and says in its own log what is wrong."""
    try:
        server = _spawn(host)
        await server.wait_until_idle()
    except (OSError, subprocess.SubprocessError):
        return None
    return server


def _spawn(host: NamespaceHost) -> ForkServer:
    line, its_end = Pipe()
    with its_end, open(os.devnull, "wb") as output:
        argv = [sys.executable, "-Pc", _SERVE, str(its_end.fileno())]
        host.helpers.append(host.spawn(argv, output, SERVERS_ENVIRONMENT, descriptors=[its_end.fileno()]))
    return ForkServer(line, is_inside=True)
