"""Which node this is, and how much it has to give."""

import asyncio

from kubekit.api.core_v1 import Node
from kubekit.apimachinery.objects import AnyObject
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.pod_resources import Amounts, add_amounts, amounts_of
from kubeling.kubelet.config import KubeletConfig, parse_taint
from kubeling.kubelet.node.machine import Machine
from kubeling.kubelet.resources.cpus import parse_cpu_list
from kubeling.kubelet.resources.thresholds import parse_threshold

_KEPT_FREE = {"memory.available": "memory", "nodefs.available": "ephemeral-storage"}


class NodeIdentity:
    def __init__(self, config: KubeletConfig, machine: Machine, address: str) -> None:
        self.name = config.node_name
        self.address = address
        self.machine = machine
        self.capacity: Amounts = {
            "cpu": Quantity.of_millis(machine.cpu_millis),
            "memory": Quantity.of(machine.memory_bytes, "binary"),
            "ephemeral-storage": Quantity.of(machine.disk_bytes, "binary"),
            "pods": Quantity.of(config.resources.max_pods),
        }
        self.reserved = _reserved(config)
        self.allocatable = _allocatable(config, self.capacity, self.reserved)
        # The API server's Node once `known` is set; until then, and without one, what we would register.
        self.node = _initial_node(config, machine)
        self.known = asyncio.Event()
        # What events about the node refer to. By tradition its UID is its name.
        self.reference: AnyObject = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name, "uid": self.name},
        }


def _reserved(config: KubeletConfig) -> Amounts:
    settings = config.resources
    parts = (
        amounts_of({str(name): text for name, text in part.items()})
        for part in (settings.system_reserved, settings.kube_reserved)
    )
    reserved = add_amounts(*parts)
    return reserved | (
        {"cpu": Quantity.of(len(parse_cpu_list(settings.reserved_cpus)))} if settings.reserved_cpus else {}
    )


def _allocatable(config: KubeletConfig, capacity: Amounts, reserved: Amounts) -> Amounts:
    for threshold in map(parse_threshold, config.resources.eviction_hard):
        if resource := _KEPT_FREE.get(threshold.signal):
            reserved = add_amounts(reserved, {resource: Quantity.of(threshold.of(capacity[resource].value))})
    return {
        name: max(Quantity(), amount - reserved.get(name, Quantity())) for name, amount in capacity.items()
    }


def _initial_node(config: KubeletConfig, machine: Machine) -> Node:
    platform = {"os": "linux", "arch": machine.description["architecture"]}
    labels = {
        f"{prefix}kubernetes.io/{key}": value for key, value in platform.items() for prefix in ("", "beta.")
    }
    taints = list(map(parse_taint, config.node.register_with_taints))
    node: Node = {
        "metadata": {
            "name": config.node_name,
            "labels": {**labels, "kubernetes.io/hostname": config.node_name, **config.node_labels},
        },
        "spec": {"taints": taints, "providerID": config.node.provider_id},
        "status": {},
    }
    if config.cloud_provider:
        taints.append(parse_taint("node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule"))
        if config.node_ip:
            node["metadata"]["annotations"] = {"alpha.kubernetes.io/provided-node-ip": str(config.node_ip)}
    return node
