"""Starting a control plane's programs without importing the same libraries once for each.

Importing FastAPI, httpx and pydantic takes a Python program most of a second, and a control plane is six
programs. So the supervisor splits off a copy of itself, the fork server, which imports them once. For each
program the server forks again, and the copy enters its host, takes the program's command line for its own,
and calls the program's `main`. From there on it is a process like any other, with its own flags and log.
`multiprocessing` has such a server too, but its children cannot be born in another PID namespace.

Only a lab's start works this way, and only on Linux. A restart runs the command line afresh, so it picks up
edits to the code. So do a node's programs, which must hold no file from outside the node's own disk.
"""

import contextlib
import gc
import importlib
import os
import select
import shlex
import signal
import socket
import sys
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from typing import IO, NoReturn

from setproctitle import setproctitle, setthreadtitle

from kubeling.lab.hosts.entrance import Entrance

# What every program imports. The supervisor has brought the client along.
_SHARED_MODULES = (
    "kubekit.apiserver.status_server",
    "kubekit.component_base.client_options",
    "kubekit.component_base.program",
    "kubekit.controller.controller",
)
# A process can show no longer a command line than its first one and its environment were together.
ROOM_FOR_COMMAND_LINES = {"KUBELING_PADDING": " " * 8192}


@dataclass(frozen=True)
class Order:
    """A program to start."""

    module: str  # whose `main` to call
    argv: Sequence[str]  # as `main` is to see it: the program, and then its flags
    environment: Mapping[str, str]
    entrance: Entrance


class ForkServer:
    """The supervisor's end. Make it before any thread or event loop: a fork would take half of those along."""

    def __init__(self) -> None:
        self._line, its_end = Pipe()
        self._pid = os.fork()
        if self._pid == 0:
            _serve(its_end)
        its_end.close()

    def start(self, order: Order, output: IO[bytes]) -> "ForkedChild":
        """Raises OSError."""
        self._line.send(order)
        with _socket_of(self._line) as carrier:
            socket.send_fds(carrier, [b"\0"], [output.fileno()])
        return ForkedChild(self._answer(), self)

    def reap(self, pid: int) -> int:
        """The exit code of a program that has ended. Only its parent can learn that."""
        try:
            self._line.send(pid)
            return self._answer()
        except OSError:  # the server was killed
            return -signal.SIGKILL

    def close(self) -> None:
        self._line.close()
        os.waitpid(self._pid, 0)

    def _answer(self) -> int:
        try:
            answer: int | OSError = self._line.recv()
        except EOFError:
            raise OSError("the lab's fork server has ended") from None
        if isinstance(answer, OSError):
            raise answer
        return answer


class ForkedChild:
    """Has what the supervisor needs of a `subprocess.Popen`."""

    def __init__(self, pid: int, server: ForkServer) -> None:
        self.pid = pid
        self.returncode: int | None = None
        self._server = server
        # Unlike its number, this can never come to mean another process.
        self._handle = os.pidfd_open(pid)

    def poll(self) -> int | None:
        if self.returncode is None and self._has_ended():
            self.returncode = self._server.reap(self.pid)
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


def _serve(line: Connection) -> NoReturn:
    """The server's life, which ends with the supervisor's."""
    try:
        # Among these are the lab's lock, and the supervisor's end of the line.
        os.closerange(3, line.fileno())
        os.closerange(line.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        setproctitle("kubeling: fork server")
        gc.disable()  # importing makes no garbage, so looking for it is wasted
        for module in _SHARED_MODULES:
            importlib.import_module(module)
        gc.freeze()  # or each program's collector would write to these objects, and so copy their memory
        while True:
            request: Order | int = line.recv()
            line.send(_fork(request, line) if isinstance(request, Order) else _reap(request))
    except (EOFError, ConnectionError):
        pass
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)  # never back into the supervisor's code


def _reap(pid: int) -> int:
    _, status = os.waitpid(pid, 0)
    return os.waitstatus_to_exitcode(status)


def _fork(order: Order, line: Connection) -> int | OSError:
    with _socket_of(line) as carrier:
        _, [output], _, _ = socket.recv_fds(carrier, 1, 1)
    try:
        with order.entrance.for_children():
            pid = os.fork()
            if pid == 0:
                _become(order, output)
        return pid
    except OSError as error:
        return error
    finally:
        os.close(output)


def _become(order: Order, output: int) -> NoReturn:
    """Does what `subprocess` and `exec` would have done, and runs the program."""
    try:
        os.dup2(output, sys.stdout.fileno())
        os.dup2(output, sys.stderr.fileno())
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        os.setsid()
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
