"""Where a lab's programs run: on the machine itself, or in a host made of Linux namespaces."""

import asyncio
import contextlib
import os
import resource
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from kubekit.apimachinery.commands import run_command
from kubekit.component_helpers import linux
from kubeling.lab.errors import LabError
from kubeling.lab.hosts import cgroups
from kubeling.lab.programs import tools

_ENTERED = ("net", "uts", "ipc", "cgroup", "mnt")
_INHERITED_VARIABLES = ("PYTHONPATH", "KUBE_CACHE_MUTATION_DETECTOR", "TZ")
Child = subprocess.Popen[bytes]


async def wait_for_end(pid: int) -> None:
    """Of any process, without polling where the system can tell us."""
    with contextlib.suppress(ProcessLookupError):
        while not hasattr(os, "pidfd_open"):
            os.kill(pid, 0)
            await asyncio.sleep(0.2)
        loop, ended, descriptor = asyncio.get_running_loop(), asyncio.Event(), os.pidfd_open(pid)
        loop.add_reader(descriptor, ended.set)
        try:
            await ended.wait()
        finally:
            loop.remove_reader(descriptor)
            os.close(descriptor)


async def exit_code_of(child: Child) -> int:
    if child.poll() is None and hasattr(os, "pidfd_open"):
        await wait_for_end(child.pid)
    while child.poll() is None:
        await asyncio.sleep(0.02)
    return child.returncode


class Host:
    """The machine itself."""

    name = "machine"

    def __init__(self, own_cgroups: Sequence[Path] = (), memory_bytes: int = 0) -> None:
        """Its programs join those cgroups. Where there are none, each is held to `memory_bytes` by itself."""
        self._cgroups = list(own_cgroups)
        self._memory_bytes = memory_bytes

    def spawn(
        self,
        argv: Sequence[str],
        output: IO[bytes],
        environment: Mapping[str, str] | None = None,
        descriptors: Sequence[int] = (),
    ) -> Child:
        """The program cannot outlive the supervisor."""
        inherited = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
        return subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/",
            env={"PATH": tools.search_path(), "LANG": "C.UTF-8", **inherited, **(environment or {})},
            pass_fds=descriptors,
            preexec_fn=self._enter,
            # A signal to a process group crosses namespaces, and would reach the supervisor and every other host.
            start_new_session=True,
        )

    def socket(self, kind: int = socket.SOCK_STREAM) -> socket.socket:
        """A socket on this host's network."""
        return socket.socket(socket.AF_INET, kind)

    def command_prefix(self) -> list[str]:
        """What a user puts in front of a command to run it here."""
        return []

    def _enter(self) -> None:
        if sys.platform == "linux":
            linux.signal_on_parent_death(signal.SIGKILL)
            cgroups.join(self._cgroups)
            if self._memory_bytes and not self._cgroups:
                with contextlib.suppress(ValueError):  # its limit is lower already
                    resource.setrlimit(resource.RLIMIT_DATA, (self._memory_bytes, self._memory_bytes))


class NamespaceHost(Host):
    """Held by one idle first process. When that ends, the kernel ends everything else in the host.

    The first process reads a pipe from the supervisor, so it also ends when the supervisor is killed.
    """

    def __init__(
        self,
        name: str,
        sysctls: Mapping[str, int],
        own_cgroups: Sequence[Path] = (),
        set_up: Callable[[], None] | None = None,
    ) -> None:
        super().__init__(own_cgroups)
        self.name = name
        complaints, complain = os.pipe()

        def become_host() -> None:
            try:
                self._create_namespaces(sysctls)
                if set_up:
                    set_up()
            except OSError as error:
                os.write(complain, str(error).encode())
                raise
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel then reaps our orphans

        try:
            with _restored("pid"):
                linux.unshare("pid")
                self._init = subprocess.Popen(
                    ["cat"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    env={"PATH": tools.search_path()},  # a pod can read it, and the user's holds secrets
                    preexec_fn=become_host,
                    start_new_session=True,
                )
        except (OSError, subprocess.SubprocessError) as error:
            os.write(complain, b" ")
            cause = os.read(complaints, 4096).decode().strip() or error
            advice = "; a container must be privileged for this" if "not permitted" in str(cause) else ""
            raise LabError(f"cannot make the host {name}: {cause}{advice}") from None
        finally:
            os.close(complaints)
            os.close(complain)
        self.pid = self._init.pid

    def spawn(
        self,
        argv: Sequence[str],
        output: IO[bytes],
        environment: Mapping[str, str] | None = None,
        descriptors: Sequence[int] = (),
    ) -> Child:
        with self._inside("pid"):  # which counts only for children
            return super().spawn(argv, output, environment, descriptors)

    def socket(self, kind: int = socket.SOCK_STREAM) -> socket.socket:
        with self._inside("net"):
            return super().socket(kind)

    def command_prefix(self) -> list[str]:
        return ["nsenter", "--target", str(self.pid), "--all"]

    async def run_on_network(self, *argv: str, stdin: str = "") -> str:
        return await run_command("nsenter", f"--net=/proc/{self.pid}/ns/net", *argv, stdin=stdin)

    async def ip(self, *commands: str) -> None:
        await self.run_on_network("ip", "-batch", "-", stdin="\n".join(commands) + "\n")

    def cut_power(self) -> None:
        self._init.kill()

    async def wait_until_gone(self) -> None:
        """Ends only after the programs that `spawn` started have been waited for."""
        await exit_code_of(self._init)
        if self._init.stdin:
            self._init.stdin.close()

    def _create_namespaces(self, sysctls: Mapping[str, int]) -> None:
        cgroups.join(self._cgroups)
        linux.unshare(*_ENTERED)
        linux.mount("", "/", flags=linux.MS_SLAVE | linux.MS_REC)  # nothing we mount reaches the machine
        linux.mount("proc", "/proc", "proc")
        socket.sethostname(self.name)
        for name, value in sysctls.items():
            setting = Path("/proc/sys/net", name)  # only these belong to the namespace
            if setting.exists():
                setting.write_text(str(value))

    def _enter(self) -> None:
        cgroups.join(self._cgroups)
        for descriptor in [os.open(f"/proc/{self.pid}/ns/{kind}", os.O_RDONLY) for kind in _ENTERED]:
            linux.set_namespace(descriptor)

    @contextlib.contextmanager
    def _inside(self, kind: str) -> Iterator[None]:
        with _restored(kind), open(f"/proc/{self.pid}/ns/{kind}", "rb") as namespace:
            linux.set_namespace(namespace.fileno())
            yield


@contextlib.contextmanager
def _restored(kind: str) -> Iterator[None]:
    """Returns this thread to its namespace after the block, which must not await."""
    with open(f"/proc/thread-self/ns/{kind}", "rb") as own:
        try:
            yield
        finally:
            with contextlib.suppress(PermissionError):  # then the block could not leave it either
                linux.set_namespace(own.fileno())
