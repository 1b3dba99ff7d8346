"""Finding one's labs, and pointing kubectl at one."""

import contextlib
import json

import click

from kubeling.lab.control.client import NotRunning
from kubeling.lab.control.lab import Lab
from kubeling.lab.errors import LabError
from kubeling.lab.folder import known_labs, merged_contexts
from kubeling.lab.folder.finding import find_lab
from kubeling.lab.folder.layout import default_directory
from kubeling_cli.shared import lab_option, print_table


@click.command("list")
@click.option("-o", "--output", type=click.Choice(["table", "json"]), default="table")
def list_labs(output: str) -> None:
    """Show every lab, with its folder and state."""
    folders = {path.resolve() for path in (*known_labs.remembered(), default_directory(), find_lab())}
    rows = []
    for folder in sorted(folders):
        with contextlib.suppress(PermissionError):
            if (lab := Lab(folder)).folder.exists():
                rows.append(_describe(lab))
            else:
                known_labs.forget(folder)
    if output == "json":
        click.echo(json.dumps(rows, indent=2))
    elif rows:
        columns = {
            "STATE": "state",
            "NODES": "nodes",
            "HOLLOW": "hollowNodes",
            "SERVER": "server",
            "FOLDER": "directory",
        }
        print_table(columns, rows)
    else:
        click.echo("There is no lab. `kubeling up` starts one.")


def _describe(lab: Lab) -> dict[str, object]:
    row: dict[str, object] = {"directory": str(lab.folder.path), "kubeconfig": str(lab.folder.kubeconfig)}
    row |= {"state": "unreadable", "nodes": None, "hollowNodes": None, "server": None}
    with contextlib.suppress(LabError):
        spec = lab.folder.load()
        row |= {"nodes": len(spec.nodes), "hollowNodes": spec.settings.hollow_nodes}
        try:
            status = lab.supervisor.status()
        except NotRunning:
            row["state"] = "starting" if lab.has_supervisor() else "stopped"
        else:
            hollow = sum(node["hollow"] for node in status["nodes"])
            row |= {"state": "running", "server": status["server"], "hollowNodes": hollow}
    return row


@click.command()
@lab_option
@click.option(
    "--merge", is_flag=True, help="Add it to the file that kubectl uses, and select it. `down` undoes that."
)
def kubeconfig(lab: Lab, merge: bool) -> None:
    """Print the lab's kubeconfig, or add its context to yours."""
    lab.folder.load()
    if not lab.folder.kubeconfig.exists():
        raise LabError(f"the lab in {lab.folder.path} has never started; run `kubeling up`")
    text = lab.folder.kubeconfig.read_text()
    if not merge:
        click.echo(text, nl=False)
        return
    file = merged_contexts.file_that_kubectl_uses()
    name = merged_contexts.merge(lab.folder, file)
    click.echo(f"{name} is now the current context in {file}.")
    if earlier := merged_contexts.files_in_the_way(file):
        click.echo(f"But kubectl goes by {earlier[0]} for as long as that is in KUBECONFIG.")
