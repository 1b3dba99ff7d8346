"""`kubeling node`: doing to a node what happens to machines."""

import click

from kubeling.lab.control import Lab
from kubeling_cli.shared import lab_option


@click.group()
def node() -> None:
    """Stop, start, cut off or reconnect a node."""


def _add_command(verb: str, summary: str, outcome: str) -> None:
    @node.command(verb, help=summary)
    @lab_option
    @click.argument("name")
    def command(lab: Lab, name: str) -> None:
        lab.ask(f"{verb}_node", name=name)
        click.echo(f"{name} is {outcome}.")


_add_command("stop", "Cut a node's power. Its disk is kept.", "stopped")
_add_command("start", "Start a stopped node, and wait until it is ready.", "ready")
_add_command("partition", "Cut a node off from the network. Its pods keep running.", "cut off")
_add_command("heal", "End a node's partition.", "connected")
