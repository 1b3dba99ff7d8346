"""One node of a lab: a host with its own containerd, kubelet, kube-proxy and kube-network-policy."""

import asyncio
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from ipaddress import IPv4Network
from pathlib import Path

from kubekit.apimachinery.commands import CommandError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.tasks import every
from kubekit.component_helpers.policy_table import closed_table
from kubeling.lab.disk.layers import WRITE_BACK_SECONDS
from kubeling.lab.disk.node_disk import NodeDisk
from kubeling.lab.errors import LabError
from kubeling.lab.folder.spec import ImageArchive, NodeSpec
from kubeling.lab.hosts import cgroups, images
from kubeling.lab.hosts.fork_server import ForkServer
from kubeling.lab.hosts.limits import LabLimits
from kubeling.lab.hosts.namespaces import NamespaceHost, exit_code_of
from kubeling.lab.hosts.node_files import write_node_files
from kubeling.lab.hosts.node_forks import start_fork_server
from kubeling.lab.hosts.registry import tell_containerd
from kubeling.lab.network import addresses
from kubeling.lab.network.bridge import FORWARDING, Network
from kubeling.lab.programs import tools
from kubeling.lab.programs.components import Components
from kubeling.lab.programs.processes import Process

log = get_logger(__name__)


class LabNode:
    def __init__(self, spec: NodeSpec, components: Components, network: Network, limits: LabLimits) -> None:
        self.spec = spec
        self.host: NamespaceHost | None = None
        self.processes: list[Process] = []
        self.partitioned = False
        self._components = components
        self._network = network
        self._folder = components.folder
        self._home = self._folder.hosts / spec.name
        self._limits = limits
        self._cgroups = [cgroup / spec.name for cgroup in cgroups.lab_cgroups(components.spec.id)]
        self._disk: NodeDisk | None = None
        self._writing_back: asyncio.Task[None] | None = None

    @property
    def state(self) -> str:
        return "stopped" if self.host is None else "partitioned" if self.partitioned else "running"

    def running_host(self) -> NamespaceHost:
        if self.host is None:
            raise LabError(
                f"{self.spec.name} is stopped; start it with `kubeling node start {self.spec.name}`"
            )
        return self.host

    async def power_on(self, tasks: asyncio.TaskGroup, proxy_environment: Mapping[str, str]) -> None:
        settings = self._components.spec.settings
        cni_plugins = tools.cni_folder()
        assert cni_plugins
        nameserver = None if settings.isolated else addresses.UPLINK_DNS
        ca_file = self._folder.pki / "ca.crt"
        write_node_files(
            self._home, cni_plugins, ca_file, nameserver, self._limits.processes_of_a_pod, settings.fast
        )
        tell_containerd(self._home / "registries", self._components.registry_name)
        self._make_cgroups()
        disk = self._disk = NodeDisk(self._folder, self._components.spec, self.spec)
        await disk.prepare()
        host = self.host = NamespaceHost(self.spec.name, FORWARDING, self._cgroups, disk.enter)
        self._writing_back = tasks.create_task(every(WRITE_BACK_SECONDS, disk.layers.write_back))
        await self._network.attach(host, self.spec.address)
        # Its pods are cut off until the agent knows the policies, unless it may never learn them.
        if not {"kube-network-policy", "kube-apiserver", "etcd"} & set(settings.without):
            await _close_pods_off(host)
        self.processes = []
        forks: asyncio.Task[ForkServer | None] | None = None
        for command in self._components.node(self.spec, proxy_environment):
            name = f"{self.spec.name}/{command.program}"
            left_out = command.program in settings.without
            process = Process(
                name, host, command, self._folder.log_of(name), left_out, partial(disk.show, host.pid)
            )
            self.processes.append(process)
            if command.module and not left_out:
                process.prepare(command.argv)  # the server too needs Python's files
                forks = forks or tasks.create_task(start_fork_server(host))
                tasks.create_task(process.start_and_supervise(forks))
            else:
                process.start()
                tasks.create_task(process.supervise())

    def _make_cgroups(self) -> None:
        cpu = Quantity.parse(self.spec.cpu or "0").millis
        memory = Quantity.parse(self.spec.memory or "0").value
        for cgroup in self._cgroups:
            cgroups.create(cgroup)
            cgroups.limit(cgroup, cpu, memory or self._limits.memory_of_a_node)

    async def load_lab_images(self) -> None:
        if "containerd" not in self._components.spec.settings.without:
            await self._import(self._folder.images, images.LAB_IMAGES)
            for archive in self._components.spec.images:
                await self.load_archive(archive)

    async def load_archive(self, archive: ImageArchive) -> None:
        done = self._home / "loaded" / archive.file
        if not done.exists():
            await self._import(self._folder.user_images / archive.file, archive.names)
            done.parent.mkdir(exist_ok=True)
            done.touch()

    async def _import(self, archive: Path, names: Sequence[str]) -> None:
        root = Path(f"/proc/{self.running_host().pid}/root")
        await images.import_images(self.run, root, self._home, archive, names)

    async def wait_for_serving_certificate(self) -> None:
        """Logs and exec need it. A kubelet that has been given flags may get it in another way."""
        folder = self._home / "var-lib/kubelet/pki"
        flags = " ".join(self._components.spec.settings.flags.get("kubelet", ()))
        if not re.search(r"--(config|cert.dir|tls.|rotate.server|enable.server)", flags):
            # Upstream's kubelet makes it a link, which leads somewhere only inside the node.
            while not os.path.lexists(folder / "kubelet-server-current.pem"):
                await asyncio.sleep(0.02)

    async def run(self, *argv: str) -> str:
        with tempfile.TemporaryFile() as output:
            child = self.running_host().spawn(argv, output)
            try:
                code = await exit_code_of(child)
            finally:  # a host cannot end while one of its processes has not been waited for
                child.kill()
                child.wait()
            output.seek(0)
            text = output.read().decode(errors="replace")
        if code:
            raise LabError(f"`{' '.join(argv)}` failed on {self.spec.name}: {text.strip()}")
        return text

    async def set_partitioned(self, partitioned: bool) -> None:
        await self._network.set_partitioned(self.running_host(), partitioned)
        self.partitioned = partitioned

    async def power_off(self) -> None:
        """As a power cut: nothing gets to say goodbye, and only the disk is kept."""
        host = self.host
        self.host = None
        self.partitioned = False
        if host:
            for process in self.processes:
                process.abandon()
            await self._network.detach(host)
            host.cut_power()
            for process in self.processes:
                await process.stop()
            await host.wait_until_gone()
        await self.close_disk()
        await asyncio.to_thread(cgroups.remove, self._cgroups)

    async def close_disk(self) -> None:
        """Once its processes have ended."""
        if self._writing_back:
            self._writing_back.cancel()
        if self._disk:
            try:
                await self._disk.layers.close()
            except (OSError, CommandError) as error:
                log.error(
                    "Could not save the node's changes to its system folders", error, node=self.spec.name
                )


async def _close_pods_off(host: NamespaceHost) -> None:
    try:
        await host.run_on_network("nft", "-f", "-", stdin=closed_table(IPv4Network(addresses.POD_RANGE)))
    except CommandError as error:
        raise LabError(
            "NetworkPolicies need nftables for IPv4, which this kernel refuses;"
            f" to do without them, add --without kube-network-policy. {str(error).splitlines()[0]}"
        ) from None
