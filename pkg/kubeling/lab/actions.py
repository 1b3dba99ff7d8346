"""What can be asked of a running lab. Arguments and results travel as JSON."""

from collections.abc import Awaitable, Callable
from typing import Any

from kubeling.lab.errors import LabError
from kubeling.lab.nodes import LabNode
from kubeling.lab.running import RunningLab


def _node(lab: RunningLab, name: str) -> LabNode:
    return lab.nodes[lab.spec.node(name).name]


async def status(lab: RunningLab) -> dict[str, Any]:
    nodes = [
        {
            "name": name,
            "address": node.spec.address,
            "state": node.state,
            "readiness": lab.view.readiness_of(name),
            "pid": node.host and node.host.pid,
        }
        for name, node in lab.nodes.items()
    ]
    return {
        "directory": str(lab.folder.path),
        "kubeconfig": str(lab.folder.kubeconfig),
        "server": lab.server,
        "processes": [process.describe() for process in lab.processes],
        "nodes": nodes,
    }


async def restart(lab: RunningLab, component: str) -> None:
    """`kubelet` means every node's, and `node1/kubelet` only one."""
    chosen = [process for process in lab.processes if component in (process.name, process.command.program)]
    if not chosen:
        names = ", ".join(process.name for process in lab.processes)
        raise LabError(f"the lab has no component named {component}; it has {names}")
    for process in [process for process in chosen if process.pid] or chosen:
        await process.restart()


async def stop_node(lab: RunningLab, name: str) -> None:
    await _node(lab, name).power_off()


async def start_node(lab: RunningLab, name: str) -> None:
    await lab.start_node(_node(lab, name))


async def partition_node(lab: RunningLab, name: str) -> None:
    await _node(lab, name).set_partitioned(True)


async def heal_node(lab: RunningLab, name: str) -> None:
    await _node(lab, name).set_partitioned(False)


_ALL: list[Callable[..., Awaitable[object]]] = [
    status,
    restart,
    stop_node,
    start_node,
    partition_node,
    heal_node,
]
ACTIONS = {action.__name__: action for action in _ALL}
