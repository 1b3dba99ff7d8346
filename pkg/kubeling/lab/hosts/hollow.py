"""The lab's hollow nodes. Each is only a Node with a label, for which `hollow-nodes` then runs a kubelet."""

from __future__ import annotations

import asyncio
import contextlib

from kubekit.api.core_v1 import Node
from kubekit.api.resources import NODES
from kubekit.apimachinery.errors import AlreadyExists
from kubekit.apimachinery.objects import annotations_of, is_terminating
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubekit.component_base.version import architecture
from kubekit.component_helpers.hollow import SIMULATED, STATE, WANTED_STATE, kubelet_labels
from kubeling.lab.folder.spec import NodeSpec

ZONE = "topology.kubernetes.io/zone"


def hollow_name(number: int) -> str:
    return f"hollow{number}"


def state_of(node: Node) -> str:
    return annotations_of(node).get(STATE, "running")


async def create_hollow_node(client: Client, spec: NodeSpec) -> None:
    name = hollow_name(spec.number)
    labels = (
        {SIMULATED: "true"} | kubelet_labels(name, architecture()) | ({ZONE: spec.zone} if spec.zone else {})
    )
    size = {"cpu": spec.cpu, "memory": spec.memory}
    node: Node = {
        "metadata": {"name": name, "labels": labels},
        "spec": {},
        "status": {"capacity": {resource: amount for resource, amount in size.items() if amount}},
    }
    with contextlib.suppress(AlreadyExists):  # by a start that was interrupted
        await client.create(NODES, node)


async def set_hollow_state(client: Client, nodes: Informer[Node], name: str, state: str) -> None:
    """Returns once it has been carried out."""
    await client.patch(NODES, "", name, {"metadata": {"annotations": {WANTED_STATE: state}}})
    while (node := nodes.get("", name)) and state_of(node) != state:
        await asyncio.sleep(0.01)


async def remove_hollow_node(client: Client, nodes: Informer[Node], name: str) -> None:
    await client.delete(NODES, "", name)
    while (node := nodes.get("", name)) and not is_terminating(node):
        await asyncio.sleep(0.01)
