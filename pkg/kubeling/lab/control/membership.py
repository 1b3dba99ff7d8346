"""Adding a node to a running lab, and taking one away."""

import itertools
import os

from kubekit.api.resources import NODES
from kubekit.apimachinery import clock, trees
from kubekit.apimachinery.quantity import Quantity
from kubeling.lab.control.running import RunningLab
from kubeling.lab.errors import LabError
from kubeling.lab.folder.spec import NodeSpec
from kubeling.lab.hosts.hollow import create_hollow_node, hollow_name
from kubeling.lab.hosts.limits import LabLimits
from kubeling.lab.network import addresses

# The kubelet, containerd and kube-proxy count toward a node's memory.
_LEAST_MEMORY = "384Mi"


async def add_real_node(lab: RunningLab, wanted: NodeSpec) -> str:
    _check_fit(wanted, lab.limits)
    taken = {node.number for node in lab.spec.nodes}
    spec = wanted.model_copy(update={"number": next(n for n in itertools.count(1) if n not in taken)})
    if spec.number > addresses.MAX_NODES:
        raise LabError(f"a lab has at most {addresses.MAX_NODES} nodes")
    lab.spec.nodes.append(spec)
    lab.folder.save(lab.spec)
    try:
        await lab.start_node(lab.make_node(spec))
    except Exception:
        await remove_real_node(lab, spec.name)
        raise
    return spec.name


async def add_hollow_node(lab: RunningLab, wanted: NodeSpec) -> str:
    if wanted.mounts:
        raise LabError("--mount needs a real node: a hollow one has no disk")
    spec = lab.spec
    number = lab.spec.hollow_nodes_made + 1
    grown = spec.model_copy(update={"settings": spec.settings.model_copy(update={"hollow_nodes": number})})
    grown.check()
    since = clock.now()
    await create_hollow_node(lab.view.client, wanted.model_copy(update={"number": number}))
    spec.settings.hollow_nodes = spec.hollow_nodes_made = number
    lab.folder.save(spec)
    lab.start_control_plane()
    await lab.wait_for_hollow_nodes([hollow_name(number)], since)
    return hollow_name(number)


async def remove_real_node(lab: RunningLab, name: str) -> None:
    await lab.nodes[name].power_off()
    del lab.nodes[name]
    lab.spec.nodes = [node for node in lab.spec.nodes if node.name != name]
    lab.folder.save(lab.spec)
    try:
        await trees.in_thread(trees.removing(lab.folder.hosts / name))
    finally:
        await lab.view.client.delete(NODES, "", name)


def _check_fit(node: NodeSpec, limits: LabLimits) -> None:
    cpus = len(os.sched_getaffinity(0))
    memory = limits.memory_bytes
    if node.cpu and Quantity.parse(node.cpu).millis > cpus * 1000:
        raise LabError(f"--cpu: this machine has {cpus} CPUs; a --hollow node can have any size")
    if node.memory and Quantity.parse(node.memory).value > memory:
        raise LabError(
            f"--memory: this lab may use {memory // 2**20}Mi (--max-memory); a --hollow node can have any size"
        )
    if node.cpu and Quantity.parse(node.cpu).millis < 100:
        raise LabError("--cpu: a node needs at least 100m")
    if node.memory and Quantity.parse(node.memory) < Quantity.parse(_LEAST_MEMORY):
        raise LabError(f"--memory: a node needs at least {_LEAST_MEMORY}")
