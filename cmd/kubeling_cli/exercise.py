"""`kubeling exercise`."""

import json
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from kubekit.apimachinery.config_files import ConfigError
from kubeling.inside.exercises.catalog import Catalog, Exercise
from kubeling.inside.exercises.classroom import Classroom
from kubeling.inside.reader import Reader
from kubeling.lab.folder.layout import default_directory
from kubeling_cli.cluster import Cluster, Command, place_options, printable

T = TypeVar("T")


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ConfigError as error:
            raise click.ClickException(printable(str(error))) from None


@click.group(cls=_Group)
def exercise() -> None:
    """Learn Kubernetes by exercises that check themselves."""


def _options(command: Command) -> Command:
    """Every subcommand takes them all, so that one set serves a whole course."""
    command = click.option(
        "--work-dir",
        type=click.Path(file_okay=False, path_type=Path),
        envvar="KUBELING_WORK_DIR",
        help="Where the files go that you are to edit. [default: ~/.local/state/kubeling/exercises]",
    )(command)
    command = click.option(
        "--from",
        "folders",
        multiple=True,
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        envvar="KUBELING_EXERCISES",
        help="A folder with more exercises. Repeatable.",
    )(command)
    return place_options(command)


def _complete_name(context: click.Context, _parameter: click.Parameter, begun: str) -> list[str]:
    return [name for name in Catalog().folders if name.startswith(begun)]


_name_argument = click.argument("name", shell_complete=_complete_name)


@exercise.command("list")
@_options
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
def list_command(folders: tuple[Path, ...], output: str, **_: Any) -> None:
    """Show the exercises, in the order in which to do them."""
    exercises = Catalog(folders).all()
    rows = [
        {"name": each.name, **each.plan.model_dump(include={"title", "topic", "nodes"})} for each in exercises
    ]
    if output == "json":
        click.echo(json.dumps(rows, indent=2))
        return
    name_width, topic_width = (max(len(row[key]) for row in rows) for key in ("name", "topic"))
    for row in [{"name": "NAME", "topic": "TOPIC", "title": "TITLE"}, *rows]:
        _say(f"{row['name']:<{name_width}}  {row['topic']:<{topic_width}}  {row['title']}")


@exercise.command()
@_options
@_name_argument
def start(**options: Any) -> None:
    """Set an exercise up, and show its task. Starting it again resets it."""

    async def begin(classroom: Classroom, chosen: Exercise) -> None:
        await classroom.start(chosen)
        await _show_task(classroom, chosen)

    _in_classroom(begin, **options)


@exercise.command()
@_options
@_name_argument
def show(**options: Any) -> None:
    """Show the task of a started exercise again."""
    _in_classroom(_show_task, **options)


@exercise.command()
@_options
@_name_argument
@click.argument("number", type=click.IntRange(1), default=1)
def hint(name: str, number: int, folders: tuple[Path, ...], **_: Any) -> None:
    """Give the first hint, or the one with this number."""
    hints = Catalog(folders).get(name).plan.hints
    if number <= len(hints):
        _say(hints[number - 1])
    if number < len(hints):
        _say(f"For another, run `kubeling exercise hint {name} {number + 1}`.")
    else:
        _say(f"There are no more hints. `kubeling exercise solve {name}` shows a solution, and applies it.")


@exercise.command()
@_options
@_name_argument
@click.option(
    "--wait",
    type=click.IntRange(0, 3600),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="How long the cluster gets for each step.",
)
def check(wait: int, **options: Any) -> None:
    """Say what is still wrong. The exit code is 0 only when it is solved."""
    _end_with(_in_classroom(lambda classroom, chosen: classroom.check(chosen, wait), **options))


@exercise.command()
@_options
@_name_argument
def solve(**options: Any) -> None:
    """Show one solution, and apply it."""

    async def apply(classroom: Classroom, chosen: Exercise) -> bool:
        _say(chosen.plan.solution)
        return await classroom.solve(chosen)

    _end_with(_in_classroom(apply, **options))


@exercise.command()
@_options
@_name_argument
def stop(**options: Any) -> None:
    """Remove all that an exercise has made in the cluster, and undo what it did to nodes."""
    was_started = _in_classroom(Classroom.stop, **options)
    _say("It is removed." if was_started else "It was not started.")


def _in_classroom(
    job: Callable[[Classroom, Exercise], Awaitable[T]],
    name: str,
    folders: tuple[Path, ...],
    work_dir: Path | None,
    directory: Path | None,
    kubeconfig: Path | None,
) -> T:
    catalog = Catalog(folders)
    chosen = catalog.get(name)
    cluster = Cluster.chosen(directory, kubeconfig)
    if not cluster.lab and not kubeconfig:  # it may be the cluster that the user's company runs on
        raise click.ClickException(
            f"{cluster.kubeconfig} is not a lab's: give --dir, or --kubeconfig if you mean it"
        )
    work = work_dir or default_directory().with_name("exercises")

    def connected(reader: Reader) -> Awaitable[T]:
        return job(Classroom(reader.client, cluster.kubeconfig, cluster.lab, catalog, work, _say), chosen)

    return cluster.run(connected)


async def _show_task(classroom: Classroom, chosen: Exercise) -> None:
    task = await classroom.text(chosen, chosen.plan.task)
    click.secho(printable(chosen.plan.title), bold=True)
    _say(f"\n{task.strip()}\n")
    _say(f"Work in the namespace {chosen.namespace}. To make it kubectl's default, run:")
    _say(f"  kubectl config set-context --current --namespace {chosen.namespace}")
    _say(f"Then run `kubeling exercise check {chosen.name}`, or `kubeling exercise hint {chosen.name}`.")


def _end_with(solved: bool) -> None:
    _say("Solved." if solved else "Not solved yet.")
    sys.exit(0 if solved else 1)


def _say(text: str) -> None:
    click.echo("\n".join(map(printable, text.split("\n"))))
