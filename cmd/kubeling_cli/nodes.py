"""`kubeling node`: doing to a node what happens to machines."""

import os
import signal
from collections.abc import Callable

import click

from kubeling.lab.control.client import SupervisorClient
from kubeling.lab.control.lab import Lab
from kubeling.lab.control.shell import command_in
from kubeling.lab.errors import LabError
from kubeling_cli.shared import lab_option


@click.group()
def node() -> None:
    """Add, remove, enter, stop, start, cut off or reconnect a node.

    One of several control planes, such as control2, can be stopped and cut off too.
    """


@node.command()
@lab_option
@click.option("--cpu", default="", metavar="N", help="Its CPUs, such as 1 or 500m. [default: the machine's]")
@click.option("--memory", default="", metavar="SIZE", help="Its memory, such as 2Gi. [default: the lab's]")
@click.option("--zone", default="", help="Its zone, for topology.kubernetes.io/zone.")
@click.option("--hollow", is_flag=True, help="A simulated node, as all are in a lab made with --nodes 0.")
@click.option(
    "--mount",
    "mounts",
    multiple=True,
    metavar="HOST:NODE[:ro]",
    help="Share a folder of this machine with it, besides the lab's. Repeatable.",
)
def add(lab: Lab, cpu: str, memory: str, zone: str, hollow: bool, mounts: tuple[str, ...]) -> None:
    """Add a node, and wait until it is ready."""
    name = lab.add_node(cpu=cpu, memory=memory, zone=zone, hollow=hollow, mounts=mounts)
    click.echo(f"{name} is ready.")


@node.command("exec")
@lab_option
@click.argument("name")
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
def exec_command(lab: Lab, name: str, command: tuple[str, ...]) -> None:
    """Open a shell on a node or a control plane, or run the COMMAND after `--` there.

    On a node, ctr shows the pods' containers. On a control plane, etcdctl reaches its etcd.
    """
    argv, environment = command_in(lab, name, command)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would too
    try:
        os.execvpe(argv[0], argv, environment)
    except OSError as error:
        raise LabError(f"cannot run {argv[0]}: {error.strerror}") from None


def _add_command(
    verb: str, action: Callable[[SupervisorClient, str], None], summary: str, outcome: str
) -> None:
    @node.command(verb, help=summary)
    @lab_option
    @click.argument("name")
    def command(lab: Lab, name: str) -> None:
        action(lab.supervisor, name)
        click.echo(f"{name} is {outcome}.")


_add_command(
    "remove", SupervisorClient.remove_node, "Cut a node's power, and delete its disk and its Node.", "removed"
)
_add_command("stop", SupervisorClient.stop_node, "Cut a node's power. Its disk is kept.", "stopped")
_add_command(
    "start", SupervisorClient.start_node, "Start a stopped node, and wait until it is ready.", "ready"
)
_add_command(
    "partition",
    SupervisorClient.partition_node,
    "Cut a node off from the network. Its pods keep running.",
    "cut off",
)
_add_command("heal", SupervisorClient.heal_node, "End a node's partition.", "connected")
