"""Whether a pod may start on this node. The scheduler's view can be stale, and can be bypassed."""

from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from kubekit.api.core_v1 import Node, Pod, PodSpec
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.node_affinity import required_affinity_matches
from kubekit.component_helpers.pod_resources import Amounts, add_amounts, pod_requests, qos_class
from kubekit.component_helpers.pods import containers_of, is_sidecar
from kubekit.component_helpers.taints import untolerated
from kubeling.kubelet.problems import Problem
from kubeling.kubelet.sources.origin import is_critical, is_static

# These belong to the pod's own namespaces, and can harm no other pod.
_SAFE_SYSCTLS = """
    kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.tcp_syncookies net.ipv4.ping_group_range
    net.ipv4.ip_unprivileged_port_start net.ipv4.ip_local_reserved_ports net.ipv4.tcp_keepalive_time
    net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes net.ipv4.tcp_rmem
    net.ipv4.tcp_wmem
"""
_NAMESPACED_SYSCTLS = {
    "net.*": "hostNetwork",
    "kernel.shm*": "hostIPC",
    "kernel.msg*": "hostIPC",
    "kernel.sem": "hostIPC",
    "fs.mqueue.*": "hostIPC",
}
_ANY_ADDRESS = "0.0.0.0"


class Shortfall(NamedTuple):
    resource: str
    wanted: Quantity
    taken: Quantity
    capacity: Quantity


def demand(pod: Pod) -> Amounts:
    return {"pods": Quantity.of(1)} | pod_requests(pod["spec"])


def shortages(pod: Pod, others: Sequence[Pod], allocatable: Amounts) -> Iterator[Shortfall]:
    used: Amounts = reduce(add_amounts, map(demand, others), {})
    for name, amount in demand(pod).items():
        # An extended resource that the node knows nothing of is some scheduler's business.
        if not amount or ("/" in name and name not in allocatable):
            continue
        taken = used.get(name, Quantity())
        capacity = allocatable.get(name, Quantity())
        if taken + amount > capacity:
            yield Shortfall(name, amount, taken, capacity)


def shortage(pod: Pod, others: Sequence[Pod], allocatable: Amounts) -> Problem | None:
    for name, *amounts in shortages(pod, others, allocatable):
        wanted, held, total = (q.millis if name == "cpu" else q.value for q in amounts)
        return Problem(
            f"OutOf{name}",
            f"Node didn't have enough resource: {name}, requested: {wanted}, used: {held}, capacity: {total}",
        )
    return None


def mismatches(pod: Pod, others: Sequence[Pod], node: Node) -> Iterator[Problem]:
    spec = pod["spec"]
    if spec.get("os", {}).get("name", "linux") != "linux":
        yield Problem("PodOSNotSupported", "Failed to admit pod as the OS field doesn't match node OS")
    if not required_affinity_matches(spec, node):
        yield Problem(
            "NodeAffinity", "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector"
        )
    if any(
        (protocol, port) == (other_protocol, other_port)
        and (address == other_address or _ANY_ADDRESS in (address, other_address))
        for protocol, address, port in _host_ports(spec)
        for other in others
        for other_protocol, other_address, other_port in _host_ports(other["spec"])
    ):
        yield Problem(
            "NodePorts",
            "Predicate NodePorts failed: node(s) didn't have free ports for the requested pod ports",
        )
    if not is_static(pod) and untolerated(
        node["spec"].get("taints", []), spec.get("tolerations", []), ["NoExecute"]
    ):
        yield Problem(
            "TaintToleration",
            "Predicate TaintToleration failed: node(s) had taints that the pod didn't tolerate",
        )


def under_pressure(pod: Pod, pressures: Collection[str]) -> Problem | None:
    if not pressures or is_critical(pod):
        return None
    tolerant = not untolerated(
        [{"key": "node.kubernetes.io/memory-pressure", "effect": "NoSchedule"}],
        pod["spec"].get("tolerations", []),
        ["NoSchedule"],
    )
    if set(pressures) == {"MemoryPressure"} and (tolerant or qos_class(pod["spec"]) != "BestEffort"):
        return None
    return Problem("Evicted", f"The node had condition: [{' '.join(sorted(pressures))}]. ")


def unhonourable(spec: PodSpec, unsafe_sysctls: Sequence[str]) -> Iterator[Problem]:
    """What the pod asks for and would silently not get."""
    containers = list(containers_of(spec))
    context = spec.get("securityContext", {})
    for sysctl in context.get("sysctls", ()):
        name = sysctl_name(sysctl["name"])
        shared = next((field for glob, field in _NAMESPACED_SYSCTLS.items() if fnmatchcase(name, glob)), None)
        if not shared or not any(
            fnmatchcase(name, glob) for glob in (*_SAFE_SYSCTLS.split(), *unsafe_sysctls)
        ):
            yield Problem("SysctlForbidden", f'forbidden sysctl: "{name}" not allowlisted')
        elif spec.get(shared):
            yield Problem("SysctlForbidden", f'forbidden sysctl: "{name}" not allowed with {shared}')
    profiles = [
        holder.get("securityContext", {}).get("appArmorProfile", {}).get("type")
        for holder in (spec, *containers)
    ]
    if set(profiles) - {None, "Unconfined"} and not Path("/sys/kernel/security/apparmor").exists():
        yield Problem("AppArmor", "Cannot enforce AppArmor: AppArmor is not enabled on the host")
    if context.get("supplementalGroupsPolicy") == "Strict":
        yield Problem(
            "SupplementalGroupsPolicyNotSupported",
            "SupplementalGroupsPolicy=Strict is not supported in this node",
        )


def sysctl_name(name: str) -> str:
    """With dots between its parts. Where the first separator is a slash, the two have changed places."""
    return name.translate(str.maketrans("./", "/.")) if "/" in name.partition(".")[0] else name


def _host_ports(spec: PodSpec) -> Iterator[tuple[str, str, int]]:
    for container in (*filter(is_sidecar, spec.get("initContainers", ())), *spec["containers"]):
        for port in container.get("ports", ()):
            if "hostPort" in port:
                yield port.get("protocol", "TCP"), port.get("hostIP", _ANY_ADDRESS), port["hostPort"]
