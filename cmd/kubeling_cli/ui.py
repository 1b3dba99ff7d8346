"""`kubeling ui`."""

import json
import logging
from pathlib import Path

import click

from kubekit.component_base.logs import TextFormatter
from kubeling.inside.ui.server import serve_map
from kubeling_cli.cluster import Cluster, cluster_options


@click.command()
@cluster_options
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1. [default: a free one]")
def ui(directory: Path | None, kubeconfig: Path | None, namespace: str, output: str, port: int) -> None:
    """Serve a live map of the cluster, or of one namespace, until Ctrl-C."""
    warnings = logging.StreamHandler()
    warnings.setFormatter(TextFormatter())  # the default leaves out a warning's cause
    logging.basicConfig(handlers=[warnings])
    cluster = Cluster.chosen(directory, kubeconfig)

    def announce(url: str) -> None:
        click.echo(json.dumps({"url": url}) if output == "json" else f"This link works once: {url}")

    cluster.run(lambda reader: serve_map(reader.client, namespace, cluster.lab, port, announce))
