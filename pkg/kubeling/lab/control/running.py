"""A running lab: brings its hosts and programs up in order, and takes them down again."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Callable, Sequence
from functools import partial

from kubekit.api.resources import CONFIG_MAPS
from kubekit.apimachinery import clock
from kubekit.apimachinery.tasks import gather_all, run_all
from kubekit.client.config import ClientConfig
from kubeling.lab.control import snapshots
from kubeling.lab.control.cluster_clock import ClusterClock
from kubeling.lab.control.cluster_view import ClusterView
from kubeling.lab.control.process_pods import ProcessPods
from kubeling.lab.control.scheduler_service import scheduler_objects
from kubeling.lab.disk.etc import write_common_etc
from kubeling.lab.disk.inherited import paths_in_use
from kubeling.lab.folder.layout import LabFolder
from kubeling.lab.folder.logs import keep_rotating
from kubeling.lab.folder.spec import FORMAT, NodeSpec
from kubeling.lab.folder.user import hand_to_user
from kubeling.lab.hosts import registry
from kubeling.lab.hosts.control_planes import LabControlPlane
from kubeling.lab.hosts.fork_server import ForkServer
from kubeling.lab.hosts.hollow import create_hollow_node, hollow_name
from kubeling.lab.hosts.images import build_lab_images
from kubeling.lab.hosts.limits import LabLimits, confine
from kubeling.lab.hosts.namespaces import Child, Host, NamespaceHost, exit_code_of
from kubeling.lab.hosts.nodes import LabNode
from kubeling.lab.network import addresses
from kubeling.lab.network.api_port import ApiPort
from kubeling.lab.network.bridge import Network, ProxySettings
from kubeling.lab.network.cloud import LabCloud
from kubeling.lab.network.cluster_dns import dns_objects
from kubeling.lab.network.failover import ApiBalancer, list_live_name_servers
from kubeling.lab.network.ports import listen_for, take_ports, take_registry_port
from kubeling.lab.network.relay import Address, listen_on, relay
from kubeling.lab.programs import tools
from kubeling.lab.programs.components import Components
from kubeling.lab.programs.credentials import Credentials
from kubeling.lab.programs.members import STANDARD_PORTS, members_of
from kubeling.lab.programs.processes import Process, starting
from kubeling.lab.programs.table import PROGRAMS

_HOLLOW_WAVE = 200


class RunningLab:
    view: ClusterView

    def __init__(self, folder: LabFolder, tasks: asyncio.TaskGroup, *, is_for_tests: bool) -> None:
        self._is_for_tests = is_for_tests
        self.folder = folder
        self.spec = folder.load()
        self.nodes: dict[str, LabNode] = {}
        self.components = Components(self.spec, folder)
        self.limits = LabLimits.of(self.spec.settings)
        self.clock = ClusterClock(self.spec.skipped_seconds)
        self._cgroups = confine(folder, self.spec, self.limits)
        self._machine = Host(self._cgroups, self.limits.memory_bytes)
        self._tasks = tasks
        self._credentials = Credentials(folder.pki)
        self.control_planes = [
            LabControlPlane(Components(self.spec, folder, member.number)) for member in members_of(self.spec)
        ]
        self._hollow_nodes: list[Process] = []
        self._registry: list[Process] = []
        self._network: Network | None = None
        self._cloud: LabCloud | None = None
        self._uplink: Child | None = None
        self._proxy_environment: dict[str, str] = {}

    @property
    def processes(self) -> list[Process]:
        return self._control_plane + [process for node in self.nodes.values() for process in node.processes]

    @property
    def _control_plane(self) -> list[Process]:
        of_planes = [process for plane in self.control_planes for process in plane.processes]
        return of_planes + self._hollow_nodes + self._registry

    @property
    def server(self) -> str:
        """The API server's URL on the machine."""
        return f"https://127.0.0.1:{self.spec.ports['kube-apiserver']}"

    async def start(self, report: Callable[[str], None], forks: ForkServer | None) -> None:
        listener = take_ports(self.spec)
        self.folder.save(self.spec)
        hosts = {self.components.api_address, *(member.address for member in members_of(self.spec))}
        self._credentials.write_control_plane(self.components.api_url, sorted(hosts))
        admin = self._credentials.write_admin_kubeconfig(self.folder.kubeconfig, self.server)
        hand_to_user(self.folder.kubeconfig)
        if self.spec.namespaced:
            await self._start_network()
            report("network")
        if self.spec.can_skip_time:
            self._tasks.create_task(self.clock.serve(self.folder.clock_socket))
        for plane in self.control_planes:
            await plane.power_on(self._network, self._machine)
        self._open_api(listener, admin)
        self._tasks.create_task(keep_rotating(self.folder))
        async with starting(lambda: self.processes, self.folder.logs):
            if self.spec.restore_from or self.spec.restoring:
                await snapshots.restore(self.control_planes, self._tasks)
                report("snapshot")
            since = clock.now()
            if self.spec.settings.swaps and self._runs():
                # Upstream's programs give up, or back off for long, if they meet a server that is not ready.
                self.start_control_plane(only=("etcd", "kube-apiserver"), forks=forks)
                self.view = ClusterView(admin)
                await self.view.wait_for_api()
                await self.view.grant_access(self._credentials.bootstrap_token)
                await self.view.client.close()
            self.start_control_plane(forks=forks)
            await self._upgrade_folder(admin)
            await self._create_nodes()
            self.view = ClusterView(admin)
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
        async with starting(lambda: self.processes, self.folder.logs):
            await self._show_processes()
        if self.spec.restoring:
            self.spec.restoring = False
            self.folder.save(self.spec)

    def start_control_plane(self, only: Sequence[str] = PROGRAMS, forks: ForkServer | None = None) -> None:
        """Starts those of its programs that have not been started."""
        for plane in self.control_planes:
            plane.start(self._tasks, only, forks)
        name = "hollow-nodes"
        first = self.control_planes[0]
        if name in only and self.spec.settings.hollow_nodes and not self._hollow_nodes:
            neutral = self._network.gateway if self._network else self._machine
            host = first.running_host() if first.member.alone else neutral
            left_out = name in self.spec.settings.without
            process = Process(name, host, self.components.hollow_nodes(), self.folder.log_of(name), left_out)
            self._hollow_nodes.append(process)
            process.start(forks)
            self._tasks.create_task(process.supervise())

    async def start_host(self, plane: LabControlPlane) -> None:
        """Waits only for its etcd, since its API server needs a majority of the others."""
        if not plane.host:
            await plane.power_on(self._network, self._machine)
            plane.start(self._tasks)
            async with starting(lambda: plane.processes[:1], self.folder.logs):
                await plane.processes[0].wait_until_listening()

    def make_node(self, spec: NodeSpec) -> LabNode:
        assert self._network
        self.nodes[spec.name] = LabNode(spec, self.components, self._network, self.limits)
        return self.nodes[spec.name]

    async def wait_for_hollow_nodes(self, names: Sequence[str], since: float) -> None:
        for name in names if self._runs("kube-controller-manager", "hollow-nodes") else ():
            await self.view.wait_for_node(name, since)

    def expose_port(self, port: int) -> Address:
        if not self._network:
            return "127.0.0.1", port
        listener = listen_on(self._network.gateway, (addresses.GATEWAY, 0))
        self._tasks.create_task(relay(listener, self._machine, [("127.0.0.1", port)].copy))
        return addresses.GATEWAY, listener.getsockname()[1]

    async def start_node(self, node: LabNode) -> None:
        if node.host:
            return
        since = clock.now()
        try:
            await self._power_on(node)
            async with starting(lambda: node.processes, self.folder.logs):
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
        await run_all(*(process.stop() for process in self.processes if process.command.program != "etcd"))
        await run_all(*(process.stop() for process in self.processes))
        if self._cloud:
            await self._cloud.balancers.link.close()
        if self._uplink:
            self._uplink.kill()
            await exit_code_of(self._uplink)
        hosts += [plane.host for plane in self.control_planes if isinstance(plane.host, NamespaceHost)]
        hosts += [self._network.gateway] if self._network else []
        for host in hosts:
            host.cut_power()
        await run_all(*(host.wait_until_gone() for host in hosts))
        await run_all(*(node.close_disk() for node in self.nodes.values()))

    def _open_api(self, listener: socket.socket, admin: ClientConfig) -> None:
        side = self._network.gateway if self._network else self._machine
        servers = [(member.address, member.port("kube-apiserver")) for member in members_of(self.spec)]
        if len(servers) > 1:
            for_nodes = addresses.GATEWAY, STANDARD_PORTS["kube-apiserver"]
            listeners = [listener, listen_on(side, for_nodes)] if self._network else [listener]
            self._tasks.create_task(ApiBalancer(side, servers, admin.tls_context()).run(listeners))
        elif self.spec.lends_api_port:
            self._tasks.create_task(ApiPort(listener).serve(self.folder.api_lender))
        elif self._network:
            self._tasks.create_task(relay(listener, side, servers.copy))
        else:
            listener.close()

    async def _start_network(self) -> None:
        network = self._network = Network(self._cgroups)
        await network.start()
        control_planes = [member.address for member in members_of(self.spec)]
        self._publish_ports(network)
        if self.spec.settings.registry:
            self._start_registry(network)
        self._cloud = LabCloud(network.gateway, lambda: self.spec.nodes, self._is_running, control_planes)
        self._tasks.create_task(self._cloud.serve(self._cloud.open(self.folder)))
        if self.spec.settings.isolated:
            return
        with self.folder.log_of("uplink").open("ab") as log:
            self._uplink = await network.open_uplink(log)
        proxies = ProxySettings()
        self._proxy_environment = proxies.environment
        for on_machine, on_gateway in proxies.relays.items():
            self._tasks.create_task(
                relay(listen_on(network.gateway, on_gateway), self._machine, [on_machine].copy)
            )

    def _publish_ports(self, network: Network) -> None:
        def on_each_node(port: int) -> list[Address]:
            return [(node.spec.address, port) for node in self.nodes.values() if node.state == "running"]

        for each in self.spec.settings.publish:
            listener = listen_for("--publish", (str(each.address), each.port), "another port")
            self._tasks.create_task(relay(listener, network.gateway, partial(on_each_node, each.node_port)))

    def _start_registry(self, network: Network) -> None:
        listener = take_registry_port(self.spec)
        self.folder.save(self.spec)
        self._tasks.create_task(relay(listener, network.gateway, [registry.ADDRESS].copy))
        command = registry.registry_command(self.folder.registry)
        process = Process(command.program, network.gateway, command, self.folder.log_of(command.program))
        self._registry.append(process)
        process.start()
        self._tasks.create_task(process.supervise())

    async def _show_processes(self) -> None:
        """Not in a test's cluster, where every pod is the test's own. Upstream's programs would delete these."""
        if self._runs() and not self._is_for_tests and not any(self.spec.settings.swaps.values()):
            pods = ProcessPods(self.view.client, lambda: self.processes)
            self._tasks.create_task(pods.run())
            await pods.first_try_made.wait()

    async def _make_hollow_nodes(self) -> None:
        """A wave at a time. A Node that waited long for its kubelet would be marked as lost."""
        wanted = self.spec.settings.hollow_nodes
        for first in range(self.spec.hollow_nodes_made + 1, wanted + 1, _HOLLOW_WAVE):
            numbers = range(first, min(first + _HOLLOW_WAVE, wanted + 1))
            async with starting(lambda: self.processes, self.folder.logs):
                await gather_all(create_hollow_node(self.view.client, NodeSpec(number=n)) for n in numbers)
                self.spec.hollow_nodes_made = numbers[-1]
                self.folder.save(self.spec)
                await self.wait_for_hollow_nodes(list(map(hollow_name, numbers)), 0)
        self.spec.hollow_nodes_made = wanted
        self.folder.save(self.spec)

    async def _upgrade_folder(self, admin: ClientConfig) -> None:
        """It takes the API server, so with that left out it waits for a later start."""
        if self.spec.format == FORMAT or not self._runs():
            return
        if self.spec.namespaced:
            view = ClusterView(admin)
            await view.wait_for_api()
            self.spec.inherited_paths = await paths_in_use(view.client, self.folder.path)
            await view.client.close()
        self.spec.format = FORMAT
        self.folder.save(self.spec)

    async def _create_nodes(self) -> None:
        if not self._network:
            return
        busybox = tools.static_busybox()
        assert busybox
        write_common_etc(self.folder.common_etc)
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
                await self._publish_dns(self._network)
            await self.view.apply(scheduler_objects(self.spec))
            if name := self.components.registry_name:
                await self.view.apply(registry.registry_objects(name))
            elif "registry" in self.spec.ports:
                await self.view.client.delete(CONFIG_MAPS, "kube-public", "local-registry-hosting")
        self._tasks.create_task(self.view.run(self._address_of))
        if self._runs():
            for process in self._control_plane:
                if not process.left_out:
                    await process.wait_until_listening()
                    report(process.name)
        if self._runs("kube-controller-manager"):
            await self.view.wait_for_controllers()
        if self._network and self._runs("kube-ingress"):
            await self.view.wait_for_ingress_class()

    async def _publish_dns(self, network: Network) -> None:
        async def publish(live: Sequence[str]) -> None:
            await self.view.apply(dns_objects(addresses.CLUSTER_DNS, live))

        servers = [member.address for member in members_of(self.spec)]
        await publish(servers)
        if len(servers) > 1:
            self._tasks.create_task(list_live_name_servers(network.gateway, servers, publish))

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
