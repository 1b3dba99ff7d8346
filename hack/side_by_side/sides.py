"""The two sides: the same lab, with our programs or with upstream's."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from kubeling.testing import Cluster

# Upstream's clients hold themselves to 20 to 50 requests a second. Ours have no such limit.
_UNLIMITED = ["--kube-api-qps=100000", "--kube-api-burst=100000"]
_RAISED_LIMITS = {
    "kube-controller-manager": _UNLIMITED,
    "kube-scheduler": _UNLIMITED,
    "kubelet": [*_UNLIMITED, "--event-qps=100000", "--event-burst=100000"],
}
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


def process_named(cluster: Cluster, name: str) -> dict[str, Any]:
    return dict(next(process for process in cluster.status()["processes"] if process["name"] == name))


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024
