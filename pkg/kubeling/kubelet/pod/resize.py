"""Changing the resources of a running pod in place: first they are granted, then put in force."""

import json

from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Pod, ResourceRequirements
from kubekit.apimachinery.objects import clone
from kubekit.component_helpers.pods import containers_of
from kubeling.kubelet.context import KubeletContext
from kubeling.kubelet.pod.status import Observations
from kubeling.kubelet.problems import Problem
from kubeling.kubelet.resources import cgroup_files
from kubeling.kubelet.runtime.state import RESOURCES


def resources_of(pod: Pod) -> list[ResourceRequirements]:
    return [container["resources"] for container in containers_of(pod["spec"])]


def with_resources_of(pod: Pod, granted: Pod) -> Pod:
    if resources_of(pod) == resources_of(granted):
        return pod
    pod = clone(pod)
    for container, resources in zip(containers_of(pod["spec"]), resources_of(granted), strict=True):
        container["resources"] = resources
    return pod


class Resizer:
    def __init__(self, kubelet: KubeletContext, seen: Observations) -> None:
        self._kubelet = kubelet
        self._seen = seen
        # By instance ID: the limits that it was last given.
        self.limits: dict[str, cri.LinuxContainerResources] = {}

    def grant(self, wanted: Pod, granted: Pod) -> Pod:
        """The pod to run: `wanted`, but with its old resources while the new ones cannot be had."""
        before = self._seen.resize_conditions.pop("PodResizePending", None)
        if resources_of(wanted) == resources_of(granted):
            return wanted
        if problem := self._kubelet.allocator.resize(wanted):
            self._seen.resize_conditions["PodResizePending"] = problem
            if not before or before.reason != problem.reason:
                self._kubelet.events.warning(
                    wanted, f"Resize{problem.reason}", f"Pod resize {problem.reason}: {problem.message}"
                )
            return with_resources_of(wanted, granted)
        self._seen.resize_conditions["PodResizeInProgress"] = Problem("", "")
        for container in containers_of(granted["spec"]):
            self._seen.resources_in_force.setdefault(container["name"], container["resources"])
        return wanted

    async def enforce(self, pod: Pod) -> bool:
        """Brings the cgroups of the pod and its running containers in line. Returns whether that worked."""
        kubelet = self._kubelet
        seen = self._seen
        pod_limits = kubelet.allocator.pod_limits(pod)
        resizing = "PodResizeInProgress" in seen.resize_conditions
        try:
            cgroup = kubelet.cgroups.name_of(pod)
            memory = pod_limits.memory
            if resizing and cgroup and memory and cgroup_files.usage_of(cgroup).working_set >= memory:
                raise OSError("the pod uses more memory than its new limit")
            await kubelet.cgroups.limit_pod(pod, pod_limits, only_raise=True)
            await self._enforce_containers(pod)
            await kubelet.cgroups.limit_pod(pod, pod_limits)
            await kubelet.cgroups.weigh_burstable(kubelet.allocator.pods.values())
        except OSError as error:
            if not resizing:
                raise
            seen.resize_conditions["PodResizeInProgress"] = Problem("Error", str(error))
            return False
        seen.resources_in_force.clear()
        if seen.resize_conditions.pop("PodResizeInProgress", None):
            kubelet.events.normal(pod, "ResizeCompleted", "Pod resize completed")
        return True

    async def _enforce_containers(self, pod: Pod) -> None:
        given = self.limits
        self.limits = {
            key: limits
            for key, limits in self.limits.items()
            if any(i.id == key for i in self._seen.state.alive)
        }
        for container in containers_of(pod["spec"]):
            instance = self._seen.state.latest(container["name"])
            if instance and instance.running:
                limits = self._kubelet.allocator.container_limits(pod, container)
                as_created = (
                    json.loads(instance.annotations.get(RESOURCES, "{}")) == container["resources"]
                    and not limits.cpuset_cpus
                )
                if given.get(instance.id, limits if as_created else None) != limits:
                    await self._kubelet.runtime.set_resources(instance.id, limits)
                self.limits[instance.id] = limits
