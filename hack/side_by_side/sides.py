"""The two sides: the same lab, with our programs or with upstream's."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from kubeling.lab.control.client import LabStatus
from kubeling.lab.control.lab import Lab
from kubeling.lab.hosts.entrance import inside
from kubeling.lab.programs.processes import ProcessStatus
from kubeling.lab.programs.table import PROGRAMS
from kubeling.testing import Cluster

# Upstream's clients hold themselves to 20 to 50 requests a second. Ours have no such limit.
_UNLIMITED = ["--kube-api-qps=100000", "--kube-api-burst=100000"]
_RAISED_LIMITS = {
    "kube-controller-manager": _UNLIMITED,
    "kube-scheduler": _UNLIMITED,
    "kubelet": [*_UNLIMITED, "--event-qps=100000", "--event-burst=100000"],
}
_HELPERS = (b"-Pm\0kubekit.", b"--shard=")
_KUBELING = Path(sys.executable).with_name("kubeling")
FIVE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy")


class Sample(NamedTuple):
    work: str
    value: float
    # For a rate: the server's CPU time for each unit, and the share of a core that the load took.
    server_cpu: float | None = None
    load_share: float | None = None


@dataclass(frozen=True)
class Side:
    name: str
    binaries: Path | None = None

    @property
    def flags(self) -> dict[str, list[str]]:
        quiet = {program: ["--v=0"] for program in FIVE}
        return {name: quiet[name] + (_RAISED_LIMITS.get(name, []) if self.binaries else []) for name in FIVE}

    def start(self, **options: Any) -> Cluster:
        return Cluster.start(
            flags=self.flags, swap={"all": self.binaries} if self.binaries else None, **options
        )

    @contextlib.contextmanager
    def up(self, *options: str) -> Iterator["RunningSide"]:
        """A lab as a user starts it, with `kubeling up`."""
        flags = [f"--flag={name}:{flag}" for name, given in self.flags.items() for flag in given]
        flags += [f"--swap=all={self.binaries}"] if self.binaries else []
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            lab = Lab(folder)
            stack.callback(lab.down)
            began = time.perf_counter()
            command = [_KUBELING, "up", "--dir", folder, "--isolated", *flags, *options]
            printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
            seconds = time.perf_counter() - began
            [kubeconfig] = map(Path, re.findall(r"export KUBECONFIG=(\S+)", printed))
            status = lab.supervisor.status()
            if self.binaries:
                kubeconfig = stack.enter_context(_past_the_relay(kubeconfig, status))
            yield RunningSide(stack.enter_context(Cluster(kubeconfig)), lab, status, seconds)

    def control_plane(self, *programs: str) -> contextlib.AbstractContextManager["RunningSide"]:
        """Only etcd, the API server and these. They are in a network namespace, as in every lab with a real node."""
        left_out = set(PROGRAMS) - {"etcd", "kube-apiserver", *programs}
        return self.up("--nodes=1", *(f"--without={name}" for name in sorted(left_out)))


@dataclass(frozen=True)
class RunningSide:
    cluster: Cluster
    lab: Lab
    status: LabStatus
    seconds_to_start: float

    def process(self, name: str) -> ProcessStatus:
        return next(process for process in self.status["processes"] if process["name"] == name)


@contextlib.contextmanager
def _past_the_relay(kubeconfig: Path, status: LabStatus) -> Iterator[Path]:
    """Upstream's server cannot borrow the lab's port on the machine. So we go to it, and use its own loopback."""
    direct = kubeconfig.with_name("direct-kubeconfig")
    direct.write_text(kubeconfig.read_text().replace(status["server"], "https://127.0.0.1:6443"))
    with inside(status["controlPlanes"][0]["pid"], "net"):
        yield direct


def process_named(cluster: Cluster, name: str) -> dict[str, Any]:
    return dict(next(process for process in cluster.status()["processes"] if process["name"] == name))


def cpu_seconds(pid: int) -> float:
    return sum(map(_own_cpu_seconds, _with_own_helpers(pid)))


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    return sum(_own_memory_mib(each, field) for each in _with_own_helpers(pid))


def _with_own_helpers(pid: int) -> list[int]:
    """A program of ours may spread its work over further Python processes, which count as part of it."""
    found = [pid]
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            parent = int((process / "stat").read_text().rpartition(")")[2].split()[1])
            if parent == pid and any(module in (process / "cmdline").read_bytes() for module in _HELPERS):
                found.append(int(process.name))
    return found


def _own_cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _own_memory_mib(pid: int, field: str) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024
