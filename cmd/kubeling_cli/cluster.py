"""Which cluster and which object a command is about, and completing those in the shell."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.errors import ApiError, StatusError, Unreachable
from kubekit.apimachinery.names import dns_label
from kubekit.apimachinery.objects import dig
from kubekit.client.config import load_kubeconfig
from kubekit.client.rest import Client
from kubekit.component_base.version import user_agent
from kubeling.inside.reader import Reader
from kubeling.lab.control.lab import Lab
from kubeling.lab.errors import LabError
from kubeling.lab.folder.finding import (
    current_context,
    lab_of_current_context,
    listed_kubeconfigs,
    names_a_context,
)
from kubeling.lab.folder.layout import LabFolder, default_directory
from kubeling.lab.folder.user import home

T = TypeVar("T")
Command = TypeVar("Command", bound=Callable[..., Any])
ONE_OBJECT = "name one object as KIND/NAME, such as pod/web or deployment/web"
_COMPLETION_SECONDS = 2
_ATTEMPTS = 3
_COMMON_KINDS = ("pod", "deployment", "service", "node", "namespace", "job", "statefulset", "daemonset")


@dataclass
class Cluster:
    kubeconfig: Path
    # That of the context through which a lab was found, which is in another file.
    given_namespace: str = ""

    @staticmethod
    def chosen(directory: Path | None, kubeconfig: Path | None) -> Cluster:
        if directory and kubeconfig:
            raise click.UsageError("give --dir or --kubeconfig, not both")
        if kubeconfig:
            return Cluster(kubeconfig)
        named = directory or os.environ.get("KUBELING_DIR")
        listed = listed_kubeconfigs()
        candidates = (
            [LabFolder(named).kubeconfig]
            if named
            else listed or [LabFolder(default_directory()).kubeconfig, home() / ".kube/config"]
        )
        if found := list(filter(Path.exists, candidates)):
            return Cluster._of_current_context(found if listed else found[:1])
        raise click.ClickException(
            f"there is no {' or '.join(map(str, candidates))}: run `kubeling up`, or give --dir or --kubeconfig"
        )

    @staticmethod
    def _of_current_context(files: list[Path]) -> Cluster:
        _, context = current_context(files) or (None, {})
        directory = lab_of_current_context(files)
        if directory and LabFolder(directory).exists():
            wanted = context.get("context") or {}
            return Cluster(LabFolder(directory).kubeconfig, str(wanted.get("namespace") or "default"))
        # A client reads one file. Where another has chosen the context, the error will say that it is missing.
        return Cluster(next(filter(names_a_context, files), files[0]))

    @property
    def lab(self) -> Lab | None:
        """Only for a lab's own administrator."""
        lab = Lab(self.kubeconfig.resolve().parent)
        return (
            lab
            if self.kubeconfig.resolve().name == lab.folder.kubeconfig.name and lab.folder.exists()
            else None
        )

    @property
    def namespace(self) -> str:
        """That of the current context. Call it within `run`, which has checked the file."""
        if self.given_namespace:
            return self.given_namespace
        config = yaml_codec.load_file(self.kubeconfig)
        contexts = {context["name"]: context for context in config["contexts"]}
        return str(dig(contexts.get(config.get("current-context")), "context", "namespace") or "default")

    def run(self, job: Callable[[Reader], Awaitable[T]], seconds: float | None = None) -> T:
        async def connected() -> T:
            async with Client(load_kubeconfig(self.kubeconfig), user_agent("kubeling")) as client:
                return await job(Reader(client))

        async def patiently() -> T:
            """As while etcd elects a leader. A new connection may reach another API server."""
            if task := asyncio.current_task():  # as asyncio does for Ctrl-C, so that open pages end in order
                task.get_loop().add_signal_handler(signal.SIGTERM, task.cancel)
            async with asyncio.timeout(seconds):
                for _ in range(_ATTEMPTS - 1):
                    try:
                        return await connected()
                    except StatusError as error:
                        if error.code < 500 or "retryAfterSeconds" not in error.details:
                            raise
                    await asyncio.sleep(1)
                return await connected()

        try:
            return asyncio.run(patiently())
        except asyncio.CancelledError:
            raise KeyboardInterrupt from None
        except (ApiError, ConfigError) as error:
            if isinstance(error, Unreachable) and self.lab:
                self.lab.supervisor.status()  # which says so if the lab is stopped
            raise click.ClickException(printable(str(error))) from None


def printable(text: str) -> str:
    """Objects hold other people's text, which must not steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def cluster_options(command: Command) -> Command:
    for option in (
        click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text"),
        click.option(
            "-n",
            "--namespace",
            default="",
            callback=_check_namespace,
            shell_complete=_complete_namespace,
            help="The namespace.",
        ),
    ):
        command = option(command)
    return place_options(command)


def place_options(command: Command) -> Command:
    for option in (
        click.option(
            "--kubeconfig",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="Any cluster's kubeconfig.",
        ),
        click.option(
            "--dir",
            "directory",
            type=click.Path(file_okay=False, path_type=Path),
            help="A lab's folder. [default: $KUBELING_DIR, $KUBECONFIG, the default lab, ~/.kube/config]",
        ),
    ):
        command = option(command)
    return command


def object_argument(required: bool = True) -> Callable[[Command], Command]:
    """KIND/NAME or KIND NAME. Unless it is required, a kind alone or nothing will do."""

    def split(context: click.Context, _parameter: click.Parameter, words: tuple[str, ...]) -> list[str]:
        parts = [part for word in words for part in word.split("/")]
        if context.resilient_parsing:  # the shell is completing them
            return parts
        if len(parts) > 2 or (required and len(parts) < 2) or not all(parts):
            raise click.UsageError(ONE_OBJECT)
        try:
            "".join(parts[1:]).encode()
        except UnicodeEncodeError:
            raise click.UsageError(f"the name {printable(parts[1])} is not UTF-8") from None
        return parts

    metavar = "KIND/NAME" if required else "[KIND[/NAME]]"
    return click.argument(
        "subject", metavar=metavar, nargs=-1, callback=split, shell_complete=_complete_object
    )


def _check_namespace(_context: click.Context, _parameter: click.Parameter, name: str) -> str:
    if name and (complaint := dns_label(name)):
        raise click.BadParameter(f"{name!r} cannot name a namespace: {complaint}")
    return name


def _complete_object(context: click.Context, _parameter: click.Parameter, begun: str) -> list[str]:
    if earlier := context.params.get("subject"):  # KIND NAME may be two words, as for kubectl
        names = (word.partition("/")[2] for word in _objects(context, earlier if len(earlier) == 1 else []))
        return [name for name in names if name.startswith(begun)]
    kind, slash, _ = begun.partition("/")
    # Whole KIND/NAME words, because shells put a space after a completed "pod/".
    kinds = [kind] if slash else [each for each in _COMMON_KINDS if each.startswith(begun)] or [kind]
    return [word for word in _objects(context, kinds) if word.startswith(begun)]


def _complete_namespace(context: click.Context, _parameter: click.Parameter, begun: str) -> list[str]:
    names = (word.partition("/")[2] for word in _objects(context, ["namespace"]))
    return [name for name in names if name.startswith(begun)]


def _objects(context: click.Context, kinds: list[str]) -> list[str]:
    async def listed(reader: Reader) -> list[str]:
        namespace = context.params.get("namespace") or cluster.namespace
        return [
            f"{kind}/{obj['metadata']['name']}"
            for kind in kinds
            for obj in await reader.select(await reader.resource(kind), namespace) or ()
        ]

    with contextlib.suppress(click.ClickException, LabError, OSError):  # a prompt is no place for errors
        cluster = Cluster.chosen(context.params.get("directory"), context.params.get("kubeconfig"))
        return [word for word in cluster.run(listed, _COMPLETION_SECONDS) if word.isprintable()]
    return []
