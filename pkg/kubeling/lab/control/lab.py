"""A lab from the outside: starting its supervisor, asking it for things, and taking it down."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

from kubeling.lab.control.client import NotRunning, SupervisorClient
from kubeling.lab.control.snapshots import require_whole, take_back
from kubeling.lab.errors import LabError
from kubeling.lab.folder import known_labs, merged_contexts
from kubeling.lab.folder.archives import copy_unpacked
from kubeling.lab.folder.layout import LabFolder
from kubeling.lab.folder.mounts import parse_mounts
from kubeling.lab.folder.spec import LabSpec, NodeSpec, Settings
from kubeling.lab.folder.user import hand_to_user
from kubeling.lab.hosts import cgroups
from kubeling.lab.hosts.fork_server import SERVERS_ENVIRONMENT
from kubeling.lab.network import addresses
from kubeling.lab.network.ports import require_free_ports
from kubeling.lab.programs import tools

DEFAULT_NODES = 2
_STOP_SECONDS = 30
_SUPERVISOR = "kubeling.lab.supervisor"


class Lab:
    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.folder = LabFolder(directory)
        self.supervisor = SupervisorClient(self.folder)
        self._process: subprocess.Popen[bytes] | None = None

    def up(
        self,
        nodes: int | None = None,
        settings: Settings | None = None,
        report: Callable[[str], None] = lambda _: None,
        *,
        owner: int = 0,
        restore: Path | None = None,
    ) -> bool:
        """Returns once the cluster is usable: True, or False if it was running already.

        With the ID of a process as its `owner`, the lab removes itself when that process ends.
        With a snapshot to `restore`, its objects replace the lab's.
        """
        is_new = not self.folder.exists()
        settings = settings or Settings()
        stored = _new_spec(nodes, settings.control_planes) if is_new else self.folder.load()
        spec = _changed(stored, nodes, settings)
        if restore:
            tools.require_etcdctl()
            require_whole(restore)
            spec.restore_from = str(restore.resolve())
        tools.require_for(spec)
        if not is_new and _stores_as_upstream(spec) != _stores_as_upstream(stored):
            raise LabError(
                "upstream's kube-apiserver and ours cannot read each other's data:"
                " keep this lab's choice, or run `kubeling down` first"
            )
        if is_new:
            require_free_ports(spec)
            self.folder.create(spec)
        known_labs.remember(self.folder.path)
        self.folder.make_directories()
        lock = self.folder.lock()
        if lock is None:
            if restore:
                raise LabError(
                    f"the lab in {self.folder.path} is running; `kubeling stop` it before a restore"
                )
            if spec != stored:
                raise LabError(
                    f"the lab in {self.folder.path} is running with other settings; `kubeling stop` it first"
                )
            self._wait_for_other_start()
            return False
        try:
            release_cgroups(self.folder)  # of a run that was killed
            self.folder.save(spec)
            progress = self._spawn_supervisor(lock, owner)
        finally:
            os.close(lock)
        try:
            self._follow_start(progress, report)
        except BaseException:
            self.stop()
            # A flag that broke the start is not kept, but the lab never regains a way out or a mount by failing.
            safe = stored.settings.model_copy(update={"isolated": spec.settings.isolated})
            left = self.folder.load()
            if _stores_as_upstream(spec):
                safe.swaps = spec.settings.swaps
            safe.mounts = [mount for mount in safe.mounts if mount in spec.settings.mounts]
            safe.publish = [port for port in safe.publish if port in spec.settings.publish]
            safe.hollow_nodes = left.hollow_nodes_made
            if left.restoring:
                take_back(self.folder, left)
            self.folder.save(
                left.model_copy(update={"settings": safe, "restore_from": "", "restoring": False})
            )
            raise
        finally:
            progress.close()
        merged_contexts.refresh(self.folder)
        return True

    def add_node(self, *, cpu: str, memory: str, zone: str, hollow: bool, mounts: Iterable[str]) -> str:
        node = NodeSpec(number=0, cpu=cpu, memory=memory, zone=zone, mounts=parse_mounts(mounts))
        return self.supervisor.add_node(node, hollow)

    def load_images(self, archive: IO[bytes], name: str = "") -> list[str]:
        self.supervisor.status()
        with tempfile.TemporaryDirectory(dir=self.folder.run) as scratch:
            with Path(scratch, "image.tar").open("wb") as copy:
                copy_unpacked(archive, copy)
            return self.supervisor.load_images(Path(copy.name), name)

    def save_snapshot(self, file: Path) -> None:
        """A file that is there already is replaced only by a whole snapshot."""
        self.supervisor.status()
        try:
            with tempfile.TemporaryDirectory(dir=file.absolute().parent, prefix=".snapshot-") as scratch:
                saved = Path(scratch, "snapshot")
                self.supervisor.save_snapshot(saved)
                saved.chmod(0o600)
                hand_to_user(saved)
                saved.replace(file)
        except OSError as error:
            raise LabError(f"cannot write {file}: {error.strerror}") from None

    def stop(self) -> None:
        """Ends every process, and keeps the data."""
        os.close(self._stop_and_lock())

    def down(self, report: Callable[[str], None] = lambda _: None) -> bool:
        """Also deletes the data. Returns whether there was a lab."""
        if not self.folder.exists():
            return False
        lock = self._stop_and_lock()
        try:
            for news in merged_contexts.unmerge(self.folder):
                report(news)
            self.folder.remove()
        finally:
            os.close(lock)
        return True

    def has_supervisor(self) -> bool:
        """Also while it starts or stops, when it does not answer."""
        return self._supervisors_pid() is not None

    def _stop_and_lock(self) -> int:
        self.folder.load()
        if os.geteuid() not in (0, self.folder.spec_file.stat().st_uid):
            raise LabError(f"the lab in {self.folder.path} belongs to another user: use sudo")
        self.folder.make_directories()
        began = time.monotonic()
        while (lock := self.folder.lock()) is None:
            waited = time.monotonic() - began
            if waited > 2 * _STOP_SECONDS:
                raise LabError(f"another command is holding {self.folder.lock_file}")
            if pid := self._supervisors_pid():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGTERM if waited < _STOP_SECONDS else signal.SIGKILL)
            time.sleep(0.03)
        if self._process:
            self._process.wait()
        release_cgroups(self.folder)
        return lock

    def _supervisors_pid(self) -> int | None:
        """From the lock file. A number from an earlier run, or from another PID namespace, is a stranger's."""
        with contextlib.suppress(OSError, ValueError):
            pid = int(self.folder.lock_file.read_text())
            if sys.platform != "linux":
                command = subprocess.run(["ps", "-o", "command=", "-p", str(pid)], capture_output=True).stdout
                return pid if _SUPERVISOR.encode() in command.split() else None
            if _SUPERVISOR.encode() in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0"):
                return pid
        return None

    def _spawn_supervisor(self, lock: int, owner: int) -> socket.socket:
        ours, theirs = socket.socketpair()
        arguments = [str(self.folder.path), str(lock), str(theirs.fileno()), str(owner)]
        with theirs, self.folder.log_of("lab").open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-Pm", _SUPERVISOR, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env=_supervisors_environment(),
                pass_fds=[lock, theirs.fileno()],
                start_new_session=True,
                umask=0o022,
            )
        return ours

    def _follow_start(self, progress: socket.socket, report: Callable[[str], None]) -> None:
        with progress.makefile("rb") as lines:
            for message in map(json.loads, lines):
                if "error" in message:
                    raise LabError(message["error"])
                if "ready" in message:
                    return
                report(message["step"])
        raise LabError(f"the lab's supervisor ended unexpectedly; see {self.folder.log_of('lab')}")

    def _wait_for_other_start(self) -> None:
        while True:
            with contextlib.suppress(NotRunning):
                self.supervisor.status()
                return
            if (lock := self.folder.lock()) is not None:
                os.close(lock)
                raise LabError("another command was starting or stopping this lab; run `kubeling up` again")
            time.sleep(0.1)


def _supervisors_environment() -> dict[str, str]:
    return {**os.environ, **SERVERS_ENVIRONMENT, "PATH": tools.search_path()}


def release_cgroups(folder: LabFolder) -> None:
    if folder.cgroup_list.exists():
        ours = f"kubeling-{folder.load().id}"
        listed = map(Path, folder.cgroup_list.read_text().splitlines())
        cgroups.remove([cgroup for cgroup in listed if cgroup.name == ours])
        folder.cgroup_list.unlink()


def _new_spec(nodes: int | None, control_planes: int) -> LabSpec:
    count = DEFAULT_NODES if nodes is None else nodes
    if not 0 <= count <= addresses.MAX_NODES:
        raise LabError(f"--nodes must be between 0 and {addresses.MAX_NODES}")
    return LabSpec(
        namespaced=count > 0,
        nodes=[NodeSpec(number=number + 1) for number in range(count)],
        settings=Settings(control_planes=control_planes),
    )


def _stores_as_upstream(spec: LabSpec) -> bool:
    return bool(spec.settings.swaps.get("kube-apiserver"))


def _changed(stored: LabSpec, nodes: int | None, settings: Settings) -> LabSpec:
    if nodes is not None and nodes != len(stored.nodes):
        raise LabError(
            f"this lab has {len(stored.nodes)} nodes, not {nodes}; leave out --nodes, or run `kubeling down` first"
        )
    given = {name: getattr(settings, name) for name in settings.model_fields_set}
    changed = stored.model_copy(update={"settings": stored.settings.model_copy(update=given)})
    changed.check()
    if changed.settings.control_planes != stored.settings.control_planes:
        raise LabError(
            f"this lab was made with --control-planes {stored.settings.control_planes};"
            " to change that, save a snapshot and restore it in a new lab"
        )
    return changed
