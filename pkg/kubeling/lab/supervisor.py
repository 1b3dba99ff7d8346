"""The process that owns a lab: parent of all its programs, and the server of its control socket.

`kubeling up` starts it with the lab's lock, and a socket for progress reports. If that socket closes
before the lab is usable, the lab is stopped. A lab with an owner is removed when that process ends.
"""

import asyncio
import contextlib
import json
import os
import signal
import socket
import sys
from functools import partial

import uvloop

from kubekit.apimachinery.files import listen_at
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import unwrapped_group
from kubekit.component_base.logs import LogOptions, init_logs
from kubekit.component_base.open_files import raise_open_file_limit
from kubekit.streaming.tcp import serve_connections
from kubeling.lab.control.actions import ACTIONS
from kubeling.lab.control.lab import release_cgroups
from kubeling.lab.control.running import RunningLab
from kubeling.lab.errors import LabError
from kubeling.lab.folder.layout import LabFolder
from kubeling.lab.folder.user import hand_to_user
from kubeling.lab.hosts.fork_server import ForkServer, SupervisorsForkServer
from kubeling.lab.hosts.namespaces import wait_for_end

log = get_logger(__name__)
_ACTION_SECONDS = 300


class _Stop(Exception):
    pass


class Supervisor:
    def __init__(
        self, folder: LabFolder, starter: socket.socket, owner: int, forks: ForkServer | None
    ) -> None:
        self._folder = folder
        self._forks = forks
        self._starter = starter
        self._owner = owner
        self._stop = asyncio.Event()
        self._one_change_at_a_time = asyncio.Lock()
        self._abandoned = False

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
            loop.add_signal_handler(number, self._stop.set)
        loop.add_reader(self._starter, self._starter_left)
        lab = None
        failure = "the lab was stopped while it was starting"
        try:
            async with unwrapped_group() as tasks:
                lab = RunningLab(self._folder, tasks, is_for_tests=bool(self._owner))
                tasks.create_task(self._start_and_serve(lab))
                if self._owner:
                    tasks.create_task(self._follow_owner())
                await self._stop.wait()
                raise _Stop
        except _Stop:
            pass
        except Exception as error:
            log.error("The lab failed", error, trace=True)
            failure = (
                str(error)
                if isinstance(error, LabError | OSError)
                else f"{error!r}; see {self._folder.log_of('lab')}"
            )
        if lab:
            await lab.stop()
        if self._forks:
            self._forks.close()
        self._folder.socket.unlink(missing_ok=True)
        release_cgroups(self._folder)
        self._tell(error=failure)
        if self._owner and self._abandoned:
            self._folder.remove()

    async def _start_and_serve(self, lab: RunningLab) -> None:
        await lab.start(lambda step: self._tell(step=step), self._forks)
        with listen_at(self._folder.socket) as listener:
            hand_to_user(self._folder.socket)
            loop = asyncio.get_running_loop()
            loop.remove_reader(self._starter)
            self._tell(ready=True)
            await serve_connections(listener, partial(self._answer, lab))

    async def _answer(self, lab: RunningLab, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=connection)
        with contextlib.closing(writer):
            try:
                async with asyncio.timeout(_ACTION_SECONDS):
                    request = json.loads(await reader.readline())
                    reads_only = request["action"] == "status"
                    async with contextlib.nullcontext() if reads_only else self._one_change_at_a_time:
                        answer = {"result": await ACTIONS[request["action"]](lab, **request["arguments"])}
            except Exception as error:
                log.error("An action failed", error, trace=not isinstance(error, LabError))
                answer = {"error": str(error) or repr(error)}
            if not writer.is_closing():
                writer.write(json.dumps(answer).encode() + b"\n")

    async def _follow_owner(self) -> None:
        await wait_for_end(self._owner)
        self._abandoned = True
        self._stop.set()

    def _starter_left(self) -> None:
        asyncio.get_running_loop().remove_reader(self._starter)
        self._abandoned = True
        self._stop.set()

    def _tell(self, **message: object) -> None:
        with contextlib.suppress(OSError):
            self._starter.sendall(json.dumps(message).encode() + b"\n")


def main() -> None:
    directory, lock, starter, owner = sys.argv[1:]
    os.write(int(lock), str(os.getpid()).encode())
    forks = SupervisorsForkServer() if hasattr(os, "pidfd_open") else None
    init_logs("kubeling", LogOptions())
    raise_open_file_limit()
    supervisor = Supervisor(LabFolder(directory), socket.socket(fileno=int(starter)), int(owner), forks)
    uvloop.new_event_loop().run_until_complete(supervisor.run())
    os._exit(0)


if __name__ == "__main__":
    main()
