"""A cluster for tests: a lab that lives as long as this process, or one that is there already."""

from __future__ import annotations

import builtins
import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from kubekit.apimachinery import names as name_rules
from kubekit.apimachinery.objects import Object, random_suffix
from kubekit.component_helpers.service_redirects import REDIRECTS_NAMESPACE, redirect_name
from kubeling.lab.control.lab import Lab
from kubeling.lab.errors import LabError
from kubeling.lab.folder.mounts import parse_mounts
from kubeling.lab.folder.spec import ProxyMode, Settings
from kubeling.lab.programs.credentials import Credentials
from kubeling.lab.programs.swaps import swaps_by_program
from kubeling.testing import webhooks
from kubeling.testing.connection import Connection
from kubeling.testing.debug_api import DebugApi
from kubeling.testing.diagnosis import describe_components
from kubeling.testing.exploration.explorer import DEFAULT_PATIENCE, DEFAULT_WORKERS, Explorer
from kubeling.testing.exploration.findings import Finding
from kubeling.testing.faults import User
from kubeling.testing.leftovers import release_namespace
from kubeling.testing.objects import Objects
from kubeling.testing.reset import Baseline, reset
from kubeling.testing.webhooks import WebhookAddress

_FAULT_INJECTION = "--enable-fault-injection=true"
_NOT_OURS = "this needs a cluster that the harness has started"


def fault_injection(flags: dict[str, list[str]]) -> dict[str, list[str]]:
    return flags | {"kube-apiserver": [*flags.get("kube-apiserver", ()), _FAULT_INJECTION]}


class Cluster(Objects):
    """Its object methods work in the `default` namespace; `within` gives any other."""

    def __init__(self, kubeconfig: str | os.PathLike[str]) -> None:
        """Connects to a running cluster, which `close` leaves running."""
        self.kubeconfig = Path(kubeconfig)
        super().__init__(Connection(self.kubeconfig), "default")
        self._lab: Lab | None = None
        self._ends_lab = False
        self._files: Path | None = None
        self._debug = DebugApi(self._connection, _NOT_OURS)

    @classmethod
    def start(
        cls,
        *,
        nodes: int = 0,
        hollow_nodes: int = 0,
        control_planes: int = 1,
        fast: bool = False,
        faults: bool = True,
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
        Without `faults`, the API server has none of the paths that users' faults, `explore` and `reset` need.
        Raises LabError.
        """
        lab = Lab(Path(tempfile.gettempdir(), f"kubeling-{random_suffix(10)}"))
        given = {name: list(added) for name, added in (flags or {}).items()}
        swaps = swaps_by_program(f"{program}={path}" for program, path in (swap or {}).items())
        settings = Settings(
            hollow_nodes=hollow_nodes,
            control_planes=control_planes,
            fast=fast,
            flags=fault_injection(given) if faults and not swaps.get("kube-apiserver") else given,
            controller_files=[Path(file).absolute() for file in controller_files],
            without=list(without),
            swaps=swaps,
            mounts=parse_mounts(mounts),
            max_memory=max_memory,
            max_processes=max_processes,
            isolated=isolated,
            proxy_mode=proxy_mode,
        )
        try:
            lab.up(nodes, settings, owner=os.getpid())
            cluster = cls._of_lab(lab)
        except BaseException:
            lab.down()
            raise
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
                return cls._of_lab(lab)
            finally:
                lock_file.unlink(missing_ok=True)

    @classmethod
    def _of_lab(cls, lab: Lab) -> Self:
        cluster = cls(lab.folder.kubeconfig)
        cluster._lab = lab
        cluster._debug.refusal = _why_no_faults(lab.folder.load().settings)
        if not cluster._debug.refusal and not cluster._baseline_file.exists():
            Baseline.take(cluster._debug, cluster._baseline_file)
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
        """A new namespace in which pods can be created. Its deletion is begun, but not waited for.

        Finalizers that nothing removes within three seconds are removed, with a `LeftBehind` warning.
        """
        name = f"test-{random_suffix(8)}"
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        try:
            if not self._lab or "kube-controller-manager" not in self._lab.folder.load().settings.without:
                self.within(name).wait("serviceaccounts", "default")
            yield self.within(name)
        finally:
            self.delete("namespaces", name)
            release_namespace(self.within(name), self._debug)

    def reset(self) -> None:
        """Removes all that was made since the cluster started, and takes back labels, taints and cordons.

        Finalizers and webhooks are not asked. Stop the operator first.
        """
        if self._debug.refusal:
            raise LabError(self._debug.refusal)
        baseline = Baseline.load(self._baseline_file)
        for node in self.status()["nodes"]:
            if not baseline.has_node(node["name"]):
                self.remove_node(node["name"])
        reset(self, self._debug, baseline)

    def explore(
        self,
        command: Sequence[str | os.PathLike[str]],
        scenario: Callable[[Objects], object],
        *,
        replay: str = "",
        patience: float = DEFAULT_PATIENCE,
        workers: int = DEFAULT_WORKERS,
    ) -> builtins.list[Finding]:
        """Runs an operator through a scenario again and again, each time with one fault. Returns what went wrong.

        `replay` is a finding's id, to make only that run. An operator is given up on when it has done nothing for
        `patience` seconds. Up to `workers` runs are made at once.
        Raises ExplorationError if the scenario fails with no fault at all.
        """
        if self._debug.refusal:
            raise LabError(self._debug.refusal)
        explorer = Explorer(self, self._debug, self._write_kubeconfig, command, scenario, patience, workers)
        return explorer.explore(replay)

    def diagnosis(self) -> builtins.list[tuple[str, str]]:
        """With the latest complaints of the lab's programs."""
        return super().diagnosis() + (
            builtins.list(describe_components(self._lab.folder.logs)) if self._lab else []
        )

    def user(self, name: str = "", groups: Sequence[str] = ("system:masters",)) -> User:
        """A new identity with a kubeconfig of its own. With `groups=()` it has only what RBAC gives it."""
        name = name or f"user-{random_suffix(8)}"
        return User(name, self._write_kubeconfig(name, groups), self._debug)

    def webhook_address(self, port: int = 0, *, service: str = "") -> WebhookAddress:
        """For a webhook server of your own. In a cluster that is not a lab, the API server must be on this machine.

        With a `service`, as "NAMESPACE/NAME", the webhooks and conversions that name it are sent here, whatever
        their `caBundle`. The Service need not exist.
        """

        def expose(port: int) -> tuple[str, int]:
            return self._lab.supervisor.expose_port(port) if self._lab else ("127.0.0.1", port)

        if not service:
            return webhooks.new_address(self._own_folder(), expose, port)
        namespace, _, name = service.partition("/")
        if name_rules.dns_label(namespace) or name_rules.dns_label(name):
            raise ValueError(f'service must be "NAMESPACE/NAME", not {service!r}')
        if _FAULT_INJECTION not in self._own_lab().folder.load().settings.flags.get("kube-apiserver", ()):
            raise LabError(self._debug.refusal)
        address = webhooks.new_address(self._own_folder(), expose, port, [f"{name}.{namespace}.svc"])
        metadata = {"namespace": REDIRECTS_NAMESPACE, "name": redirect_name(namespace, name)}
        data = {"url": address.url, "caBundle": address.ca_bundle}
        self.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
        return address

    def webhook(
        self, handler: Callable[[Object], Object], *, service: str = ""
    ) -> contextlib.AbstractContextManager[WebhookAddress]:
        """Serves a function, on threads, from a review's `request` to its `response`. A `patch` may be a list."""
        return webhooks.serve(handler, partial(self.webhook_address, service=service))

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

    def advance(self, seconds: float) -> None:
        """Moves the cluster's clock forward, and returns once all that fell due on the way has been done.

        Your own clock does not move, nor does the operator's. Raises LabError where there are real nodes.
        """
        self._own_lab().supervisor.advance(seconds)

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

    def _write_kubeconfig(self, user: str, groups: Sequence[str], namespace: str = "") -> Path:
        credentials = Credentials(self._own_lab().folder.pki)
        path = self._own_folder() / f"{random_suffix(8)}.conf"
        credentials.write_kubeconfig(path, self._client.config.server, user, groups, namespace)
        return path

    @property
    def _baseline_file(self) -> Path:
        return self._own_lab().folder.run / "baseline.json"

    def _own_folder(self) -> Path:
        """In a lab's folder, so that it goes with the lab."""
        self._files = self._files or Path(tempfile.mkdtemp(dir=self._lab.folder.run if self._lab else None))
        return self._files

    def _own_lab(self) -> Lab:
        if self._lab is None:
            raise LabError(_NOT_OURS)
        return self._lab


def _why_no_faults(settings: Settings) -> str:
    """Empty if the lab's API server serves /debug."""
    if settings.swaps.get("kube-apiserver") or {"etcd", "kube-apiserver"} & set(settings.without):
        return "this needs Kubeling's own API server, and this cluster runs another"
    if _FAULT_INJECTION not in settings.flags.get("kube-apiserver", ()):
        return "this API server injects no faults; use Cluster.start(faults=True)"
    if settings.control_planes > 1:
        return "this needs a cluster with one control plane: an API server knows only of its own requests"
    return ""
