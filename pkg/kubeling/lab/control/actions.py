"""What can be asked of a running lab. Arguments and results travel as JSON."""

import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from kubekit.apimachinery.objects import key_of
from kubekit.apimachinery.tasks import gather_all
from kubekit.component_helpers.hollow import is_hollow
from kubeling.lab.control import membership, snapshots
from kubeling.lab.control.client import LabStatus, NodeStatus
from kubeling.lab.control.running import RunningLab
from kubeling.lab.errors import LabError
from kubeling.lab.folder.archives import name_images
from kubeling.lab.folder.spec import ImageArchive, NodeSpec
from kubeling.lab.hosts import hollow
from kubeling.lab.hosts.control_planes import LabControlPlane
from kubeling.lab.hosts.nodes import LabNode
from kubeling.lab.programs.processes import Process, require_not_held

_MOST_NAMES = 20
_LONGEST_SKIP = 3650 * 24 * 3600


def _node(lab: RunningLab, name: str) -> LabNode:
    if name not in lab.nodes:
        names = [*lab.nodes, *(node["metadata"]["name"] for node in filter(is_hollow, lab.view.nodes.all()))]
        shown = ", ".join(names[:_MOST_NAMES]) + ", ..." * (len(names) > _MOST_NAMES)
        raise LabError(f"the lab has no node named {name}; it has {shown or 'none'}")
    return lab.nodes[name]


def _control_plane(lab: RunningLab, name: str) -> LabControlPlane | None:
    """One of several. A lone one is not a machine that can be lost."""
    return next((it for it in lab.control_planes if it.member.name == name and not it.member.alone), None)


def _is_hollow(lab: RunningLab, name: str) -> bool:
    node = lab.view.nodes.get("", name)
    return node is not None and is_hollow(node)


def _require_what_readies_a_node(lab: RunningLab, *, is_real: bool) -> None:
    for_its_kind = "cloud-controller-manager" if is_real else "hollow-nodes"
    require_not_held(lab.processes, "etcd", "kube-apiserver", "kube-controller-manager", for_its_kind)


async def _set_hollow_state(lab: RunningLab, name: str, state: str) -> None:
    require_not_held(lab.processes, "etcd", "kube-apiserver", "hollow-nodes")
    await hollow.set_hollow_state(lab.view.client, lab.view.nodes, name, state)


def _by_number(name: str) -> tuple[int, str]:
    """Puts hollow2 before hollow10."""
    return len(name), name


async def status(lab: RunningLab) -> LabStatus:
    nodes = [
        NodeStatus(
            name=name,
            address=node.spec.address,
            state=node.state,
            pid=node.host.pid if node.host else None,
            hollow=False,
            readiness=lab.view.readiness_of(name),
        )
        for name, node in lab.nodes.items()
    ]
    hollow_nodes = sorted(filter(is_hollow, lab.view.nodes.all()), key=lambda node: _by_number(key_of(node)))
    for simulated in hollow_nodes:
        name = simulated["metadata"]["name"]
        state = hollow.state_of(simulated)
        readiness = lab.view.readiness_of(name)
        nodes.append(
            NodeStatus(name=name, address=None, state=state, pid=None, hollow=True, readiness=readiness)
        )
    return {
        "directory": str(lab.folder.path),
        "kubeconfig": str(lab.folder.kubeconfig),
        "server": lab.server,
        "registry": lab.components.registry_name,
        "processes": [process.describe() for process in lab.processes],
        "controlPlanes": [plane.describe() for plane in lab.control_planes],
        "nodes": nodes,
    }


def _processes(lab: RunningLab, component: str) -> list[Process]:
    """`kubelet` means every node's, and `node1/kubelet` only one. Those of stopped hosts are passed over."""
    chosen = [process for process in lab.processes if component in (process.name, process.command.program)]
    if not chosen:
        names = ", ".join(process.name for process in lab.processes)
        raise LabError(f"the lab has no component named {component}; it has {names}")
    return [process for process in chosen if process.is_supervised] or chosen


def _startable(lab: RunningLab, component: str) -> list[Process]:
    """A kubelet serves only once it has reached its containerd."""
    chosen = _processes(lab, component)
    for node in lab.nodes.values():
        if any(process in chosen and process.command.program == "kubelet" for process in node.processes):
            require_not_held(node.processes, "containerd")
    return chosen


async def restart(lab: RunningLab, component: str, flags: list[str] | None = None) -> None:
    """`flags` last until others are given."""
    for process in _startable(lab, component):
        await process.restart(flags)


async def stop_component(lab: RunningLab, component: str) -> None:
    for process in _processes(lab, component):
        await process.hold()


async def start_component(lab: RunningLab, component: str) -> None:
    await gather_all(process.release() for process in _startable(lab, component))


async def add_node(lab: RunningLab, node: dict[str, Any], hollow: bool) -> str:
    """`node` has the fields of a NodeSpec, but for its number."""
    wanted = NodeSpec(number=0, **node)
    wanted.check()
    is_real = lab.spec.namespaced and not hollow
    _require_what_readies_a_node(lab, is_real=is_real)
    add = membership.add_real_node if is_real else membership.add_hollow_node
    return await add(lab, wanted)


async def remove_node(lab: RunningLab, name: str) -> None:
    if _is_hollow(lab, name):
        await hollow.remove_hollow_node(lab.view.client, lab.view.nodes, name)
    else:
        await membership.remove_real_node(lab, _node(lab, name).spec.name)


async def stop_node(lab: RunningLab, name: str) -> None:
    if _is_hollow(lab, name):
        await _set_hollow_state(lab, name, "stopped")
    else:
        await (_control_plane(lab, name) or _node(lab, name)).power_off()


async def start_node(lab: RunningLab, name: str) -> None:
    if plane := _control_plane(lab, name):
        await lab.start_host(plane)
    elif _is_hollow(lab, name):
        _require_what_readies_a_node(lab, is_real=False)
        await _set_hollow_state(lab, name, "running")
        await lab.wait_for_hollow_nodes([name], 0)
    else:
        _require_what_readies_a_node(lab, is_real=True)
        await lab.start_node(_node(lab, name))


async def partition_node(lab: RunningLab, name: str) -> None:
    await _set_partitioned(lab, name, True)


async def heal_node(lab: RunningLab, name: str) -> None:
    await _set_partitioned(lab, name, False)


async def _set_partitioned(lab: RunningLab, name: str, partitioned: bool) -> None:
    if not _is_hollow(lab, name):
        await (_control_plane(lab, name) or _node(lab, name)).set_partitioned(partitioned)
    elif hollow.state_of(lab.view.nodes.objects[name]) == "stopped":
        raise LabError(f"{name} is stopped; start it with `kubeling node start {name}`")
    else:
        await _set_hollow_state(lab, name, "partitioned" if partitioned else "running")


async def load_images(lab: RunningLab, archive: str, name: str) -> list[str]:
    """Takes the file over, for the nodes that are stopped or yet to be added."""
    names = name_images(Path(archive), name)
    running = [node for node in lab.nodes.values() if node.host]
    if not running:
        raise LabError("the lab has no real node running, and hollow nodes need no images")
    for node in running:
        require_not_held(node.processes, "containerd")
    new = ImageArchive(file=f"{secrets.token_hex(8)}.tar", names=names)
    Path(archive).rename(lab.folder.user_images / new.file)
    try:
        for node in running:
            await node.load_archive(new)
        outdated = [old for old in lab.spec.images if set(old.names) <= set(names)]
        lab.spec.images = [*(old for old in lab.spec.images if old not in outdated), new]
        lab.folder.save(lab.spec)
    finally:
        kept = {image.file for image in lab.spec.images}
        for file in lab.folder.user_images.iterdir():
            if file.name not in kept:
                file.unlink()
    return names


async def expose_port(lab: RunningLab, port: int) -> tuple[str, int]:
    """Where the lab's programs reach a port on the machine's loopback."""
    return lab.expose_port(port)


async def advance(lab: RunningLab, seconds: float) -> None:
    if lab.spec.namespaced:
        raise LabError(
            "advance cannot skip time in a lab with real nodes, whose containers keep the machine's time:"
            " use one with hollow nodes alone (--nodes 0 --hollow-nodes 2)"
        )
    if not lab.spec.can_skip_time:
        raise LabError(
            "advance cannot skip time in a lab with --swap: upstream's programs keep the machine's time"
        )
    if not 0 <= seconds <= _LONGEST_SKIP:
        raise LabError(f"advance moves the clock forward, by at most ten years, and not by {seconds:g} s")
    # Saved first, so that the clock cannot go back if the lab is killed on the way.
    lab.spec.skipped_seconds = lab.clock.skipped + seconds
    lab.folder.save(lab.spec)
    try:
        await lab.clock.advance(seconds)
    finally:
        lab.spec.skipped_seconds = lab.clock.skipped
        lab.folder.save(lab.spec)


async def save_snapshot(lab: RunningLab, file: str) -> None:
    require_not_held(lab.processes, "etcd")
    await snapshots.save(lab.control_planes, file)


_ALL: list[Callable[..., Awaitable[object]]] = [
    status,
    restart,
    stop_component,
    start_component,
    add_node,
    remove_node,
    stop_node,
    start_node,
    partition_node,
    heal_node,
    load_images,
    expose_port,
    advance,
    save_snapshot,
]
ACTIONS = {action.__name__: action for action in _ALL}
