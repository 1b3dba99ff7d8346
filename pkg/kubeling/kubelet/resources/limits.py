"""Requests and limits, in the kernel's terms."""

from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Container, Pod
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.pod_resources import amounts_of, pod_limits, pod_requests, qos_class
from kubekit.component_helpers.pods import containers_of
from kubeling.kubelet.config import ResourceSettings
from kubeling.kubelet.resources.cgroup_files import CPU_PERIOD, Limits

_ZERO = Quantity()
_GUARANTEED_OOM_SCORE = -997
_BEST_EFFORT_OOM_SCORE = 1000


def cpu_shares(request: Quantity) -> int:
    return max(2, min(262_144, request.millis * 1024 // 1000))


def cpu_quota(limit: Quantity) -> int | None:
    return max(1000, limit.millis * CPU_PERIOD // 1000) if limit else None


def pod_cgroup_limits(pod: Pod, settings: ResourceSettings, has_own_cpus: bool) -> Limits:
    """A pod is limited in a resource if it says so itself, or if each of its containers is."""
    spec = pod["spec"]
    limits = {
        name: amount
        for name, amount in pod_limits(spec).items()
        if name in spec.get("resources", {}).get("limits", {})
        or all(amounts_of(c["resources"].get("limits")).get(name) for c in containers_of(spec))
    }
    return Limits(
        cpu_shares(pod_requests(spec).get("cpu", _ZERO)),
        cpu_quota(limits.get("cpu", _ZERO)) if settings.cpu_cfs_quota and not has_own_cpus else None,
        limits.get("memory", _ZERO).value or None,
        settings.pod_max_pids if settings.pod_max_pids > 0 else None,
    )


def container_limits(
    pod: Pod,
    container: Container,
    *,
    node_memory: int,
    cpu_list: str,
    enforce_cpu: bool,
    dies_whole: bool = False,
) -> cri.LinuxContainerResources:
    resources = container.get("resources", {})
    requests = amounts_of(resources.get("requests"))
    limits = amounts_of(pod["spec"].get("resources", {}).get("limits")) | amounts_of(resources.get("limits"))
    memory = limits.get("memory", _ZERO).value
    quota = cpu_quota(limits.get("cpu", _ZERO)) if enforce_cpu else None
    return cri.LinuxContainerResources(
        cpu_shares=cpu_shares(requests.get("cpu", _ZERO)),
        cpu_period=CPU_PERIOD,
        cpu_quota=quota or 0,
        cpuset_cpus=cpu_list,
        memory_limit_in_bytes=memory,
        memory_swap_limit_in_bytes=memory,  # of memory and swap together: no swap
        unified={"memory.oom.group": "1"} if dies_whole else {},
        oom_score_adj=_oom_score(pod, requests.get("memory", _ZERO).value, node_memory),
    )


def _oom_score(pod: Pod, requested_memory: int, node_memory: int) -> int:
    """The more of the node's memory a container was promised, the later the kernel kills it."""
    qos = qos_class(pod["spec"])
    if qos == "Guaranteed" or pod["spec"].get("priorityClassName") == "system-node-critical":
        return _GUARANTEED_OOM_SCORE
    if qos == "BestEffort":
        return _BEST_EFFORT_OOM_SCORE
    return max(1000 + _GUARANTEED_OOM_SCORE, min(999, 1000 - 1000 * requested_memory // node_memory))
