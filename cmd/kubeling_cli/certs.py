"""`kubeling certs`: the files that a cluster built by hand needs."""

from pathlib import Path

import click

from kubeling.lab.programs.by_hand import write_cluster_files


@click.command()
@click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    default="pki",
    show_default=True,
    help="Where they go. The authorities and the token that are there are kept.",
)
@click.option(
    "--server",
    default="https://127.0.0.1:6443",
    show_default=True,
    help="The API server's URL, as nodes reach it.",
)
@click.option(
    "--host", "hosts", multiple=True, help="Another name or address of the control plane. Repeatable."
)
def certs(directory: Path, server: str, hosts: tuple[str, ...]) -> None:
    """Write the certificates, kubeconfigs and roles for a cluster that you start by hand."""
    write_cluster_files(directory, server, hosts)
    click.echo(
        f"Wrote the files of {server} into {directory}. The administrator's is {directory / 'admin.conf'}."
    )
