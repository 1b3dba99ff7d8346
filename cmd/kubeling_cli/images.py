"""`kubeling image`: giving the nodes an image without a registry."""

import tempfile
from pathlib import Path
from typing import IO

import click

from kubeling.lab.archives import copy_unpacked
from kubeling.lab.control import Lab
from kubeling_cli.shared import lab_option


@click.group()
def image() -> None:
    """Give the nodes an image of your own."""


@image.command()
@lab_option
@click.option("--name", default="", help="The image's name, for an archive that holds one image.")
@click.argument("file", type=click.File("rb"), default="-")
def load(lab: Lab, name: str, file: IO[bytes]) -> None:
    """Load a `docker save` or OCI archive into every node, later ones too. FILE may be gzipped; - is stdin."""
    if file.isatty():
        raise click.UsageError("name an archive, or pipe one in: docker save IMAGE | kubeling image load")
    lab.ask("status")
    with tempfile.TemporaryDirectory(dir=lab.folder.run) as scratch:
        with Path(scratch, "image.tar").open("wb") as copy:
            copy_unpacked(file, copy)
        for loaded in lab.ask("load_images", archive=copy.name, name=name):
            click.echo(f"Loaded {loaded}.")
