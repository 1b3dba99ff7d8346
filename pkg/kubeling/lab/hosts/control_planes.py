"""One control plane of a lab: a host with etcd, an API server and the programs that run beside them."""

import asyncio
from collections.abc import Sequence

from kubeling.lab.control.client import HostStatus
from kubeling.lab.errors import LabError
from kubeling.lab.hosts.fork_server import ForkServer
from kubeling.lab.hosts.namespaces import Host, NamespaceHost
from kubeling.lab.network.bridge import Network
from kubeling.lab.programs.components import Components
from kubeling.lab.programs.members import members_of
from kubeling.lab.programs.processes import Process
from kubeling.lab.programs.table import PROGRAMS


class LabControlPlane:
    """In a lab without real nodes, its host is the machine."""

    def __init__(self, components: Components) -> None:
        self.components = components
        self.member = components.member
        self.host: Host | None = None
        self.processes: list[Process] = []
        self._network: Network | None = None
        self._partitioned = False

    def describe(self) -> HostStatus:
        return {
            "name": self.member.name,
            "address": self.member.address,
            "state": "stopped" if not self.host else "partitioned" if self._partitioned else "running",
            "pid": self.host.pid if isinstance(self.host, NamespaceHost) else None,
        }

    def running_host(self) -> Host:
        if self.host is None:
            name = self.member.name
            raise LabError(f"{name} is stopped; start it with `kubeling node start {name}`")
        return self.host

    async def power_on(self, network: Network | None, machine: Host) -> None:
        self._network = network
        self.processes = []
        if network:
            host = self.host = NamespaceHost(self.member.name, {}, network.cgroups)
            await network.attach(host, self.member.address)
            if not self.member.alone:
                await host.run_on_network("iptables-restore", "-w", stdin=self._etcd_firewall())
        else:
            self.host = machine

    def _etcd_firewall(self) -> str:
        """Among several, etcd listens on the lab's network, where pods are too."""
        peers = ["127.0.0.1", *(each.address for each in members_of(self.member.spec))]
        rules = [
            f"-A INPUT -p tcp --dport {self.member.port(port)} {verdict}"
            for port in ("etcd", "etcd-peer")
            for verdict in (*(f"-s {peer} -j ACCEPT" for peer in peers), "-j REJECT --reject-with tcp-reset")
        ]
        return "\n".join(["*filter", *rules, "COMMIT\n"])

    def start(
        self, tasks: asyncio.TaskGroup, only: Sequence[str] = PROGRAMS, forks: ForkServer | None = None
    ) -> None:
        """Starts those of its programs that have not been started."""
        spec = self.components.spec
        folder = self.components.folder
        for command in self.components.control_plane() if self.host else ():
            name = self.member.name_of(command.program)
            if command.program in only and all(process.name != name for process in self.processes):
                left_out = command.program in spec.settings.without
                process = Process(name, self.running_host(), command, folder.log_of(name), left_out)
                self.processes.append(process)
                process.start(forks)
                tasks.create_task(process.supervise())

    async def set_partitioned(self, partitioned: bool) -> None:
        host = self.running_host()
        if not (self._network and isinstance(host, NamespaceHost)):
            raise LabError("a lab made with --nodes 0 has no network to cut; use `kubeling node stop`")
        await self._network.set_partitioned(host, partitioned)
        self._partitioned = partitioned

    async def power_off(self) -> None:
        """As a power cut."""
        host = self.host
        self.host = None
        self._partitioned = False
        for process in self.processes:
            process.abandon()
        if self._network and isinstance(host, NamespaceHost):
            await self._network.detach(host)
            host.cut_power()
        for process in self.processes:
            await process.stop(patience=0)
        if isinstance(host, NamespaceHost):
            await host.wait_until_gone()
