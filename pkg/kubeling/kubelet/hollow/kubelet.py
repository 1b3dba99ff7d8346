"""One hollow node: the real kubelet, given a simulated machine, and without the jobs that look at a real one."""

from pathlib import Path

from kubekit.api.core_v1 import Node, Service
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.tasks import run_all, unwrapped_group
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubekit.component_base.version import architecture, git_version
from kubekit.component_helpers.hollow import RUNTIME_NAME
from kubekit.component_helpers.pod_resources import amounts_of
from kubeling.kubelet.config import KubeletConfig
from kubeling.kubelet.hollow.parts import HollowChecker, HollowFiles, HollowMounter
from kubeling.kubelet.hollow.runtime import HollowRuntime
from kubeling.kubelet.kubelet import Environment, Kubelet
from kubeling.kubelet.node.identity import NodeIdentity
from kubeling.kubelet.node.machine import Machine
from kubeling.kubelet.runtime.client import Runtime, RuntimeInfo

DEFAULT_CAPACITY = {"cpu": "16", "memory": "64Gi", "ephemeral-storage": "500Gi", "pods": "110"}
_PIDS = 4_194_304
# A real kubelet looks again and again for what may have changed behind its back. A simulated machine tells it all.
_SAFETY_NET_SECONDS = 3600


async def run_hollow_kubelet(
    shared: KubeletConfig,
    node: Node,
    runtime: HollowRuntime,
    client: Client,
    services: Informer[Service] | None = None,
) -> None:
    """Runs until cancelled. The Node exists already, and its capacity is the size of the simulated machine."""
    capacity = amounts_of(DEFAULT_CAPACITY | node.get("status", {}).get("capacity", {}))
    config = _config_for(node["metadata"]["name"], shared, capacity["pods"])
    environment = Environment(
        NodeIdentity(config, _machine_of(capacity), str(config.node_ip)),
        Runtime(runtime, config.pods.runtime_request_timeout),
        RuntimeInfo(RUNTIME_NAME, git_version().removeprefix("v"), "", None),
        containerd=None,
        client=client,
        checker=HollowChecker(runtime),
        mounter=HollowMounter(),
        files=HollowFiles(config.pods.cluster_domain, runtime),
        services=services,
        runtime_check_seconds=_SAFETY_NET_SECONDS,
    )
    async with unwrapped_group() as tasks:
        kubelet = Kubelet(config, environment, tasks)
        workers = kubelet.loop.workers
        # The runtime reads a pod's annotations for its script, and says itself when a container has ended.
        runtime.find_pod = lambda uid: workers[uid].pod if uid in workers else None
        runtime.changed = kubelet.sync_pod
        await kubelet.prepare()
        await run_all(*kubelet.pod_jobs(), *kubelet.api_jobs(), *kubelet.clean_up_jobs())


def shared_config(root_dir: Path, address: str, port: int, lease_seconds: int) -> KubeletConfig:
    """What all the nodes of one process have in common."""
    return KubeletConfig.model_validate(
        {
            "root_dir": root_dir,
            "node_ip": address,
            "node": {
                "register_node": False,
                "node_lease_duration_seconds": lease_seconds,
                "node_status_update_frequency": "1m",
                "node_status_report_frequency": "5m",
            },
            "collection": {"container_gc_period": "10m"},
            "sources": {"sync_frequency": f"{_SAFETY_NET_SECONDS}s"},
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
