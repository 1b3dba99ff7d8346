"""`kubeling why` and `history`, and the shell's completion."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click
from click.shell_completion import shell_complete

from kubeling.inside.history import History, history
from kubeling.inside.reader import Reader
from kubeling.inside.why.answer import lines_of, why
from kubeling_cli.cluster import Cluster, cluster_options, object_argument, printable

_DIFF_COLOURS = {"+": "green", "-": "red"}


@click.command("why")
@cluster_options
@object_argument
def why_command(
    subject: list[str], directory: Path | None, kubeconfig: Path | None, namespace: str, output: str
) -> None:
    """Say why an object is in its state, or how a healthy pod got there."""
    cluster = Cluster.chosen(directory, kubeconfig)
    (kind, name) = subject

    async def ask(reader: Reader) -> dict[str, Any]:
        return await why(reader, await reader.resource(kind), namespace or cluster.namespace, name)

    answer = cluster.run(ask)
    click.echo(
        json.dumps(answer, indent=2) if output == "json" else "\n".join(map(printable, lines_of(answer)))
    )


@click.command("history")
@cluster_options
@object_argument
def history_command(
    subject: list[str], directory: Path | None, kubeconfig: Path | None, namespace: str, output: str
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
    for change in answer["changes"]:
        heading = f"{change['time'][:23]}Z  {change['action']} by {change['user'] or 'an unknown user'}"
        click.secho(printable(heading), bold=True)
        for line in change["diff"]:
            click.secho(f"  {printable(line)}", fg=_DIFF_COLOURS.get(line[0]))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and objects: source <(kubeling completion bash)"""
    shell_complete(context.find_root().command, {}, "kubeling", "_KUBELING_COMPLETE", f"{shell}_source")
