"""A cluster for tests: a lab that lives as long as this process, or one that is there already."""

from __future__ import annotations

import builtins
import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from kubekit.apimachinery.objects import Object, random_suffix
from kubeling.lab.control.lab import Lab
from kubeling.lab.errors import LabError
from kubeling.lab.folder.mounts import parse_mounts
from kubeling.lab.folder.spec import ProxyMode, Settings
from kubeling.lab.programs.credentials import Credentials
from kubeling.lab.programs.swaps import swaps_by_program
from kubeling.testing import webhooks
from kubeling.testing.connection import Connection
from kubeling.testing.diagnosis import describe_components
from kubeling.testing.faults import User
from kubeling.testing.objects import Objects
from kubeling.testing.webhooks import WebhookAddress


def fault_injection(flags: dict[str, list[str]]) -> dict[str, list[str]]:
    return flags | {"kube-apiserver": [*flags.get("kube-apiserver", ()), "--enable-fault-injection=true"]}


class Cluster(Objects):
    """Its object methods work in the `default` namespace; `within` gives any other."""

    def __init__(self, kubeconfig: str | os.PathLike[str]) -> None:
        """Connects to a running cluster, which `close` leaves running."""
        self.kubeconfig = Path(kubeconfig)
        super().__init__(Connection(self.kubeconfig), "default")
        self._lab: Lab | None = None
        self._ends_lab = False
        self._files: Path | None = None

    @classmethod
    def start(
        cls,
        *,
        nodes: int = 0,
        hollow_nodes: int = 0,
        control_planes: int = 1,
        fast: bool = False,
        faults: bool = False,
        flags: Mapping[str, Sequence[str]] | None = None,
        controller_files: Sequence[str | os.PathLike[str]] = (),
        without: Sequence[str] = (),
        swap: Mapping[str, str | os.PathLike[str]] | None = None,
        mounts: Sequence[str] = (),
        max_memory: str = "",
        max_processes: int = 0,
        isolated: bool = True,
        proxy_mode: ProxyMode = "iptables",
    ) -> Self:
        """Starts a lab, which goes away on `close` or when this process ends, however that happens.

        The options are those of `kubeling up`; `flags`, `without` and `swap` are by component name, and
        each of `mounts` is "HOST:NODE" or "HOST:NODE:ro". Real nodes need root.
        With `faults`, a `user` can be shown errors, delays and stale watches. Raises LabError.
        """
        lab = Lab(Path(tempfile.gettempdir(), f"kubeling-{random_suffix(10)}"))
        given = {name: list(added) for name, added in (flags or {}).items()}
        settings = Settings(
            hollow_nodes=hollow_nodes,
            control_planes=control_planes,
            fast=fast,
            flags=fault_injection(given) if faults else given,
            controller_files=[Path(file).absolute() for file in controller_files],
            without=list(without),
            swaps=swaps_by_program(f"{program}={path}" for program, path in (swap or {}).items()),
            mounts=parse_mounts(mounts),
            max_memory=max_memory,
            max_processes=max_processes,
            isolated=isolated,
            proxy_mode=proxy_mode,
        )
        try:
            lab.up(nodes, settings, owner=os.getpid())
            cluster = cls(lab.folder.kubeconfig)
        except BaseException:
            lab.down()
            raise
        cluster._lab = lab
        cluster._ends_lab = True
        return cluster

    @classmethod
    def _shared(cls, directory: Path, owner: int, nodes: int, settings: Settings) -> Self:
        """Several processes may ask for the same lab. The first starts it, and it lasts as long as its owner."""
        lab = Lab(directory)
        lock_file = directory.with_suffix(".lock")
        with lock_file.open("a") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            try:
                if not lab.folder.socket.exists():
                    lab.up(nodes, settings, owner=owner)
            finally:
                lock_file.unlink(missing_ok=True)
        cluster = cls(lab.folder.kubeconfig)
        cluster._lab = lab
        return cluster

    def close(self) -> None:
        self._connection.close()
        if self._files and not self._lab:
            shutil.rmtree(self._files)
        if self._lab and self._ends_lab:
            self._lab.down()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextlib.contextmanager
    def temporary_namespace(self) -> Iterator[Objects]:
        """A new namespace in which pods can be created. Its deletion is begun, but not waited for."""
        name = f"test-{random_suffix(8)}"
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        try:
            if not self._lab or "kube-controller-manager" not in self._lab.folder.load().settings.without:
                self.within(name).wait("serviceaccounts", "default")
            yield self.within(name)
        finally:
            self.delete("namespaces", name)

    def diagnosis(self) -> builtins.list[tuple[str, str]]:
        """With the latest complaints of the lab's programs."""
        return super().diagnosis() + (
            builtins.list(describe_components(self._lab.folder.logs)) if self._lab else []
        )

    def user(self, name: str = "", groups: Sequence[str] = ("system:masters",)) -> User:
        """A new identity with a kubeconfig of its own. With `groups=()` it has only what RBAC gives it."""
        name = name or f"user-{random_suffix(8)}"
        path = self._own_folder() / f"{random_suffix(8)}.conf"
        credentials = Credentials(self._own_lab().folder.pki)
        credentials.write_kubeconfig(path, self._client.config.server, name, groups)
        return User(name, path, self)

    def webhook_address(self, port: int = 0) -> WebhookAddress:
        """For a webhook server of your own. In a cluster that is not a lab, the API server must be on this machine."""

        def expose(port: int) -> tuple[str, int]:
            return self._lab.supervisor.expose_port(port) if self._lab else ("127.0.0.1", port)

        return webhooks.new_address(self._own_folder(), expose, port)

    def webhook(
        self, handler: Callable[[Object], Object]
    ) -> contextlib.AbstractContextManager[WebhookAddress]:
        """Serves a function, on threads, from a review's `request` to its `response`. A `patch` may be a list."""
        return webhooks.serve(handler, self.webhook_address)

    @contextlib.contextmanager
    def controllers_off(self, *names: str) -> Iterator[None]:
        """Restarts the controller manager without these, such as "deployment", and again with them at the end."""
        lab = self._own_lab()
        program = "kube-controller-manager"
        chosen = ",".join(f"-{name}" for name in names)  # a list flag adds to the lab's own
        try:
            lab.supervisor.restart(program, flags=[f"--controllers={chosen}"])
            yield
        finally:
            lab.supervisor.restart(program, flags=[])

    @property
    def directory(self) -> Path:
        """The lab's folder, with its `logs` and `pki`."""
        return self._own_lab().folder.path

    def status(self) -> dict[str, Any]:
        """What `kubeling status -o json` prints."""
        return dict(self._own_lab().supervisor.status())

    def restart(self, component: str, flags: Sequence[str] | None = None) -> None:
        """Such as "kube-apiserver", "kubelet" for every node's, or "node1/kubelet".

        `flags` are added to the lab's own, until a later restart gives others.
        """
        self._own_lab().supervisor.restart(component, flags=flags)

    def command_on(self, node: str, *argv: str) -> list[str]:
        """The command line, for `subprocess`, that runs a program inside a node."""
        for described in self.status()["nodes"]:
            if described["name"] == node and described["pid"]:
                return ["nsenter", "--target", str(described["pid"]), "--all", *argv]
        raise LabError(f"the lab has no running node named {node}")

    def add_node(
        self,
        *,
        cpu: str = "",
        memory: str = "",
        zone: str = "",
        hollow: bool = False,
        mounts: Sequence[str] = (),
    ) -> str:
        """Returns its name once it is ready. In a cluster without real nodes, it is hollow."""
        return self._own_lab().add_node(cpu=cpu, memory=memory, zone=zone, hollow=hollow, mounts=mounts)

    def remove_node(self, name: str) -> None:
        self._own_lab().supervisor.remove_node(name)

    def load_images(self, archive: str | os.PathLike[str], name: str = "") -> builtins.list[str]:
        """As `kubeling image load`. Returns the images' names."""
        with open(archive, "rb") as file:
            return self._own_lab().load_images(file, name)

    def stop_node(self, name: str) -> None:
        """As a power cut."""
        self._own_lab().supervisor.stop_node(name)

    def start_node(self, name: str) -> None:
        self._own_lab().supervisor.start_node(name)

    def partition_node(self, name: str) -> None:
        self._own_lab().supervisor.partition_node(name)

    def heal_node(self, name: str) -> None:
        self._own_lab().supervisor.heal_node(name)

    def _own_folder(self) -> Path:
        """In a lab's folder, so that it goes with the lab."""
        self._files = self._files or Path(tempfile.mkdtemp(dir=self._lab.folder.run if self._lab else None))
        return self._files

    def _own_lab(self) -> Lab:
        if self._lab is None:
            raise LabError("this needs a cluster that the harness has started")
        return self._lab
