"""`kubeling image`: giving the nodes an image without a registry."""

from typing import IO

import click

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
    for loaded in lab.load_images(file, name):
        click.echo(f"Loaded {loaded}.")
