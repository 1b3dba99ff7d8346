"""Starting a lab's programs without importing the same libraries once for each.

Importing FastAPI, httpx and pydantic takes a Python program most of a second, and a control plane is seven
programs. So the supervisor splits off a copy of itself, the fork server, which imports them once. For each
program the server forks again, and the copy enters its host, takes the program's command line for its own,
and calls the program's `main`. From there on it is a process like any other, with its own flags and log.
`multiprocessing` has such a server too, but its children cannot be born in another PID namespace.

A node's programs must hold no file from outside the node's own disk. So each node has a fork server of its own,
which is started inside it. Pods can get at that one, so a server answers only in plain numbers.

Only a host's start works this way, and only on Linux. A restart runs the command line afresh, so it picks up
edits to the code.
"""

import asyncio
import contextlib
import errno
import gc
import importlib
import os
import select
import shlex
import signal
import socket
import struct
import sys
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import IO, NoReturn

from setproctitle import setproctitle, setthreadtitle

from kubeling.lab.hosts.entrance import Entrance

# What every program imports, and what those of a control plane do besides.
_SHARED_MODULES = (
    "kubekit.client.informer",
    "kubekit.component_base.client_options",
    "kubekit.component_base.health",
    "kubekit.component_base.program",
    "kubekit.component_base.serving",
    "pydantic.v1",  # FastAPI imports it when it makes its first route
)
_CONTROL_PLANE_MODULES = ("kubekit.apiserver.status_server", "kubekit.controller.controller")
_ANSWER = struct.Struct("i")
_ANSWER_SECONDS = 30
SERVERS_ENVIRONMENT = {
    # A process can show no longer a command line than its first one and its environment were together.
    "KUBELING_PADDING": " " * 8192,
    # Importing aiohttp would parse all of the system's authorities, and our clients bring their own.
    "SSL_CERT_FILE": os.devnull,
}


@dataclass(frozen=True)
class Order:
    """A program to start."""

    module: str  # whose `main` to call
    argv: Sequence[str]  # as `main` is to see it: the program, and then its flags
    environment: Mapping[str, str]
    entrance: Entrance | None  # None if the server is inside the host already


class ForkServer:
    """The supervisor's end of the line to one."""

    def __init__(self, line: Connection, *, is_inside: bool) -> None:
        self.is_inside = is_inside
        self._line = line

    def start(self, order: Order, output: IO[bytes]) -> "ForkedChild":
        """Raises OSError."""
        self._line.send(order)
        with _socket_of(self._line) as carrier:
            socket.send_fds(carrier, [b"\0"], [output.fileno()])
        number, handles = self._answer()
        if not handles:
            raise OSError(number, os.strerror(number))
        return ForkedChild(number, handles[0], self)

    def reap(self, pid: int) -> int:
        """The exit code of a program that has ended. Only its parent can learn that."""
        try:
            self._line.send(pid)
            return self._answer()[0]
        except OSError:  # the server was killed
            return -signal.SIGKILL

    async def wait_until_idle(self) -> None:
        """Until it has done its imports, so that `start` does not hold up the event loop. Raises OSError."""
        self._line.send(None)
        while not self._line.poll():
            await asyncio.sleep(0.01)
        self._answer()

    def close(self) -> None:
        self._line.close()

    def _answer(self) -> tuple[int, list[int]]:
        """A number, and perhaps a descriptor."""
        if self._line.poll(_ANSWER_SECONDS):
            with _socket_of(self._line) as carrier, contextlib.suppress(ConnectionError):
                answer, handles, _, _ = socket.recv_fds(carrier, _ANSWER.size, 1)
                if len(answer) == _ANSWER.size:
                    return _ANSWER.unpack(answer)[0], handles
        self._line.close()  # a late answer would be taken for the next one
        raise OSError("the fork server has ended; logs/lab.log in the lab's folder may say why")


class SupervisorsForkServer(ForkServer):
    """Make it before any thread or event loop: a fork would take half of those along."""

    def __init__(self) -> None:
        line, its_end = Pipe()
        self._pid = os.fork()
        if self._pid == 0:
            _serve(its_end, _SHARED_MODULES + _CONTROL_PLANE_MODULES)
        its_end.close()
        super().__init__(line, is_inside=False)

    def close(self) -> None:
        super().close()
        os.waitpid(self._pid, 0)


class ForkedChild:
    """Has what the supervisor needs of a `subprocess.Popen`."""

    def __init__(self, pid_for_server: int, handle: int, server: ForkServer) -> None:
        self.returncode: int | None = None
        self._pid_for_server = pid_for_server
        self._server = server
        # Unlike its number, this can never come to mean another process.
        self._handle = handle
        # A node numbers its processes in its own way.
        facts = dict(
            line.split(":", 1) for line in Path(f"/proc/self/fdinfo/{handle}").read_text().splitlines()
        )
        self.pid = int(facts["Pid"])

    def poll(self) -> int | None:
        if self.returncode is None and self._has_ended():
            self.returncode = self._server.reap(self._pid_for_server)
            os.close(self._handle)
        return self.returncode

    def terminate(self) -> None:
        self._signal(signal.SIGTERM)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)

    def _has_ended(self) -> bool:
        watch = select.poll()
        watch.register(self._handle, select.POLLIN)
        return bool(watch.poll(0))

    def _signal(self, number: int) -> None:
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(self._handle, number)


def _socket_of(line: Connection) -> socket.socket:
    return socket.socket(fileno=os.dup(line.fileno()))


def serve_in_node() -> NoReturn:
    """Its one argument is the descriptor of its end of the line."""
    _serve(Connection(int(sys.argv[1])), _SHARED_MODULES)


def _serve(line: Connection, modules: Sequence[str]) -> NoReturn:
    """The server's life, which ends with the supervisor's."""
    try:
        # Among these are the lab's lock, and the supervisor's end of the line.
        os.closerange(3, line.fileno())
        os.closerange(line.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        setproctitle("kubeling: fork server")
        gc.disable()  # importing makes no garbage, so looking for it is wasted
        for module in modules:
            importlib.import_module(module)
        gc.freeze()  # or each program's collector would write to these objects, and so copy their memory
        while True:
            request: Order | int | None = line.recv()
            if isinstance(request, Order):
                _fork(request, line)
            else:
                _tell(line, _reap(request) if request else 0)
    except (EOFError, ConnectionError):
        pass
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)  # never back into the supervisor's code


def _tell(line: Connection, number: int, *handles: int) -> None:
    with _socket_of(line) as carrier:
        socket.send_fds(carrier, [_ANSWER.pack(number)], handles)
    for handle in handles:
        os.close(handle)


def _reap(pid: int) -> int:
    _, status = os.waitpid(pid, 0)
    return os.waitstatus_to_exitcode(status)


def _fork(order: Order, line: Connection) -> None:
    with _socket_of(line) as carrier:
        _, [output], _, _ = socket.recv_fds(carrier, 1, 1)
    try:
        with order.entrance.for_children() if order.entrance else contextlib.nullcontext():
            pid = os.fork()
            if pid == 0:
                _become(order, output)
        _tell(line, pid, os.pidfd_open(pid))
    except OSError as error:
        _tell(line, error.errno or errno.EIO)
    finally:
        os.close(output)


def _become(order: Order, output: int) -> NoReturn:
    """Does what `subprocess` and `exec` would have done, and runs the program."""
    try:
        os.dup2(output, sys.stdout.fileno())
        os.dup2(output, sys.stderr.fileno())
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        os.setsid()
        if order.entrance:
            order.entrance.enter()
        os.environ.clear()
        os.environ.update(order.environment)
        sys.argv = list(order.argv)
        setproctitle(shlex.join(order.argv))  # for `ps`
        setthreadtitle(os.path.basename(order.argv[0]))  # for `top` and `pgrep`
        program = importlib.import_module(order.module)
        gc.enable()
        program.main()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)  # `main` ends the process itself, unless it failed to start
