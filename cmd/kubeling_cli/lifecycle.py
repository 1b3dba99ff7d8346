"""Starting, inspecting and ending a lab."""

import json
import shlex
import time
from pathlib import Path
from typing import Any, get_args

import click
from rich.console import Console
from rich.text import Text

from kubekit.apimachinery.times import format_duration, parse_duration
from kubeling.lab.control.lab import DEFAULT_NODES, Lab
from kubeling.lab.folder.layout import default_directory
from kubeling.lab.folder.mounts import parse_mounts
from kubeling.lab.folder.published import parse_published
from kubeling.lab.folder.spec import ProxyMode, Settings, flags_by_program
from kubeling.lab.programs.swaps import swaps_by_program
from kubeling_cli.shared import lab_option, print_table


@click.command()
@lab_option
@click.option(
    "--nodes", type=int, help=f"How many nodes a new lab gets; 0 needs no root. [default: {DEFAULT_NODES}]"
)
@click.option(
    "--control-planes", type=int, help="How many control planes a new lab gets: 1, 3 or 5. [default: 1]"
)
@click.option(
    "--restore",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file of `kubeling snapshot save`, whose objects replace the lab's.",
)
@click.option(
    "--hollow-nodes", type=click.IntRange(0), help="How many simulated nodes it gets, which need no root."
)
@click.option(
    "--proxy-mode", type=click.Choice(get_args(ProxyMode)), help="How Services work. [default: iptables]"
)
@click.option("--fast/--no-fast", default=None, help="Let the loss of a node play out in seconds.")
@click.option("--isolated/--no-isolated", default=None, help="Give the nodes no way out of the lab.")
@click.option(
    "--port", type=click.IntRange(1, 65535), help="The API's port on 127.0.0.1. [default: a free one]"
)
@click.option(
    "--flag",
    "flags",
    multiple=True,
    metavar="COMPONENT:--NAME=VALUE",
    callback=lambda _context, _parameter, given: flags_by_program(given),
    help="Pass a flag to a component. Repeatable.",
)
@click.option(
    "--controller-file",
    "controller_files",
    multiple=True,
    metavar="FILE",
    help="Run the controllers in a Python file of your own. Repeatable; '' runs none.",
)
@click.option(
    "--without", multiple=True, metavar="COMPONENT", help="Leave a component out, to run it yourself."
)
@click.option(
    "--swap",
    "swaps",
    multiple=True,
    metavar="COMPONENT=PATH",
    callback=lambda _context, _parameter, given: swaps_by_program(given),
    help="Run upstream's binary in place of a program; all=FOLDER takes all five. Repeatable.",
)
@click.option(
    "--mount",
    "mounts",
    multiple=True,
    metavar="HOST:NODE[:ro]",
    help="Share a folder of this machine with every node. Repeatable; '' shares none.",
)
@click.option(
    "--publish",
    multiple=True,
    metavar="[ADDRESS:]HOSTPORT:NODEPORT",
    help="Reach a TCP node port from this machine, on 127.0.0.1 by default. Repeatable; '' publishes none.",
)
@click.option(
    "--registry/--no-registry", default=None, help="Run a registry that you push to and the nodes pull from."
)
@click.option("--max-memory", metavar="SIZE", help="For the whole lab. [default: 3/4 of the machine's]")
@click.option(
    "--max-processes",
    type=int,
    help="For the whole lab, with threads. [default: 3/4 of the machine's, up to 32768]",
)
def up(lab: Lab, nodes: int | None, restore: Path | None, mounts: tuple[str, ...], **options: Any) -> None:
    """Start a lab, or resume a stopped one, and wait until it is usable."""
    if mounts:
        options["mounts"] = parse_mounts(mounts)
    if published := options["publish"]:
        options["publish"] = parse_published(published)
    if files := options["controller_files"]:
        options["controller_files"] = [Path(file).expanduser().absolute() for file in files if file]
    settings = Settings(**{name: value for name, value in options.items() if value not in (None, (), {})})
    console = Console(highlight=False, soft_wrap=True)
    began = time.monotonic()

    def report(step: str) -> None:
        console.print(
            Text.assemble(("  ready ", "green"), f"{step:<25} ", (f"{time.monotonic() - began:.1f} s", "dim"))
        )

    with console.status("Starting the lab"):
        started = lab.up(nodes, settings, report, restore=restore)
    state = lab.supervisor.status()
    namespaced = lab.folder.load().namespaced
    click.echo(f"The cluster is {'up' if started else 'already running'} at {state['server']}. To use it:\n")
    click.echo(f"  export KUBECONFIG={shlex.quote(state['kubeconfig'])}\n")
    if namespaced:
        click.echo("That file is as good as root on this machine: whoever has it can run privileged pods.")
    if state["registry"]:
        click.echo(f"Push images to {state['registry']}/NAME, and give pods that same name.")
    for process in state["processes"]:
        if process["state"] == "left out":
            click.echo(f"{process['name']} is left out. To run it:\n\n  {process['command']}\n")
    where = "" if lab.folder.path == default_directory() else f" --dir {shlex.quote(state['directory'])}"
    click.echo(f"Logs are in {lab.folder.logs}. To end it: {'sudo ' * namespaced}kubeling down{where}")


@click.command()
@lab_option
@click.option("-o", "--output", type=click.Choice(["table", "json"]), default="table")
def status(lab: Lab, output: str) -> None:
    """Show each process and node."""
    state = lab.supervisor.status()
    if output == "json":
        click.echo(json.dumps(state, indent=2))
        return
    click.echo(f"The lab in {state['directory']} serves {state['server']}\n")
    if state["registry"]:
        click.echo(f"Its registry is {state['registry']}\n")
    process_columns = {
        "PROCESS": "name",
        "STATE": "state",
        "PID": "pid",
        "RESTARTS": "restarts",
        "LAST EXIT": "lastExit",
    }
    print_table(process_columns, state["processes"])
    if len(state["controlPlanes"]) > 1:
        click.echo()
        print_table({"CONTROL PLANE": "name", "HOST": "state", "ADDRESS": "address"}, state["controlPlanes"])
    if state["nodes"]:
        click.echo()
        print_table(
            {"NODE": "name", "STATUS": "readiness", "HOST": "state", "ADDRESS": "address"}, state["nodes"]
        )


@click.command()
@lab_option
@click.argument("component")
def restart(lab: Lab, component: str) -> None:
    """Restart a component, such as kube-apiserver, kubelet or node1/kubelet."""
    lab.supervisor.restart(component)
    click.echo(f"Restarted {component}.")


@click.command()
@lab_option
@click.argument("duration")
def advance(lab: Lab, duration: str) -> None:
    """Move the cluster's clock forward by a duration, such as 90s or 24h. Not with real nodes."""
    try:
        seconds = parse_duration(duration)
    except ValueError:
        raise click.UsageError(
            f"{duration!r} is not a duration: write 90s, 15m or 24h, and days as hours"
        ) from None
    lab.supervisor.advance(seconds)
    ahead = format_duration(round(lab.folder.load().skipped_seconds))
    click.echo(f"The cluster's clock is now {ahead} ahead of this machine's.")


@click.command()
@lab_option
@click.argument("component", required=False)
def stop(lab: Lab, component: str | None) -> None:
    """End the lab's processes and keep its data, for `up` to resume. Or stop one component, such as kube-scheduler."""
    if component is None:
        lab.stop()
        click.echo(f"Stopped the lab in {lab.folder.path}.")
    else:
        lab.supervisor.stop_component(component)
        click.echo(f"Stopped {component}. To bring it back: kubeling start {component}")


@click.command()
@lab_option
@click.argument("component")
def start(lab: Lab, component: str) -> None:
    """Start a component that `stop` has stopped."""
    lab.supervisor.start_component(component)
    click.echo(f"{component} is running.")


@click.command()
@lab_option
def down(lab: Lab) -> None:
    """End the lab's processes and delete its data."""
    if lab.down(click.echo):
        click.echo(f"Removed the lab in {lab.folder.path}.")
    else:
        click.echo(f"There is no lab in {lab.folder.path}.")
