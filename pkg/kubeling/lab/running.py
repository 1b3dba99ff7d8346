"""A running lab: brings its hosts and programs up in order, and takes them down again."""

from __future__ import annotations

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from typing import TYPE_CHECKING

from kubekit.apimachinery.clock import REAL_CLOCK
from kubekit.apimachinery.tasks import background, run_all
from kubekit.component_base.start_up import quick_imports
from kubeling.lab import addresses, cgroups, tools
from kubeling.lab.cloud import LabCloud
from kubeling.lab.cluster_dns import dns_objects
from kubeling.lab.components import STANDARD_PORTS, Components
from kubeling.lab.credentials import Credentials
from kubeling.lab.errors import LabError
from kubeling.lab.folder import LabFolder, hand_to_user
from kubeling.lab.hollow import create_hollow_node, hollow_name
from kubeling.lab.hosts import Child, Host, NamespaceHost, exit_code_of
from kubeling.lab.images import build_lab_images
from kubeling.lab.network import Network, ProxySettings
from kubeling.lab.nodes import LabNode
from kubeling.lab.processes import Process, log_tail
from kubeling.lab.relay import Address, listen_on, relay
from kubeling.lab.spec import PROGRAMS, NodeSpec

if TYPE_CHECKING:
    from kubekit.client.config import ClientConfig
    from kubeling.lab.cluster_view import ClusterView

_START_SECONDS = 120
_MACHINE = Host()


class RunningLab:
    view: ClusterView

    def __init__(self, folder: LabFolder, tasks: asyncio.TaskGroup) -> None:
        self.folder, self.spec = folder, folder.load()
        self.nodes: dict[str, LabNode] = {}
        self.components = Components(self.spec, folder)
        self._tasks = tasks
        self._credentials = Credentials(folder.pki)
        self._control_plane: list[Process] = []
        self._control_host: Host = _MACHINE
        self._network: Network | None = None
        self._cloud: LabCloud | None = None
        self._uplink: Child | None = None
        self._proxy_environment: dict[str, str] = {}

    @property
    def processes(self) -> list[Process]:
        return self._control_plane + [process for node in self.nodes.values() for process in node.processes]

    @property
    def server(self) -> str:
        """The API server's URL on the machine."""
        return f"https://127.0.0.1:{self.spec.ports['kube-apiserver']}"

    async def start(self, report: Callable[[str], None]) -> None:
        listener = self._take_ports()
        self._credentials.write_control_plane(self.components.api_url, [self.components.api_address])
        admin = self._credentials.write_admin_kubeconfig(self.folder.kubeconfig, self.server)
        hand_to_user(self.folder.kubeconfig)
        if self.spec.namespaced:
            await self._start_network(listener)
            report("network")
        else:
            listener.close()
        async with self._starting(lambda: self.processes):
            since = REAL_CLOCK.now()
            if self.spec.settings.swaps and self._runs():
                # Upstream's programs give up, or back off for long, if they meet a server that is not ready.
                self.start_control_plane(only=("etcd", "kube-apiserver"))
                self.view = _new_view(admin)
                await self.view.wait_for_api()
                await self.view.grant_access(self._credentials.bootstrap_token)
                await self.view.client.close()
            self.start_control_plane()
            await self._create_nodes()
            self.view = _new_view(admin)
            await run_all(
                self._wait_for_control_plane(report),
                *(node.load_lab_images() for node in self.nodes.values()),
            )
            for node in self.nodes.values():
                await self._wait_for_node(node, since)
                report(node.spec.name)
            if self.spec.settings.hollow_nodes and self._runs():
                await self._make_hollow_nodes()
                report("hollow nodes")

    def start_control_plane(self, only: Sequence[str] = PROGRAMS) -> None:
        """Starts those of its programs that have not been started."""
        for command in self.components.control_plane():
            name = command.program
            if name in only and all(process.name != name for process in self._control_plane):
                left_out = name in self.spec.settings.without
                process = Process(name, self._control_host, command, self.folder.log_of(name), left_out)
                self._control_plane.append(process)
                process.start()
                self._tasks.create_task(process.supervise())

    def make_node(self, spec: NodeSpec) -> LabNode:
        assert self._network
        self.nodes[spec.name] = LabNode(
            spec, self.components, self._network, cgroups.lab_cgroups(self.spec.id)
        )
        return self.nodes[spec.name]

    async def wait_for_hollow_nodes(self, names: Sequence[str], since: float) -> None:
        for name in names if self._runs("kube-controller-manager", "hollow-nodes") else ():
            await self.view.wait_for_node(name, since)

    def expose_port(self, port: int) -> Address:
        if not self._network:
            return "127.0.0.1", port
        listener = listen_on(self._network.gateway, (addresses.GATEWAY, 0))
        self._tasks.create_task(relay(listener, _MACHINE, [("127.0.0.1", port)].copy))
        return addresses.GATEWAY, listener.getsockname()[1]

    async def start_node(self, node: LabNode) -> None:
        if node.host:
            return
        since = REAL_CLOCK.now()
        try:
            await self._power_on(node)
            async with self._starting(lambda: node.processes):
                await node.load_lab_images()
                await self._wait_for_node(node, since)
        except Exception:
            await node.power_off()
            raise

    async def stop(self) -> None:
        for process in self.processes:
            process.abandon()
        hosts = [node.host for node in self.nodes.values() if node.host]
        for host in hosts:
            host.cut_power()
        await run_all(*(process.stop() for process in self.processes if process.name != "etcd"))
        await run_all(*(process.stop() for process in self.processes))
        if self._cloud:
            await self._cloud.balancers.link.close()
        if self._uplink:
            self._uplink.kill()
            await exit_code_of(self._uplink)
        hosts += [self._control_host] if isinstance(self._control_host, NamespaceHost) else []
        hosts += [self._network.gateway] if self._network else []
        for host in hosts:
            host.cut_power()
        await run_all(*(host.wait_until_gone() for host in hosts))

    def _take_ports(self) -> socket.socket:
        """Chooses the ports on the machine's loopback, and returns the API's, listening."""
        wanted, ports = self.spec.settings.port, self.spec.ports
        try:
            api = (
                listen_on(_MACHINE, ("127.0.0.1", wanted))
                if wanted
                else _listen_near(ports.get("kube-apiserver", 0))
            )
        except OSError as error:
            raise LabError(
                f"cannot listen on 127.0.0.1:{wanted}: {error.strerror}; free it, or choose another --port"
            ) from None
        others = [] if self.spec.namespaced else [name for name in STANDARD_PORTS if name != "kube-apiserver"]
        listeners = {"kube-apiserver": api} | {name: _listen_near(ports.get(name, 0)) for name in others}
        self.spec.ports = {name: listener.getsockname()[1] for name, listener in listeners.items()}
        for name in others:
            listeners[name].close()
        self.folder.save(self.spec)
        return api

    async def _start_network(self, api_listener: socket.socket) -> None:
        network = self._network = Network()
        await network.start()
        self._cloud = LabCloud(network.gateway, lambda: self.spec.nodes, self._is_running)
        self._tasks.create_task(self._cloud.serve(self._cloud.open(self.folder)))
        control = self._control_host = NamespaceHost("control", {})
        await network.attach(control, addresses.CONTROL_PLANE)
        api = addresses.CONTROL_PLANE, STANDARD_PORTS["kube-apiserver"]
        self._tasks.create_task(relay(api_listener, network.gateway, lambda: [api]))
        if self.spec.settings.isolated:
            return
        with self.folder.log_of("uplink").open("ab") as log:
            self._uplink = await network.open_uplink(log)
        proxies = ProxySettings()
        self._proxy_environment = proxies.environment
        for on_machine, on_gateway in proxies.relays.items():
            self._tasks.create_task(
                relay(listen_on(network.gateway, on_gateway), _MACHINE, [on_machine].copy)
            )

    async def _make_hollow_nodes(self) -> None:
        numbers = range(self.spec.hollow_nodes_made + 1, self.spec.settings.hollow_nodes + 1)
        for number in numbers:
            await create_hollow_node(self.view.client, NodeSpec(number=number))
        self.spec.hollow_nodes_made = self.spec.settings.hollow_nodes
        self.folder.save(self.spec)
        await self.wait_for_hollow_nodes(list(map(hollow_name, numbers)), 0)

    async def _create_nodes(self) -> None:
        if not self._network:
            return
        busybox, lab_cgroups = tools.static_busybox(), cgroups.lab_cgroups(self.spec.id)
        assert busybox
        self.folder.cgroup_list.write_text("".join(f"{cgroup}\n" for cgroup in lab_cgroups))
        build_lab_images(busybox, self.folder.images)
        for spec in self.spec.nodes:
            await self._power_on(self.make_node(spec))

    async def _power_on(self, node: LabNode) -> None:
        await node.power_on(self._tasks, self._proxy_environment)

    def _is_running(self, node_name: str) -> bool:
        return node_name in self.nodes and self.nodes[node_name].host is not None

    def _runs(self, *programs: str) -> bool:
        return not {"etcd", "kube-apiserver", *programs} & set(self.spec.settings.without)

    async def _wait_for_control_plane(self, report: Callable[[str], None]) -> None:
        if self._runs():
            await self.view.wait_for_api()
            await self.view.grant_access(self._credentials.bootstrap_token)
            if self._network:
                await self.view.apply(dns_objects(addresses.CLUSTER_DNS, [addresses.CONTROL_PLANE]))
        self._tasks.create_task(self.view.run(self._address_of))
        if self._runs():
            for process in self._control_plane:
                if not process.left_out:
                    await process.wait_until_listening()
                    report(process.name)
        if self._runs("kube-controller-manager"):
            await self.view.wait_for_controllers()

    async def _wait_for_node(self, node: LabNode, since: float) -> None:
        if self._runs("kube-controller-manager", "containerd", "kubelet"):
            await self.view.wait_for_node(node.spec.name, since)
            if self._cloud and self._runs("cloud-controller-manager"):
                await self.view.wait_for_cloud(node.spec.name, self._cloud.is_routed)
            for process in node.processes:
                await process.wait_until_listening()
            await node.wait_for_serving_certificate()

    def _address_of(self, node_name: str) -> str | None:
        return self.nodes[node_name].spec.address if node_name in self.nodes else None

    @contextlib.asynccontextmanager
    async def _starting(self, processes: Callable[[], Sequence[Process]]) -> AsyncIterator[None]:
        """Fails the block as soon as one of the programs exits, or when it takes too long."""

        async def watch_for_exits() -> None:
            while True:
                for process in processes():
                    process.require_no_exit()
                await REAL_CLOCK.sleep(0.05)

        try:
            async with asyncio.timeout(_START_SECONDS), background(watch_for_exits()):
                yield
        except TimeoutError:
            tails = "\n".join(f"{process.name}: {log_tail(process.log, 1)}" for process in processes())
            message = f"not usable after {_START_SECONDS} s. The last line of each log in {self.folder.logs}:\n{tails}"
            raise LabError(message) from None


def _new_view(admin: ClientConfig) -> ClusterView:
    with quick_imports():  # heavy: load it while the programs start
        from kubeling.lab.cluster_view import ClusterView

    return ClusterView(admin)


def _listen_near(port: int) -> socket.socket:
    """On that port if it is free, and otherwise on any."""
    with contextlib.suppress(OSError):
        return listen_on(_MACHINE, ("127.0.0.1", port))
    return listen_on(_MACHINE, ("127.0.0.1", 0))
