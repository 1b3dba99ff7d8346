"""What the commands have in common."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from kubeling.lab.control.lab import Lab
from kubeling.lab.folder.finding import find_lab


def _open_lab(_context: click.Context, _parameter: click.Parameter, directory: Path | None) -> Lab:
    return Lab(directory or find_lab())


lab_option = click.option(
    "--dir",
    "lab",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="KUBELING_DIR",
    callback=_open_lab,
    help="The lab's folder. [default: $KUBELING_DIR, the lab of $KUBECONFIG, ~/.local/state/kubeling/lab]",
)


def print_table(columns: dict[str, str], rows: Sequence[Mapping[str, object]]) -> None:
    table = Table(*(Column(title, overflow="fold") for title in columns), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text("-" if row[key] is None else str(row[key])) for key in columns.values()))
    console = Console()
    # A pipe has no width, and a path that is cut short is of no use.
    if not console.is_terminal:
        console.width = 10_000
    console.print(table)
