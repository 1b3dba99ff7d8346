"""Running HAProxy, and changing it without ending a connection.

Its *master* process holds the ports. At a reload it starts a new *worker* for new connections, and the former
workers stay until theirs have ended. Endpoints change far more often than routes, so those are changed in the
running worker, with no reload.
"""

import asyncio
import contextlib
import os
import re
import signal
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from kubekit.apimachinery import clock
from kubekit.apimachinery.files import write_atomically
from kubekit.apimachinery.klog import get_logger
from kubekit.component_helpers import linux
from kubeling.ingress.haproxy.config import Config

log = get_logger(__name__)

_CONFIG = "haproxy.cfg"
_SOCKET = "master.sock"
_NOBODY = 65534
_PATIENCE_SECONDS = 30
_POLL_SECONDS = 0.01
# A line must fit in 16 KiB.
_COMMANDS_A_LINE = 40


class ProxyError(OSError):
    pass


class Haproxy:
    def __init__(self, program: str, folder: Path, on_exit: Callable[[], object]) -> None:
        self._program = program
        self._folder = folder
        self._on_exit = on_exit
        self._process: asyncio.subprocess.Process | None = None
        self._started = asyncio.Event()
        self._applied: Config | None = None
        self._last_alerts: list[str] = []

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.returncode is None

    async def run(self) -> None:
        """Passes on what it prints, and tells of its end."""
        try:
            while True:
                await clock.wait(self._started, None)
                process = self._process
                assert process and process.stdout
                async for raw in process.stdout:
                    line = raw.decode(errors="replace").strip()
                    if line.startswith("[ALERT]"):
                        self._last_alerts = [*self._last_alerts[-2:], line]
                    log.v(0 if line.startswith("[ALERT]") else 4).info("HAProxy says", line=line)
                log.warning("HAProxy has ended", code=await process.wait())
                if self._applied:
                    self._on_exit()
        finally:
            if self._process and self.is_running:
                self._process.terminate()
                await self._process.communicate()

    async def apply(self, config: Config) -> None:
        """Raises OSError. The proxy then goes on as it was."""
        if not self.is_running:
            self._applied = None
            if not config.frontends:
                return
        before = self._applied
        if before == config:
            return
        self._applied = None  # until it has succeeded
        self._last_alerts = []
        self._write(config)
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                if not self.is_running:
                    await self._start()
                elif before and before.differs_only_in_servers(config):
                    await self._change_servers(before, config)
                else:
                    await self._reload()
        except TimeoutError:
            raise ProxyError(f"HAProxy did not answer within {_PATIENCE_SECONDS} s") from None
        self._applied = config

    def _write(self, config: Config) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        # Workers are not root, and must get to their sockets. Every file is for its owner alone.
        self._folder.chmod(self._folder.stat().st_mode | stat.S_IXOTH)
        present = {path.name for pattern in ("*.pem", "*.list") for path in self._folder.glob(pattern)}
        for name in config.files.keys() - present:
            write_atomically(self._folder / name, config.files[name], 0o600)
        for name in present - config.files.keys():
            if re.fullmatch(r"[0-9a-f]{20}\.\w+", name):  # the folder may hold a user's files too
                (self._folder / name).unlink()
        # HAProxy refuses to run without a port, so with none to serve it has this socket.
        idle = "" if config.frontends else "frontend idle\n  bind unix@idle.sock mode 600\n"
        write_atomically(
            self._folder / _CONFIG, config.text(user=_NOBODY if os.geteuid() == 0 else None) + idle, 0o600
        )

    async def _start(self) -> None:
        (self._folder / _SOCKET).unlink(missing_ok=True)
        try:
            self._process = await asyncio.create_subprocess_exec(
                *(self._program, "-W", "-db", "-S", f"unix@{_SOCKET},mode,600", "-f", _CONFIG),
                cwd=self._folder,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                # One that outlived us would hold the ports, with routes that nobody updates.
                preexec_fn=lambda: linux.signal_on_parent_death(signal.SIGTERM),
            )
        except OSError as error:
            raise ProxyError(
                f"cannot run {self._program}: {error.strerror}; hack/setup.sh installs it"
            ) from None
        self._started.set()
        await self._processes()
        log.info("Started HAProxy")

    async def _reload(self) -> None:
        assert self._process
        reloads = _reloads_in(await self._processes())
        self._process.send_signal(signal.SIGUSR2)
        while _reloads_in(listing := await self._processes()) == reloads:
            await asyncio.sleep(_POLL_SECONDS)
        if "[failed: 0]" not in listing:
            raise ProxyError(f"HAProxy refused the change: {' '.join(self._last_alerts)}")
        log.v(2).info("Reloaded HAProxy")

    async def _change_servers(self, before: Config, after: Config) -> None:
        commands = list(_server_commands(before, after))
        for first in range(0, len(commands), _COMMANDS_A_LINE):
            # "@1" is the newest worker.
            await self._ask("; ".join(f"@1 {each}" for each in commands[first : first + _COMMANDS_A_LINE]))
        log.v(2).info("Changed HAProxy's servers", commands=len(commands))

    async def _processes(self) -> str:
        """Waits for the master, which does not answer while it starts or reloads."""
        while self.is_running:
            with contextlib.suppress(OSError):
                if "master" in (listing := await self._ask("show proc")):
                    return listing
            await asyncio.sleep(_POLL_SECONDS)
        raise ProxyError(f"HAProxy has ended: {' '.join(self._last_alerts)}")

    async def _ask(self, commands: str) -> str:
        with contextlib.ExitStack() as held:
            # By descriptor, since a socket's address is too short for some paths.
            descriptor = os.open(self._folder / _SOCKET, os.O_PATH)
            held.callback(os.close, descriptor)
            reader, writer = await asyncio.open_unix_connection(f"/proc/self/fd/{descriptor}")
            held.callback(writer.close)
            writer.write(commands.encode() + b"\n")
            writer.write_eof()
            return (await reader.read()).decode(errors="replace")


def _reloads_in(listing: str) -> str:
    found = re.search(r"master\s+(\d+)", listing)
    return found[1] if found else ""


def _server_commands(before: Config, after: Config) -> Iterator[str]:
    for backend, old in before.servers.items():
        new = after.servers[backend]
        for name in sorted(new.keys() - old.keys()):
            yield f"add server {backend}/{name} {new[name]}"
            yield f"set server {backend}/{name} state ready"
        for name in sorted(old.keys() - new.keys()):
            yield f"set server {backend}/{name} state maint"
            yield f"del server {backend}/{name}"  # refused while it has connections; it then stays, unused
