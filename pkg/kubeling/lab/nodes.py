"""One node of a lab: a host with its own containerd, kubelet and kube-proxy."""

import asyncio
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from kubekit.apimachinery.clock import REAL_CLOCK
from kubekit.apimachinery.quantity import Quantity
from kubeling.lab import addresses, cgroups, images, tools
from kubeling.lab.components import Components
from kubeling.lab.errors import LabError
from kubeling.lab.hosts import NamespaceHost, exit_code_of
from kubeling.lab.network import FORWARDING, Network
from kubeling.lab.node_files import write_node_files
from kubeling.lab.node_mounts import make_node_directories, set_up_node_mounts
from kubeling.lab.processes import Process
from kubeling.lab.spec import ImageArchive, NodeSpec


class LabNode:
    def __init__(
        self, spec: NodeSpec, components: Components, network: Network, lab_cgroups: list[Path]
    ) -> None:
        self.spec = spec
        self.host: NamespaceHost | None = None
        self.processes: list[Process] = []
        self.partitioned = False
        self._components, self._network = components, network
        self._folder = components.folder
        self._home = self._folder.hosts / spec.name
        self._cgroups = [cgroup / spec.name for cgroup in lab_cgroups]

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
        settings, cni_plugins = self._components.spec.settings, tools.cni_folder()
        assert cni_plugins
        make_node_directories(self._home)
        nameserver = None if settings.isolated else addresses.UPLINK_DNS
        write_node_files(self._home, cni_plugins, self._folder.pki / "ca.crt", nameserver, settings.fast)
        cpu, memory = (Quantity.parse(amount or "0") for amount in (self.spec.cpu, self.spec.memory))
        for cgroup in self._cgroups:
            cgroups.create(cgroup)
            cgroups.limit(cgroup, cpu.millis, memory.value)
        folders = [self._folder.path, *(Path(twin).parent for twin in settings.swaps.values() if twin)]
        set_up = partial(set_up_node_mounts, self._home, folders, cgroups.version_1_names())
        host = self.host = NamespaceHost(self.spec.name, FORWARDING, self._cgroups, set_up)
        await self._network.attach(host, self.spec.address)
        self.processes = []
        for command in self._components.node(self.spec, proxy_environment):
            name = f"{self.spec.name}/{command.program}"
            process = Process(
                name, host, command, self._folder.log_of(name), command.program in settings.without
            )
            self.processes.append(process)
            process.start()
            tasks.create_task(process.supervise())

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
                await REAL_CLOCK.sleep(0.02)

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
        host, self.host, self.partitioned = self.host, None, False
        if host is None:
            return
        for process in self.processes:
            process.abandon()
        await self._network.detach(host)
        host.cut_power()
        for process in self.processes:
            await process.stop()
        await host.wait_until_gone()
        await asyncio.to_thread(cgroups.remove, self._cgroups)
