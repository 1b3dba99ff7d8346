"""A container as a node: the files and programs of a lab's node, with Docker in the place of the supervisor."""

import asyncio
import socket
from functools import partial
from ipaddress import IPv4Network
from pathlib import Path

from kubekit.apimachinery import clock
from kubekit.apimachinery.commands import run_command
from kubekit.apimachinery.tasks import background
from kubekit.client.config import load_kubeconfig
from kubekit.component_helpers import linux
from kubekit.component_helpers.policy_table import closed_table
from kubekit.component_helpers.volumes import SHARED_FOLDER
from kubeling.lab.compose import places
from kubeling.lab.compose.routes import keep_routes
from kubeling.lab.control.cluster_view import ClusterView
from kubeling.lab.disk.node_disk import PERSISTENT
from kubeling.lab.errors import LabError
from kubeling.lab.folder.spec import Settings
from kubeling.lab.hosts import cgroups, images
from kubeling.lab.hosts.limits import LabLimits
from kubeling.lab.hosts.namespaces import Host
from kubeling.lab.hosts.node_files import write_node_files
from kubeling.lab.network import addresses
from kubeling.lab.programs import tools
from kubeling.lab.programs.components import Command
from kubeling.lab.programs.processes import Process
from kubeling.lab.programs.table import GUEST_PROXY_FLAGS, TABLE, as_arguments, flags_anywhere

_OUTPUT = Path("/proc/self/fd/2")
_NAME_PATIENCE_SECONDS = 10


async def run_node() -> None:
    address = socket.gethostbyname(socket.gethostname())
    name = await _own_name(address)
    since = clock.now()
    home = places.NODES / name
    _prepare_container(name, home)
    cni_plugins = tools.cni_folder()
    busybox = tools.static_busybox()
    assert cni_plugins and busybox
    # Docker's resolver is on the container's loopback, which pods do not share. kube-dns asks it for them.
    processes_of_a_pod = LabLimits.of(Settings()).processes_of_a_pod
    write_node_files(home, cni_plugins, places.JOIN / "ca.crt", addresses.CLUSTER_DNS, processes_of_a_pod)
    pods = addresses.POD_RANGE
    await run_command(
        "iptables", "-t", "nat", "-A", "POSTROUTING", "-s", pods, "!", "-d", pods, "-j", "MASQUERADE"
    )

    await run_command("nft", "-f", "-", stdin=closed_table(IPv4Network(pods)))

    processes = [Process(c.program, Host(), c, _OUTPUT) for c in _commands(home, address)]
    for process in processes:
        process.start()
    view = ClusterView(load_kubeconfig(places.JOIN / "kube-proxy.conf"))  # which may read every Node
    async with background(view.nodes.run(), *(process.supervise() for process in processes)):
        archive = Path("/run/lab-images.tar")
        images.build_lab_images(busybox, archive)
        await images.import_images(
            partial(run_command, timeout=300), Path("/"), home, archive, images.LAB_IMAGES
        )
        async with background(keep_routes(view.nodes, name)):
            await view.wait_for_node(name, since)
            while not Path("/var/lib/kubelet/pki/kubelet-server-current.pem").exists():
                await asyncio.sleep(0.05)
            places.READY.touch()
            await asyncio.Future()


async def _own_name(address: str) -> str:
    deadline = clock.monotonic() + _NAME_PATIENCE_SECONDS
    # /etc/hosts answers for our own address first, with the container's ID.
    hosts = Path("/etc/hosts")
    others = "".join(f"{line}\n" for line in hosts.read_text().splitlines() if line.split()[:1] != [address])
    hosts.write_text(others)
    while not (name := places.node_name_at(address)):
        if clock.monotonic() > deadline:
            raise LabError(
                f"Docker's DNS has no container named …-node-N at {address}: is this the service `node`?"
            )
        await asyncio.sleep(0.1)
    hosts.write_text(f"{others}{address}\t{name}\n")
    return name


def _prepare_container(name: str, home: Path) -> None:
    try:
        socket.sethostname(name)
        for mount in linux.mounts():
            if mount.point == Path("/proc/sys") or mount.point.is_relative_to(cgroups.ROOT):
                linux.mount("", mount.point, flags=linux.MS_REMOUNT | linux.MS_BIND)  # Docker's are read-only
        if cgroups.is_version_2():
            cgroups.vacate_root()
        for place, folder in PERSISTENT.items():
            (home / folder).mkdir(parents=True, exist_ok=True)
            linux.bind(home / folder, place)
        for end in places.SHARED, Path(SHARED_FOLDER):
            end.mkdir(mode=0o700, exist_ok=True)
        linux.bind(places.SHARED, SHARED_FOLDER)
        linux.mount("", "/", flags=linux.MS_SHARED | linux.MS_REC)  # for volumes with mount propagation
    except OSError as error:
        raise LabError(
            f"this container lacks the rights that docker-compose.yml gives a node: {error}"
        ) from None
    # It is for the address that the container had then.
    Path("/var/lib/kubelet/pki/kubelet-server-current.pem").unlink(missing_ok=True)


def _commands(home: Path, address: str) -> list[Command]:
    rows = {program.name: program for program in TABLE}
    flags = {
        "containerd": [f"--config={home}/containerd.toml", "--log-level=warn"],
        "kubelet": [
            f"--config={home}/kubelet.yaml",
            f"--bootstrap-kubeconfig={places.JOIN}/bootstrap-kubelet.conf",
            f"--kubeconfig={home}/kubelet.conf",
            f"--node-ip={address}",
            "--v=2",
        ],
        "kube-proxy": [
            *as_arguments(flags_anywhere(rows["kube-proxy"], places.JOIN)),
            *as_arguments(GUEST_PROXY_FLAGS),
        ],
        "kube-network-policy": as_arguments(flags_anywhere(rows["kube-network-policy"], places.JOIN)),
    }
    return [Command(program, [program, *given]) for program, given in flags.items()]
