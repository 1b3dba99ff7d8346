"""`kubeling compose`: what the containers of docker-compose.yml run. Not for people, and not public."""

from collections.abc import Coroutine
from typing import Any

import click


@click.group(hidden=True)
def compose() -> None:
    """Runs inside the containers of docker-compose.yml."""


@compose.command()
@click.option("--port", type=click.IntRange(1, 65535), required=True, help="Where the API is published.")
def certificates(port: int) -> None:
    """Write the certificates and kubeconfigs."""
    from kubeling.lab.compose.control import write_certificates

    write_certificates(port)


@compose.command()
def administer() -> None:
    """Let nodes join, and announce kube-dns."""
    from kubeling.lab.compose.control import administer

    _run(administer())


@compose.command()
def routes() -> None:
    """Keep a route to each node's pods."""
    from kubeling.lab.compose.control import route_to_pods

    _run(route_to_pods())


@compose.command()
def node() -> None:
    """Be a node."""
    from kubeling.lab.compose.node import run_node

    _run(run_node())


def _run(job: Coroutine[Any, Any, None]) -> None:
    import signal

    import uvloop

    from kubekit.component_base.logs import LogOptions, init_logs

    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # all else in the container ends with us
    init_logs("kubeling", LogOptions())
    uvloop.run(job)
