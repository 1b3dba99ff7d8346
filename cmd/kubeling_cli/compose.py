"""`kubeling compose`: what the containers of docker-compose.yml run. Not for people, and not public."""

import signal
from collections.abc import Coroutine
from typing import Any

import click
import uvloop

from kubekit.component_base.logs import LogOptions, init_logs
from kubeling.lab.compose.control import administer, route_to_pods, write_certificates
from kubeling.lab.compose.node import run_node


@click.group(hidden=True)
def compose() -> None:
    """Runs inside the containers of docker-compose.yml."""


@compose.command()
@click.option("--port", type=click.IntRange(1, 65535), required=True, help="Where the API is published.")
def certificates(port: int) -> None:
    """Write the certificates and kubeconfigs."""
    write_certificates(port)


@compose.command("administer")
def administer_command() -> None:
    """Let nodes join, and announce kube-dns."""
    _run(administer())


@compose.command()
def routes() -> None:
    """Keep a route to each node's pods."""
    _run(route_to_pods())


@compose.command()
def node() -> None:
    """Be a node."""
    _run(run_node())


def _run(job: Coroutine[Any, Any, None]) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # all else in the container ends with us
    init_logs("kubeling", LogOptions())
    uvloop.run(job)
