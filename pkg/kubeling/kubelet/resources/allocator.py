"""Who holds the node's resources: pods get theirs at admission or in a resize, and keep them until they stop."""

from collections.abc import Callable

from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Container, Pod
from kubekit.component_helpers.pod_resources import Amounts, amounts_of, qos_class
from kubekit.component_helpers.pods import containers_of
from kubeling.kubelet.config import KubeletConfig
from kubeling.kubelet.node.identity import NodeIdentity
from kubeling.kubelet.node.readiness import NodeReadiness
from kubeling.kubelet.problems import Problem
from kubeling.kubelet.resources import admission
from kubeling.kubelet.resources.assignments import Shortage
from kubeling.kubelet.resources.cgroup_files import Limits, is_version_2
from kubeling.kubelet.resources.cpus import CpuManager
from kubeling.kubelet.resources.devices import DeviceManager
from kubeling.kubelet.resources.limits import container_limits, pod_cgroup_limits
from kubeling.kubelet.resources.preemption import choose_victims


class Allocator:
    def __init__(
        self,
        config: KubeletConfig,
        node: NodeIdentity,
        readiness: NodeReadiness,
        cpus: CpuManager,
        devices: DeviceManager,
        sync_pod: Callable[[str], None],
        preempt: Callable[[str], None],
    ) -> None:
        self._config = config
        self._node = node
        self._readiness = readiness
        self._cpus = cpus
        self._devices = devices
        self._sync_pod = sync_pod
        self._preempt = preempt
        # By UID: each pod with the resources that it was granted, which a pending resize has not changed.
        self.pods: dict[str, Pod] = {}
        self._waiting_for_room: set[str] = set()
        # Critical pods whose room is booked, and the pods that must stop before they can move in.
        self._preemptors: set[str] = set()
        self._victims: set[str] = set()

    def admit(self, pod: Pod) -> Problem | None:
        others = list(self.pods.values())
        if self._readiness.shutting_down:
            return Problem("NodeShutdown", "the node is shutting down")
        problem = (
            admission.under_pressure(pod, self._readiness.pressures)
            or next(admission.unhonourable(pod["spec"], self._config.pods.allowed_unsafe_sysctls), None)
            or next(admission.mismatches(pod, others, self._node.node), None)
        )
        if problem:
            return problem
        if lack := admission.shortage(pod, others, self._allocatable()):
            return None if self._make_room(pod) else lack
        return self.readmit(pod)

    def awaits_victims(self, uid: str) -> bool:
        return uid in self._preemptors and bool(self._victims)

    def move_in(self, pod: Pod) -> Problem | None:
        """Completes the admission of a pod that preempted others, whose CPUs and devices are free by now."""
        if (uid := pod["metadata"]["uid"]) not in self._preemptors:
            return None
        self._preemptors.remove(uid)
        return self.readmit(pod)

    def readmit(self, pod: Pod) -> Problem | None:
        """For a pod that was admitted before the kubelet restarted."""
        try:
            self._cpus.admit(pod)
            self._devices.admit(pod)
        except Shortage as shortage:
            self.release(pod["metadata"]["uid"])
            return Problem("UnexpectedAdmissionError", f"Allocate failed: {shortage}")
        self.pods[pod["metadata"]["uid"]] = pod
        return None

    def resize(self, pod: Pod) -> Problem | None:
        """Grants the pod's new resources, or says that they are Infeasible or Deferred."""
        uid = pod["metadata"]["uid"]
        allocatable = self._allocatable()
        self._waiting_for_room.discard(uid)
        if self._cpus.is_static and qos_class(pod["spec"]) == "Guaranteed":
            return Problem(
                "Infeasible", "a Guaranteed pod cannot be resized under the static CPU manager policy"
            )
        if lack := admission.shortage(pod, [], allocatable):
            return Problem("Infeasible", lack.message.replace("enough resource", "enough capacity"))
        if lack := admission.shortage(
            pod, [other for key, other in self.pods.items() if key != uid], allocatable
        ):
            self._waiting_for_room.add(uid)
            return Problem("Deferred", lack.message)
        self.pods[uid] = pod
        self._offer_room()
        return None

    def release(self, uid: str) -> None:
        self.pods.pop(uid, None)
        for uids in self._waiting_for_room, self._preemptors, self._victims:
            uids.discard(uid)
        self._cpus.release(uid)
        self._devices.assignments.release(uid)
        self._offer_room()

    def release_unknown(self) -> None:
        self._cpus.keep_only(self.pods)
        self._devices.assignments.keep_only(self.pods)

    def pod_limits(self, pod: Pod) -> Limits:
        has_own_cpus = any(
            self._cpus.has_own_cpus(pod, container) for container in containers_of(pod["spec"])
        )
        return pod_cgroup_limits(pod, self._config.resources, has_own_cpus)

    def container_limits(self, pod: Pod, container: Container) -> cri.LinuxContainerResources:
        return container_limits(
            pod,
            container,
            node_memory=self._node.machine.memory_bytes,
            cpu_list=self._cpus.cpu_list_of(pod, container),
            # Or a container would live on without the process that the kernel chose.
            dies_whole=is_version_2() and not self._config.resources.single_process_oom_kill,
            enforce_cpu=self._config.resources.cpu_cfs_quota and not self._cpus.has_own_cpus(pod, container),
        )

    def _allocatable(self) -> Amounts:
        advertised = amounts_of(self._node.node.get("status", {}).get("capacity"))
        return advertised | self._node.allocatable | self._devices.counts()[1]

    def _make_room(self, pod: Pod) -> bool:
        staying = [other for uid, other in self.pods.items() if uid not in self._victims]
        if (victims := choose_victims(pod, staying, self._allocatable())) is None:
            return False
        for victim in victims:
            self._victims.add(victim["metadata"]["uid"])
            self._preempt(victim["metadata"]["uid"])
        self.pods[pod["metadata"]["uid"]] = pod
        self._preemptors.add(pod["metadata"]["uid"])
        return True

    def _offer_room(self) -> None:
        for uid in sorted(self._waiting_for_room | self._preemptors):
            self._sync_pod(uid)
