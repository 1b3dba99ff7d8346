"""`kubeling image`: giving the nodes an image without a registry."""

import sys
from pathlib import Path

import click

from kubeling.lab.control.lab import Lab
from kubeling.lab.errors import LabError
from kubeling.lab.folder.archives import full_name
from kubeling.lab.folder.engines import saved_image
from kubeling.lab.hosts.images import LAB_IMAGES, build_lab_images
from kubeling.lab.programs import tools
from kubeling_cli.shared import lab_option


@click.group()
def image() -> None:
    """Give the nodes an image of your own."""


@image.command()
@lab_option
@click.option("--name", default="", help="The image's name, for an archive that holds one image.")
@click.argument("source", metavar="[IMAGE | FILE]", default="-")
def load(lab: Lab, name: str, source: str) -> None:
    """Load an image of Docker's or Podman's into every node, later ones too.

    Or load an archive, as `docker save` writes or in the OCI layout. It may be gzipped, and - is stdin.
    """
    if source == "-" and sys.stdin.isatty():
        raise click.UsageError("name an image or an archive, or pipe one in")
    if _is_archive(source):
        with click.open_file(source, "rb") as file:
            loaded = lab.load_images(file, name)
    else:
        # By the name that was asked for, since Podman calls its own builds localhost/NAME.
        name = full_name(name or source)
        lab.supervisor.status()  # to fail before a long save
        with saved_image(source, lab.folder.run) as file:
            loaded = lab.load_images(file, name)
    for each in loaded:
        click.echo(f"Loaded {each}.")
        if each.endswith(":latest"):
            click.echo(
                "With the tag latest, a pod needs `imagePullPolicy: IfNotPresent`, or it tries to pull."
            )


def _is_archive(source: str) -> bool:
    """A folder may well be named as the image that is built from it."""
    looks_like_file = source.startswith(("/", ".")) or source.endswith((".tar", ".gz", ".tgz"))
    return source == "-" or looks_like_file or (Path(source).exists() and not Path(source).is_dir())


@image.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def base(file: Path) -> None:
    """Write the lab's busybox and pause images to an archive, for a node that you set up by hand."""
    if not (busybox := tools.static_busybox()):
        raise LabError("this needs a static busybox: install the package busybox-static")
    build_lab_images(busybox, file)
    click.echo(f"Wrote {' and '.join(LAB_IMAGES)} to {file}.")
