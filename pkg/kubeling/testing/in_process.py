"""A whole cluster in one process: the real API server, controllers, scheduler and hollow nodes, with no socket.

Each program is built as `cmd/` builds it, and has the rights that it has in a lab. Only its world differs:
storage is in memory, and requests are function calls. On `kubekit.apimachinery.virtual_time`, minutes of
cluster time take a moment, and the same seed gives the same run, write for write.

    async def main():
        async with InProcessCluster().running() as cluster:
            await cluster.add_node("one")
            await cluster.client.create(DEPLOYMENTS, web)
            await asyncio.sleep(600)

    virtual_time.run(main(), seed=1)
"""

import contextlib
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx

from kubekit.api.core_v1 import Node
from kubekit.api.resource import Resource
from kubekit.api.resources import NODES
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.tasks import Job, background
from kubekit.apiserver.storage.memory import Memory
from kubekit.client.config import ClientConfig
from kubekit.client.rest import Client
from kubekit.component_base.flags import parse_flags
from kubekit.component_base.in_process import InProcessTransport
from kubekit.component_base.options import Options
from kubekit.component_helpers.hollow import SIMULATED
from kubekit.pki.certificates import key_to_pem, new_key
from kubeling.controller.manager import build_controller_manager
from kubeling.controller.options import ControllerOptions
from kubeling.controlplane.options import ControlPlaneOptions
from kubeling.controlplane.server import build_api_server
from kubeling.kubelet.hollow.fleet import Fleet
from kubeling.kubelet.hollow.kubelet import shared_config
from kubeling.lab.programs.identities import program_roles
from kubeling.lab.programs.table import TABLE
from kubeling.scheduler.options import SchedulingOptions
from kubeling.scheduler.server import build_scheduler

T = TypeVar("T", bound=Options)

PROGRAMS = ("kube-controller-manager", "kube-scheduler", "hollow-nodes")
# Nothing is ever sent to it.
_ADDRESS = "192.0.2.1"
# The lines of --token-auth-file: token, user, uid, groups. They open nothing but this process's own server.
_TOKENS = """\
admin,admin,,system:masters
kube-controller-manager,system:kube-controller-manager,
kube-scheduler,system:kube-scheduler,
hollow-nodes,kubeling:hollow-nodes,
"""


class Blueprint:
    """The programs' options: those that a lab would give them, and the caller's flags."""

    def __init__(self, folder: Path, flags: Mapping[str, Sequence[str]]) -> None:
        self._folder = folder
        self._flags = flags
        self.kubelet = shared_config(folder / "nodes", _ADDRESS, port=10250, lease_seconds=40)
        (folder / "tokens.csv").write_text(_TOKENS)
        (folder / "accounts.key").write_bytes(key_to_pem(new_key()))

    def api_server(self, address: str = _ADDRESS) -> ControlPlaneOptions:
        return self._options(
            ControlPlaneOptions,
            "kube-apiserver",
            f"--advertise-address={address}",
            "--allow-privileged",
            f"--token-auth-file={self._folder}/tokens.csv",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-signing-key-file={self._folder}/accounts.key",
        )

    def controller_manager(self) -> ControllerOptions:
        name = "kube-controller-manager"
        own = ["--use-service-account-credentials", "--allocate-node-cidrs"]
        # A list flag adds up, so ours must give way to the caller's.
        if not any(flag.startswith("--cluster-cidr") for flag in self._flags.get(name, ())):
            own.append("--cluster-cidr=10.128.0.0/9")
        return self._options(ControllerOptions, name, *own)

    def scheduler(self) -> SchedulingOptions:
        return self._options(SchedulingOptions, "kube-scheduler")

    @staticmethod
    def roles(programs: Sequence[str]) -> Iterator[tuple[Resource[Any], Object]]:
        return program_roles([row for row in TABLE if row.name in programs])

    def _options(self, kind: type[T], program: str, *own_flags: str) -> T:
        return parse_flags(kind, program, "", [*own_flags, *self._flags.get(program, ())])


def connect(program: str, transport: httpx.AsyncBaseTransport) -> Client:
    """A client with that program's identity, or `admin`'s."""
    return Client(ClientConfig(f"https://{_ADDRESS}", verify=False, token=program), program, transport)


class InProcessCluster:
    def __init__(
        self, programs: Sequence[str] = PROGRAMS, flags: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        """The API server always runs. `flags` are by program name, as they would be typed."""
        self.backend = Memory()
        self.transport = InProcessTransport()
        self._programs = programs
        self._flags = flags or {}

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        """Raises ConfigError for a bad flag. `client` is an administrator's."""
        with tempfile.TemporaryDirectory(prefix="kubeling-") as folder:
            blueprint = Blueprint(Path(folder), self._flags)
            self.server = await build_api_server(blueprint.api_server(), self.backend)
            async with self.server.running(), self.transport.serving(self.server):
                self.client = self.connect("admin")
                for resource, binding in blueprint.roles(self._programs):
                    await self.client.create(resource, binding)
                async with background(*self._jobs(blueprint)):
                    yield self

    def connect(self, program: str, transport: httpx.AsyncBaseTransport | None = None) -> Client:
        """A client with that program's identity, or `admin`'s. Give it a transport that wraps ours to disturb it."""
        return connect(program, transport or self.transport)

    async def add_node(self, name: str, labels: Mapping[str, str] | None = None) -> None:
        node: Node = {"metadata": {"name": name, "labels": {SIMULATED: "true", **(labels or {})}}}
        await self.client.create(NODES, node)

    def _jobs(self, blueprint: Blueprint) -> Iterator[Job]:
        if (name := "kube-controller-manager") in self._programs:
            yield build_controller_manager(blueprint.controller_manager(), self.connect(name)).run()
        if (name := "kube-scheduler") in self._programs:
            yield build_scheduler(blueprint.scheduler(), self.connect(name)).run()
        if (name := "hollow-nodes") in self._programs:
            yield Fleet(self.connect(name), blueprint.kubelet).run()
