"""How a new process gets into a host: its cgroups, its limit on memory and its namespaces.

This is plain data, so that it can be sent to the fork server, which starts processes too.
"""

import contextlib
import os
import resource
import signal
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kubekit.component_helpers import linux
from kubeling.lab.hosts import cgroups

# With the PID namespace, which works in another way, these make a host.
NAMESPACES = ("net", "uts", "ipc", "cgroup", "mnt")


@dataclass(frozen=True)
class Entrance:
    cgroups: Sequence[Path] = ()
    # Where there are no cgroups, each process is held to this by itself.
    memory_bytes: int = 0
    # The process that holds the host's namespaces. The machine itself has none.
    first_pid: int | None = None

    @contextlib.contextmanager
    def for_children(self) -> Iterator[None]:
        """Put this around the fork. A process cannot change its PID namespace: it must be born there."""
        with inside(self.first_pid, "pid") if self.first_pid else contextlib.nullcontext():
            yield

    def enter(self) -> None:
        """The new process calls this, before it does anything else."""
        if sys.platform != "linux":
            return
        cgroups.join(self.cgroups)
        if self.first_pid:
            # All are opened first, since the machine's /proc is out of sight in the host's mounts.
            descriptors = [os.open(f"/proc/{self.first_pid}/ns/{kind}", os.O_RDONLY) for kind in NAMESPACES]
            for descriptor in descriptors:
                linux.set_namespace(descriptor)
                os.close(descriptor)
            return
        linux.signal_on_parent_death(signal.SIGKILL)
        if self.memory_bytes and not self.cgroups:
            with contextlib.suppress(ValueError):  # its limit is lower already
                resource.setrlimit(resource.RLIMIT_DATA, (self.memory_bytes, self.memory_bytes))


@contextlib.contextmanager
def inside(pid: int, kind: str) -> Iterator[None]:
    """Puts this thread in one of that process's namespaces for the block, which must not await."""
    with restored(kind), open(f"/proc/{pid}/ns/{kind}", "rb") as namespace:
        linux.set_namespace(namespace.fileno())
        yield


@contextlib.contextmanager
def restored(kind: str) -> Iterator[None]:
    """Returns this thread to its namespace after the block, which must not await."""
    with open(f"/proc/thread-self/ns/{kind}", "rb") as own:
        try:
            yield
        finally:
            with contextlib.suppress(PermissionError):  # then the block could not leave it either
                linux.set_namespace(own.fileno())
