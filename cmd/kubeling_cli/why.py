"""`kubeling why`, in its four forms."""

import json
from pathlib import Path

import click

from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object
from kubeling.inside.reader import Reader, title_of
from kubeling.inside.why.access import why_can
from kubeling.inside.why.answer import answer_of, fetch, lines_of, why
from kubeling.inside.why.overview import overview
from kubeling.inside.why.reach import Destination, why_reach
from kubeling_cli.cluster import ONE_OBJECT, Cluster, cluster_options, object_argument, printable


@click.command("why")
@cluster_options
@click.option("--to", metavar="KIND/NAME[:PORT]", help="Say whether a pod can reach this pod or Service.")
@click.option("--to-namespace", default="", metavar="NAME", help="The namespace of --to. [default: the same]")
@click.option("--port", default="", help="The port of --to, by number or name. [default: each that it has]")
@click.option(
    "--protocol", type=click.Choice(["TCP", "UDP", "SCTP"], case_sensitive=False), help="That of --port."
)
@click.option("--can-i", nargs=2, metavar="VERB RESOURCE", help="Say which binding allows a request.")
@click.option("--as", "user", default="", metavar="USER", help="Who makes that request. [default: you]")
@click.option(
    "--as-group", "groups", multiple=True, metavar="GROUP", help="A group of that user. Repeatable."
)
@click.option("--no-exec", is_flag=True, help="Never run `cat` in a pod to see which ports it listens on.")
@object_argument(required=False)
def why_command(
    subject: list[str],
    directory: Path | None,
    kubeconfig: Path | None,
    namespace: str,
    output: str,
    to: str | None,
    to_namespace: str,
    port: str,
    protocol: str | None,
    can_i: tuple[str, str] | None,
    user: str,
    groups: tuple[str, ...],
    no_exec: bool,
) -> None:
    """Say why an object is in its state and what to do, or how a healthy pod got there.

    With only a kind, or with nothing, list what is unhealthy in the namespace.
    """
    if to is None and (to_namespace or port or protocol):
        raise click.UsageError("--to-namespace, --port and --protocol go with --to")
    if to is not None and len(subject) != 2:
        raise click.UsageError("name both ends, as in `kubeling why pod/client --to service/web:80`")
    if (groups and not user) or (user and not can_i):
        raise click.UsageError("--as goes with --can-i, and --as-group with --as")
    if can_i and (subject or not all(can_i)):
        raise click.UsageError(
            "--can-i takes a verb and a resource, as in `kubeling why --can-i get pods/web`"
        )
    destination = None if to is None else _destination(to, to_namespace, port, protocol or "")
    cluster = Cluster.chosen(directory, kubeconfig)

    async def ask(reader: Reader) -> Object:
        reader.may_exec = not no_exec
        here = namespace or cluster.namespace
        if can_i:
            return answer_of(reader, can_i[1], await why_can(reader, *can_i, here, user, groups))
        if not subject:
            return await overview(reader, here)
        try:
            resource = await reader.resource(subject[0])
        except NotFound as error:
            raise error if subject[1:] else click.UsageError(ONE_OBJECT) from None
        if not subject[1:]:
            return await overview(reader, here, resource)
        if not destination:
            return await why(reader, resource, here, subject[1])
        source = await fetch(reader, resource, here, subject[1])
        destination.namespace = destination.namespace or here
        return answer_of(reader, title_of(source), await why_reach(reader, source, destination))

    answer = cluster.run(ask)
    click.echo(
        json.dumps(answer, indent=2) if output == "json" else "\n".join(map(printable, lines_of(answer)))
    )


def _destination(to: str, namespace: str, port: str, protocol: str) -> Destination:
    place, _, own_port = to.partition(":")
    kind, _, name = place.partition("/")
    if not kind or not name or not to.isascii():
        raise click.UsageError("write --to as KIND/NAME or KIND/NAME:PORT, such as service/web:80")
    if port and own_port and port != own_port:
        raise click.UsageError(f"the port is given as {own_port} and as {printable(port)}")
    if kind.lower() in ("svc", "service", "services") and "." in name:  # as a pod would write it
        name, namespace = name.split(".")[:2]
    port = port or own_port
    if not port.isdecimal():
        return Destination(kind, namespace, name, port or None, protocol)
    if not 0 < int(port) < 2**16:
        raise click.UsageError(f"a port is a number from 1 to 65535, and not {port}")
    return Destination(kind, namespace, name, int(port), protocol)
