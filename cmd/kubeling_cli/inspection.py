"""Looking at a lab's logs, and at the machine that is to run one."""

import click

from kubeling.lab.control.doctor import examine
from kubeling.lab.control.lab import Lab
from kubeling.lab.folder.logs import logs_of, read_logs
from kubeling_cli.shared import lab_option


@click.command()
@lab_option
@click.option("-f", "--follow", is_flag=True, help="Keep printing new lines.")
@click.option("--tail", type=click.IntRange(0), help="Only the last lines of each log. [default: all]")
@click.argument("component", default="")
def logs(lab: Lab, component: str, follow: bool, tail: int | None) -> None:
    """Print every log, or those of a component such as kube-scheduler, kubelet or node1/kubelet."""
    names = [log.stem for log in logs_of(lab.folder, component)]
    width = max(map(len, names)) if len(names) > 1 else 0
    for name, line in read_logs(lab.folder, component, tail, follow):
        click.echo(f"{name:<{width}} | {line}" if width else line)


@click.command()
def doctor() -> None:
    """Say what this machine lacks for each kind of lab, and how to get it."""
    for command, lacks in examine().items():
        click.echo(
            f"{click.style('not yet', 'red') if lacks else click.style('ready  ', 'green')}  {command}"
        )
        for lack in lacks:
            click.echo(f"           needs {lack.what}: {lack.remedy}")
