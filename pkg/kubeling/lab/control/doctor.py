"""What this machine lacks for each kind of lab, and how to get it."""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kubeling.lab.folder.spec import LabSpec, Settings
from kubeling.lab.hosts import cgroups
from kubeling.lab.programs import tools

_CAP_SYS_ADMIN = 21
_WITH_ROOT = "run `sudo hack/setup.sh` in a Kubeling checkout, or `sudo apt-get install {package}`"


@dataclass(frozen=True)
class Lack:
    what: str
    remedy: str


def examine() -> dict[str, list[Lack]]:
    """By the command that starts that kind of lab."""
    return {
        "kubeling up --nodes 0 --hollow-nodes 2": list(_for_hollow_nodes()),
        "sudo kubeling up --isolated": list(_for_real_nodes(isolated=True)),
        "sudo kubeling up": list(_for_real_nodes(isolated=False)),
        "docker compose up": list(_for_compose()),
        "kubectl": [] if tools.find("kubectl") else [Lack("kubectl", _without_root("kubernetes-client", ""))],
    }


def _for_hollow_nodes() -> Iterator[Lack]:
    if not tools.find("etcd"):
        yield Lack("etcd", _without_root("etcd", "etcd-server"))


def _without_root(conda_package: str, debian_package: str) -> str:
    home = "~/" + str(tools.PERSONAL)
    if sys.platform == "darwin":
        return f"run `brew install {'kubectl' if conda_package == 'kubernetes-client' else conda_package}`"
    if debian_package and shutil.which("apt-get"):
        unpack = f"mkdir -p {home} && dpkg-deb -x {debian_package}_*.deb {home}"
        return f"without root, run `apt-get download {debian_package} && {unpack}`"
    return f"without root, run `micromamba create -p {home}/usr -c conda-forge {conda_package}`"


def _for_real_nodes(*, isolated: bool) -> Iterator[Lack]:
    if sys.platform != "linux":
        yield Lack("Linux", "use `docker compose up`, or hollow nodes")
        return
    if os.geteuid() != 0 and not shutil.which("sudo"):
        yield Lack("root", "log in as root, or use hollow nodes")
    elif os.geteuid() == 0 and not _has_capability(_CAP_SYS_ADMIN):
        yield Lack("the right to make namespaces", "if this is a container, run it with --privileged")
    elif os.geteuid() == 0 and not all(os.access(c.parent, os.W_OK) for c in cgroups.lab_cgroups("")):
        yield Lack("writable cgroups", "if this is a container, run it with --privileged")
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (5, 12):
        yield Lack("the system calls for a node's mounts", "use Linux 5.12 or later")
    if Path(tools.find("etcd") or "/").is_relative_to(
        Path.home() / tools.PERSONAL
    ):  # where root does not look
        yield Lack("etcd for root", _WITH_ROOT.format(package="etcd-server"))
    for what, package in tools.missing_for(LabSpec(settings=Settings(isolated=isolated))):
        yield Lack(what, _WITH_ROOT.format(package=package))
    if not tools.find("haproxy"):  # a lab starts without it. Installing its package would start a service.
        yield Lack("haproxy, for Ingresses and Gateways", "run `sudo hack/setup.sh` in a Kubeling checkout")


def _for_compose() -> Iterator[Lack]:
    if not shutil.which("docker"):
        yield Lack("Docker", "install Docker Engine or Docker Desktop")
    elif not shutil.which("docker-compose") and not _succeeds("docker", "compose", "version"):
        yield Lack("Docker Compose", "install Docker's compose plugin")


def _has_capability(number: int) -> bool:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return bool(int(status["CapEff"], 16) >> number & 1)


def _succeeds(*argv: str) -> bool:
    try:
        return subprocess.run(argv, capture_output=True, timeout=10).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False
