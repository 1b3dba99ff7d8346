"""Where a lab's programs run: on the machine itself, or in a host made of Linux namespaces."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Protocol

from kubekit.apimachinery.commands import run_command
from kubekit.component_helpers import linux
from kubeling.lab.errors import LabError
from kubeling.lab.hosts import cgroups
from kubeling.lab.hosts.entrance import NAMESPACES, Entrance, inside, restored
from kubeling.lab.programs import tools

_INHERITED_VARIABLES = ("PYTHONPATH", "KUBE_CACHE_MUTATION_DETECTOR", "TZ")


class Child(Protocol):
    """A process that the supervisor started: a `subprocess.Popen`, or one from the fork server."""

    @property
    def pid(self) -> int: ...
    @property
    def returncode(self) -> int | None: ...
    def poll(self) -> int | None: ...
    def terminate(self) -> None: ...
    def kill(self) -> None: ...


def environment_with(own: Mapping[str, str]) -> dict[str, str]:
    """A program's environment. The user's holds secrets, so little of that is passed on."""
    inherited = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    return {"PATH": tools.search_path(), "LANG": "C.UTF-8", **inherited, **own}


async def wait_for_end(pid: int) -> None:
    """Of any process, without polling where the system can tell us."""
    with contextlib.suppress(ProcessLookupError):
        while not hasattr(os, "pidfd_open"):
            os.kill(pid, 0)
            await asyncio.sleep(0.2)
        loop = asyncio.get_running_loop()
        ended = asyncio.Event()
        descriptor = os.pidfd_open(pid)
        loop.add_reader(descriptor, ended.set)
        try:
            await ended.wait()
        finally:
            loop.remove_reader(descriptor)
            os.close(descriptor)


async def exit_code_of(child: Child) -> int:
    if child.poll() is None and hasattr(os, "pidfd_open"):
        await wait_for_end(child.pid)
    while (code := child.poll()) is None:
        await asyncio.sleep(0.02)
    return code


class Host:
    """The machine itself."""

    name = "machine"

    def __init__(self, own_cgroups: Sequence[Path] = (), memory_bytes: int = 0) -> None:
        """Its programs join those cgroups. Where there are none, each is held to `memory_bytes` by itself."""
        self.entrance = Entrance(own_cgroups, memory_bytes)

    def spawn(
        self,
        argv: Sequence[str],
        output: IO[bytes],
        environment: Mapping[str, str] | None = None,
        descriptors: Sequence[int] = (),
    ) -> subprocess.Popen[bytes]:
        """The program cannot outlive the supervisor."""
        with self.entrance.for_children():
            return subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd="/",
                env=environment_with(environment or {}),
                pass_fds=descriptors,
                preexec_fn=self.entrance.enter,
                # A signal to a process group crosses namespaces, and would reach the supervisor and every host.
                start_new_session=True,
            )

    def socket(self, kind: int = socket.SOCK_STREAM) -> socket.socket:
        """A socket on this host's network."""
        return socket.socket(socket.AF_INET, kind)

    def command_prefix(self) -> list[str]:
        """What a user puts in front of a command to run it here."""
        return []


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
        # Processes in it for which nobody else waits.
        self.helpers: list[Child] = []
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
            with restored("pid"):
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
        self.entrance = Entrance(own_cgroups, first_pid=self.pid)

    def socket(self, kind: int = socket.SOCK_STREAM) -> socket.socket:
        with inside(self.pid, "net"):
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
        for child in *self.helpers, self._init:
            await exit_code_of(child)
        if self._init.stdin:
            self._init.stdin.close()

    def _create_namespaces(self, sysctls: Mapping[str, int]) -> None:
        cgroups.join(self.entrance.cgroups)
        linux.unshare(*NAMESPACES)
        linux.mount("", "/", flags=linux.MS_SLAVE | linux.MS_REC)  # nothing we mount reaches the machine
        linux.mount("proc", "/proc", "proc")
        socket.sethostname(self.name)
        for name, value in sysctls.items():
            setting = Path("/proc/sys/net", name)  # only these belong to the namespace
            if setting.exists():
                setting.write_text(str(value))
