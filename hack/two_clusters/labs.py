"""The two labs. Each runs in a network namespace of its own, which has no route out."""

import os
import subprocess
import sys
from pathlib import Path

import click

from kubeling.lab.programs import tools
from kubeling.testing import Cluster

SIDES = ("kubeling", "upstream")
_INSIDE = "KUBELING_SIDE"

side_option = click.option(
    "--side",
    "sides",
    type=click.Choice(SIDES),
    multiple=True,
    help="Run only this one. The other's last results count.",
)
upstream_option = click.option(
    "--upstream", type=Path, default=tools.PRIVATE / "upstream/bin", show_default=True, help="Its binaries."
)


def side_of_this_process() -> str:
    """Empty in the script that the user started. In the copies that `run_each` starts, it is one of SIDES."""
    return os.environ.get(_INSIDE, "")


def run_each(sides: tuple[str, ...], upstream: Path) -> None:
    """Runs this same command again for each side, with only a loopback."""
    if os.geteuid() != 0:
        raise click.ClickException("this needs root: run it with sudo")
    if "upstream" in sides and not (upstream / "kube-apiserver").exists():
        raise click.ClickException(f"upstream's binaries are not in {upstream}; run hack/install-upstream.sh")
    for side in sides:
        command = [
            "unshare",
            "--net",
            "sh",
            "-c",
            'ip link set lo up && exec "$@"',
            "sh",
            sys.executable,
            *sys.argv,
        ]
        if subprocess.run(command, env=os.environ | {_INSIDE: side, "PATH": tools.search_path()}).returncode:
            raise click.ClickException(f"the run on {side} broke off")


def start(side: str, upstream: Path, flags: dict[str, list[str]] | None = None) -> Cluster:
    """Upstream's lab has its five programs. The nodes, kube-dns and the cloud are the lab's own in both."""
    swap = {"all": upstream.resolve()} if side == "upstream" else None
    cluster = Cluster.start(nodes=2, swap=swap, flags=flags)
    cluster.wait("serviceaccounts", "default")
    return cluster
