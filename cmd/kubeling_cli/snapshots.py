"""`kubeling snapshot`: a copy of every object, for `kubeling up --restore`."""

from pathlib import Path

import click

from kubeling.lab.control.lab import Lab
from kubeling_cli.shared import lab_option


@click.group()
def snapshot() -> None:
    """Back up the cluster's objects."""


@snapshot.command()
@lab_option
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def save(lab: Lab, file: Path) -> None:
    """Save etcd's snapshot, which holds every Secret too."""
    lab.save_snapshot(file)
    click.echo(f"Saved the snapshot in {file}.")
