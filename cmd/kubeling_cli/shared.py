"""What the commands have in common."""

from pathlib import Path

import click

from kubeling.lab.control.lab import Lab
from kubeling.lab.folder.layout import default_directory


def _open_lab(_context: click.Context, _parameter: click.Parameter, directory: Path | None) -> Lab:
    return Lab(directory or default_directory())


lab_option = click.option(
    "--dir",
    "lab",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="KUBELING_DIR",
    callback=_open_lab,
    help="The lab's folder. [default: ~/.local/state/kubeling/lab]",
)
