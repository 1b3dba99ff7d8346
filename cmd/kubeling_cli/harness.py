"""The test harness for any language: `run` and `explore`, each on a cluster of its own."""

import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from kubekit.apimachinery.errors import ApiError
from kubeling.lab.errors import LabError
from kubeling.lab.folder.spec import flags_by_program
from kubeling.lab.programs import tools
from kubeling.testing.cluster import Cluster
from kubeling.testing.commands import environment_for
from kubeling.testing.exploration.explorer import DEFAULT_PATIENCE, DEFAULT_WORKERS
from kubeling.testing.exploration.file_scenarios import scenario_of
from kubeling.testing.exploration.findings import Finding
from kubeling.testing.manifests import read_manifests
from kubeling_cli.cluster import printable

Command = TypeVar("Command", bound=Callable[..., Any])

_EXISTING_PATH = click.Path(exists=True, path_type=Path)
# All that follows the command's name is the command's, with or without `--`.
_TAKES_A_COMMAND = {"allow_interspersed_args": False}
# Exit codes. A shell has the last two.
_FOUND = 1
_COULD_NOT_EXPLORE = 2
_CANNOT_RUN = 126
_NOT_FOUND = 127


def _own_cluster_options(command: Command) -> Command:
    for option in (
        click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED),
        click.option(
            "--flag",
            "flags",
            multiple=True,
            metavar="COMPONENT:--NAME=VALUE",
            help="Pass a flag to a component. Repeatable.",
        ),
        click.option(
            "--hollow-nodes",
            type=click.IntRange(0),
            help="Simulated nodes. [default: 2, or 0 beside real ones]",
        ),
        click.option("--nodes", type=click.IntRange(0), default=0, help="Real nodes, which need root."),
        click.option(
            "--install",
            multiple=True,
            type=_EXISTING_PATH,
            help="A file or folder of manifests to apply first, such as CRDs. Repeatable.",
        ),
    ):
        command = option(command)
    return command


def _start(
    install: tuple[Path, ...], nodes: int, hollow_nodes: int | None, flags: tuple[str, ...]
) -> Cluster:
    for path in install:
        read_manifests(path)  # to fail before the wait for a cluster
    if hollow_nodes is None:
        hollow_nodes = 0 if nodes else 2
    cluster = Cluster.start(nodes=nodes, hollow_nodes=hollow_nodes, flags=flags_by_program(flags))
    try:
        for path in install:
            cluster.apply_yaml(path)
    except BaseException:
        cluster.close()
        raise
    return cluster


@click.command(context_settings=_TAKES_A_COMMAND)
@_own_cluster_options
def run(command: tuple[str, ...], **options: Any) -> None:
    """Run a command against a fresh cluster, which is removed afterwards.

    The command gets KUBECONFIG, KUBELING_DIR and envtest's USE_EXISTING_CLUSTER. Its exit code is ours.
    """
    try:
        cluster = _start(**options)
    except (ApiError, ValueError, AssertionError) as error:
        raise click.ClickException(printable(str(error))) from None
    with cluster:
        environment = environment_for(cluster.kubeconfig)
        environment |= {"KUBELING_DIR": str(cluster.directory), "USE_EXISTING_CLUSTER": "true"}
        environment["PATH"] = _path_with_tools()
        code = _exit_code_of(command, environment)
    sys.exit(code)


def _exit_code_of(command: tuple[str, ...], environment: dict[str, str]) -> int:
    try:
        process = subprocess.Popen(command, env=environment)
    except OSError as error:
        click.echo(f"error: cannot run {printable(command[0])}: {error.strerror}", err=True)
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN

    def pass_on(number: int, _frame: object) -> None:
        """The command ends in its own way, and still has its cluster meanwhile."""
        has_it_too = number == signal.SIGINT and _is_in_foreground()
        if not has_it_too:
            process.send_signal(number)

    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, pass_on)
    code = process.wait()
    return code if code >= 0 else 128 - code


def _is_in_foreground() -> bool:
    """A terminal sends Ctrl-C to every process of the job."""
    return any(os.isatty(stream) and os.tcgetpgrp(stream) == os.getpgrp() for stream in (0, 1, 2))


def _path_with_tools() -> str:
    """The user's own, and then where hack/setup.sh puts kubectl and helm."""
    folders = [*os.environ.get("PATH", os.defpath).split(os.pathsep), *tools.search_path().split(os.pathsep)]
    return os.pathsep.join(dict.fromkeys(folders))


class _ExploreCommand(click.Command):
    """A wrong option must not end with 1, as it does for other commands: here that says "there are findings"."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            _echo(f"error: {error.format_message()}", err=True)
            sys.exit(_COULD_NOT_EXPLORE)


@click.command(cls=_ExploreCommand, context_settings=_TAKES_A_COMMAND)
@click.option(
    "--scenario",
    "steps",
    multiple=True,
    required=True,
    type=_EXISTING_PATH,
    help="Manifests to apply, or a script to run. Repeat it for several steps; a folder has one for each file.",
)
@click.option("--then-delete", is_flag=True, help="As a last step, delete what the manifests made.")
@click.option("--replay", default="", metavar="ID", help="Make only the run of this finding.")
@click.option(
    "--patience",
    type=click.FloatRange(0, 3600, min_open=True),
    default=DEFAULT_PATIENCE,
    show_default=True,
    help="After how many seconds of silence the operator is given up on.",
)
@click.option(
    "--workers",
    type=click.IntRange(1, 64),
    default=DEFAULT_WORKERS,
    show_default=True,
    help="How many runs at once.",
)
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@_own_cluster_options
def explore(
    command: tuple[str, ...],
    steps: tuple[Path, ...],
    then_delete: bool,
    replay: str,
    patience: float,
    workers: int,
    output: str,
    **options: Any,
) -> None:
    """Find the bugs that an operator shows only after a crash or a lost message.

    COMMAND starts the operator. The exit code is 0 for no findings, 1 for some, and 2 if nothing could be explored.
    """
    os.environ["PATH"] = _path_with_tools()
    try:
        # What a Python step prints must not get into the JSON.
        with contextlib.redirect_stdout(sys.stderr):
            scenario = scenario_of(steps, then_delete=then_delete)
            with _start(**options) as cluster:
                findings = cluster.explore(
                    command, scenario, replay=replay, patience=patience, workers=workers
                )
    except (ApiError, AssertionError, LabError, OSError, ValueError, SyntaxError, ImportError) as error:
        _echo(f"error: {error}", err=True)
        sys.exit(_COULD_NOT_EXPLORE)
    if output == "json":
        click.echo(json.dumps([dataclasses.asdict(finding) for finding in findings], indent=2))
    else:
        _print_findings(findings, with_log=bool(replay))
    sys.exit(_FOUND if findings else 0)


def _print_findings(findings: list[Finding], *, with_log: bool) -> None:
    for finding in findings:
        _echo(f"{finding}\n")
        if with_log:
            _echo(f"The operator's output ends:\n{finding.log}\n")
    if not findings:
        click.echo("No findings.")
    elif not with_log:
        count = f"{len(findings)} finding{'s' * (len(findings) > 1)}"
        click.echo(f"{count}. To make one run again and see the operator's output: --replay {findings[0].id}")


def _echo(text: str, *, err: bool = False) -> None:
    click.echo("\n".join(map(printable, text.split("\n"))), err=err)
