"""`kubeling image`: giving the nodes an image without a registry."""

from pathlib import Path
from typing import IO

import click

from kubeling.lab.control.lab import Lab
from kubeling.lab.errors import LabError
from kubeling.lab.hosts.images import LAB_IMAGES, build_lab_images
from kubeling.lab.programs import tools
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


@image.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def base(file: Path) -> None:
    """Write the lab's busybox and pause images to an archive, for a node that you set up by hand."""
    if not (busybox := tools.static_busybox()):
        raise LabError("this needs a static busybox: install the package busybox-static")
    build_lab_images(busybox, file)
    click.echo(f"Wrote {' and '.join(LAB_IMAGES)} to {file}.")
