"""`kubeling history`, and the shell's completion."""

from __future__ import annotations

import json
from pathlib import Path

import click
from click.shell_completion import shell_complete

from kubeling.inside.history import History, heading_of, history, runs_of
from kubeling.inside.reader import Reader
from kubeling_cli.cluster import Cluster, cluster_options, object_argument, printable

_DIFF_COLOURS = {"+": "green", "-": "red"}


@click.command("history")
@cluster_options
@click.option(
    "--status", "unfold", is_flag=True, help="Show each status update, in place of one line for a run."
)
@object_argument()
def history_command(
    subject: list[str],
    directory: Path | None,
    kubeconfig: Path | None,
    namespace: str,
    output: str,
    unfold: bool,
) -> None:
    """Show an object's recent changes, with when and by whom. It may have been deleted."""
    cluster = Cluster.chosen(directory, kubeconfig)
    (kind, name) = subject

    async def ask(reader: Reader) -> History:
        return await history(reader.client, await reader.resource(kind), namespace or cluster.namespace, name)

    answer = cluster.run(ask)
    if output == "json":
        click.echo(json.dumps(answer, indent=2))
        return
    if answer["note"]:
        click.echo(printable(answer["note"]))
    for run in runs_of(answer["changes"]):
        if run["folded"] and not unfold:
            click.secho(
                printable(f"{run['changes'][-1]['time'][:23]}Z  {run['heading']} (--status shows them)"),
                dim=True,
            )
            continue
        for change in run["changes"]:
            click.secho(printable(f"{change['time'][:23]}Z  {heading_of(change)}"), bold=True)
            for line in change["diff"]:
                click.secho(f"  {printable(line)}", fg=_DIFF_COLOURS.get(line[0]))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and objects: source <(kubeling completion bash)"""
    shell_complete(context.find_root().command, {}, "kubeling", "_KUBELING_COMPLETE", f"{shell}_source")
