"""One node of a lab: a host with its own containerd, kubelet and kube-proxy."""

import asyncio
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from kubekit.apimachinery.clock import REAL_CLOCK
from kubeling.lab import addresses, cgroups, images, tools
from kubeling.lab.components import Components
from kubeling.lab.errors import LabError
from kubeling.lab.hosts import NamespaceHost, exit_code_of
from kubeling.lab.network import FORWARDING, Network
from kubeling.lab.node_files import write_node_files
from kubeling.lab.node_mounts import make_node_directories, set_up_node_mounts
from kubeling.lab.processes import Process
from kubeling.lab.spec import NodeSpec

# Garbage collection leaves an image with this label alone.
_PINNED = "io.cri-containerd.pinned=pinned"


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
        write_node_files(self._home, cni_plugins, self._folder.pki / "ca.crt", nameserver)
        for cgroup in self._cgroups:
            cgroups.create(cgroup)
        set_up = partial(set_up_node_mounts, self._home, self._folder.path, cgroups.version_1_names())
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
            await self.load_images(self._folder.images, [images.BUSYBOX, images.PAUSE])

    async def load_images(self, archive: Path, names: list[str]) -> None:
        """They come from no registry, so they are pinned."""
        runtime_socket = Path(f"/proc/{self.running_host().pid}/root/run/containerd/containerd.sock")
        while not runtime_socket.exists():
            await REAL_CLOCK.sleep(0.02)
        snapshotter = (
            "native" if "native" in (self._home / "containerd.toml").read_text().split('"') else "overlayfs"
        )
        await self.run("ctr", "-n", "k8s.io", "images", "import", "--snapshotter", snapshotter, str(archive))
        for name in names:
            await self.run("ctr", "-n", "k8s.io", "images", "label", name, _PINNED)

    async def run(self, *argv: str) -> str:
        with tempfile.TemporaryFile() as output:
            code = await exit_code_of(self.running_host().spawn(argv, output))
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
