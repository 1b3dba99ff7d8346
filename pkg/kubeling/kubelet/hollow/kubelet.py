"""One hollow node's kubelet."""

import asyncio
from pathlib import Path

from kubekit.api.core_v1 import Node, Pod
from kubekit.apimachinery.objects import dig
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.tasks import every, run_all
from kubekit.client.rest import Client
from kubekit.component_base.version import architecture, git_version
from kubekit.component_helpers.hollow import RUNTIME_NAME
from kubekit.component_helpers.pod_resources import amounts_of
from kubeling.kubelet.config import KubeletConfig
from kubeling.kubelet.gc.containers import ContainerCollector
from kubeling.kubelet.hollow.parts import HollowChecker, HollowVolumes
from kubeling.kubelet.hollow.runtime import HollowRuntime
from kubeling.kubelet.housekeeping import Housekeeper
from kubeling.kubelet.kubelet import Environment, Kubelet
from kubeling.kubelet.node.identity import NodeIdentity
from kubeling.kubelet.node.machine import Machine
from kubeling.kubelet.runtime.client import Runtime, RuntimeInfo

DEFAULT_CAPACITY = {"cpu": "16", "memory": "64Gi", "ephemeral-storage": "500Gi", "pods": "110"}
_PIDS = 4_194_304


class HollowKubelet(Kubelet):
    """The Node exists already. What its capacity names is the size of the simulated machine."""

    def __init__(
        self,
        shared: KubeletConfig,
        node: Node,
        runtime: HollowRuntime,
        client: Client,
        tasks: asyncio.TaskGroup,
    ) -> None:
        capacity = amounts_of(DEFAULT_CAPACITY | dig(node, "status", "capacity", default={}))
        config = _config_for(node["metadata"]["name"], shared, capacity["pods"])
        environment = Environment(
            NodeIdentity(config, _machine_of(capacity), str(config.node_ip)),
            Runtime(runtime, config.pods.runtime_request_timeout),
            RuntimeInfo(RUNTIME_NAME, git_version().removeprefix("v"), "", None),
            containerd=None,
            client=client,
            checker=HollowChecker(runtime),
            volumes=HollowVolumes,
        )
        super().__init__(config, environment, tasks)
        runtime.find_pod, runtime.changed = self._find_pod, self._sync_pod

    async def run(self) -> None:
        """Without what looks at a machine: its disks, its devices and its firewall."""
        context = self.context
        housekeeper = Housekeeper(context, self.loop, self.sources)
        containers = ContainerCollector(context, housekeeper.is_orphan)
        await run_all(
            self.loop.run(),
            context.readiness.run(),
            context.statuses.run(),
            context.events.run(),
            *self._api_jobs(),
            housekeeper.run(),
            every(context.config.collection.container_gc_period, containers.collect),
        )

    def _find_pod(self, uid: str) -> Pod | None:
        return self.loop.workers[uid].pod if uid in self.loop.workers else None


def shared_config(root_dir: Path, address: str, port: int, lease_seconds: int) -> KubeletConfig:
    """What all the nodes of one process have in common."""
    return KubeletConfig.model_validate(
        {
            "root_dir": root_dir,
            "node_ip": address,
            "node": {"register_node": False, "node_lease_duration_seconds": lease_seconds},
            "pods": {"resolv_conf": "", "cluster_dns": [address], "allowed_unsafe_sysctls": ["*"]},
            "resources": {"cgroups_per_qos": False, "eviction_hard": []},
            "server": {"port": port},
        }
    )


def _config_for(name: str, shared: KubeletConfig, max_pods: Quantity) -> KubeletConfig:
    home = shared.root_dir / name
    return shared.model_copy(
        update={
            "hostname_override": name,
            "root_dir": home,
            "pods": shared.pods.model_copy(update={"pod_logs_dir": home / "logs"}),
            "resources": shared.resources.model_copy(update={"max_pods": max_pods.value}),
        }
    )


def _machine_of(capacity: dict[str, Quantity]) -> Machine:
    description = {"osImage": "Simulated", "operatingSystem": "linux", "architecture": architecture()}
    return Machine(
        cpus=frozenset(),
        cpu_millis=capacity["cpu"].millis,
        memory_bytes=max(1, capacity["memory"].value),
        disk_bytes=capacity["ephemeral-storage"].value,
        max_pids=_PIDS,
        description=dict.fromkeys(["machineID", "systemUUID", "bootID", "kernelVersion"], "") | description,
    )
