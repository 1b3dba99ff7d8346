"""Carrying out a plan: making a pod's sandbox, and starting and stopping its containers.

The kubelet runs no container itself. It asks the container runtime, through a gRPC interface called the CRI. For a
sandbox, the runtime makes the namespaces and has a CNI plugin give them an address. For a container, the kubelet
pulls the image, works out the environment and the mounts, and then has it created and started.

Each step is also recorded as an event. Those are the lines at the end of `kubectl describe pod`.

Upstream's twin is `kubeGenericRuntimeManager`, with `createPodSandbox`, `startContainer` and `killContainer`.
"""

import asyncio
import contextlib
import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Container, EphemeralContainer, Pod, Secret
from kubekit.api.resources import RUNTIME_CLASSES, SECRETS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.objects import MAX_INT32, AnyObject
from kubekit.apimachinery.tasks import gather_all
from kubekit.component_helpers.pods import is_sidecar
from kubeling.kubelet.context import KubeletContext
from kubeling.kubelet.paths import PodPaths
from kubeling.kubelet.pod import dns, specs, unsupported
from kubeling.kubelet.pod.environment import environment_of
from kubeling.kubelet.pod.plan import all_containers
from kubeling.kubelet.probes.checks import CheckFailed, Subject
from kubeling.kubelet.problems import Problem
from kubeling.kubelet.runtime.connection import RuntimeFailure
from kubeling.kubelet.runtime.images import PullHistory
from kubeling.kubelet.runtime.state import Instance, PodState
from kubeling.kubelet.volumes.manager import PodVolumes

# A container always gets this long between SIGTERM and SIGKILL, even when its hook used up its time.
MINIMUM_GRACE = 2
_POST_START_SECONDS = 3600
_LISTS: Sequence[Literal["containers", "initContainers", "ephemeralContainers"]] = (
    "containers",
    "initContainers",
    "ephemeralContainers",
)
# By why a container waits for its image: the reason of the event that has the details.
_IMAGE_EVENTS = {
    "ErrImagePull": "Failed",
    "ImagePullBackOff": "BackOff",
    "ErrImageNeverPull": "ErrImageNeverPull",
    "InvalidImageName": "InspectFailed",
}


class PodActions:
    """What can be done to one pod. Each method takes it with its current status, which has its addresses."""

    def __init__(self, kubelet: KubeletContext, paths: PodPaths, volumes: PodVolumes) -> None:
        self._kubelet = kubelet
        self._runtime = kubelet.runtime
        self._paths = paths
        self._volumes = volumes
        self._pulls = PullHistory()
        self._pre_stop_begun: set[str] = set()

    def normal(self, pod: Pod, container_name: str, reason: str, message: str) -> None:
        self._kubelet.events.normal(pod, reason, message, _field_path(pod, container_name))

    def warning(self, pod: Pod, container_name: str, reason: str, message: str) -> None:
        self._kubelet.events.warning(pod, reason, message, _field_path(pod, container_name))

    def could_not_start(self, pod: Pod, container_name: str, problem: Problem) -> None:
        """Trouble with an image draws two events: its details, and the word that `kubectl get pods` shows."""
        summary = problem.message
        if reason := _IMAGE_EVENTS.get(problem.reason):
            record = self.normal if reason == "BackOff" else self.warning
            record(pod, container_name, reason, problem.message)
            summary = problem.reason
        self.warning(pod, container_name, "Failed", f"Error: {summary}")

    async def replace_sandbox(self, pod: Pod, state: PodState) -> None:
        """Makes the pod's sandbox, in place of any that it had. Raises Problem."""
        unsupported.check_sandbox(pod["spec"])
        try:
            if state.sandbox:
                self.normal(
                    pod, "", "SandboxChanged", "Pod sandbox changed, it will be killed and re-created."
                )
            await self.stop_sandboxes(state)
            handler = ""
            if runtime_class := pod["spec"].get("runtimeClassName"):
                found = await self._kubelet.objects.client.get(RUNTIME_CLASSES, "", runtime_class)
                handler = found["handler"]
            self._kubelet.files.make_log_folder(self._paths)
            attempt = state.sandbox.attempt + 1 if state.sandbox else 0
            config = self._sandbox_config(pod, attempt, complain=True)
            await self._runtime.run_sandbox(config, handler)
        except (OSError, ApiError) as error:
            raise Problem("FailedCreatePodSandBox", f"Failed to create pod sandbox: {error}") from None

    async def stop_sandboxes(self, state: PodState) -> None:
        """Stops the pod's sandboxes. Dead ones too, which gives their addresses back."""
        for sandbox in state.sandboxes:
            await self._runtime.stop_sandbox(sandbox.id)

    async def start(self, pod: Pod, container: Container, state: PodState) -> str:
        """Makes and starts a new instance of a container. Returns its ID. Raises Problem."""
        kubelet = self._kubelet
        name = container["name"]
        sandbox = state.live_sandbox
        assert sandbox
        unsupported.check_container(container)
        report = partial(self.normal, pod, name)
        image = await kubelet.images.ensure(container, partial(self._pull_secrets, pod), self._pulls, report)
        environment = await environment_of(pod, container, kubelet.objects, kubelet.node.allocatable)
        config = specs.container_config(kubelet, pod, container, state, image, environment)
        config.mounts.extend(await self._volumes.mounts_of(container, environment))
        await kubelet.devices.grant(pod, container, config)
        try:
            kubelet.files.add_to_container(self._paths, pod, container, config, sandbox.addresses)
            instance_id = await self._runtime.create_container(
                sandbox.id, config, self._sandbox_config(pod, sandbox.attempt)
            )
        except OSError as error:
            raise Problem("CreateContainerError", str(error)) from None
        report("Created", f"Created container: {name}")
        try:
            await self._runtime.start_container(instance_id)
        except RuntimeFailure as failure:
            raise Problem("RunContainerError", str(failure), 1) from None
        report("Started", f"Started container {name}")
        kubelet.files.link_log(self._paths, pod, name, config.metadata.attempt, instance_id)
        if failure_text := await self._run_hook(
            pod, container, instance_id, "postStart", _POST_START_SECONDS
        ):
            await self.stop(
                pod,
                await self._runtime.instance(instance_id),
                "FailedPostStartHook",
                pod["spec"]["terminationGracePeriodSeconds"],
            )
            raise Problem("PostStartHookError", failure_text, 1)
        return instance_id

    async def stop(self, pod: Pod, instance: Instance, why: str, grace: float) -> None:
        """Runs the preStop hook, sends SIGTERM, and sends SIGKILL when the grace period is over."""
        deadline = clock.monotonic() + grace
        await self._pre_stop(pod, instance, why, grace)
        await self._signal(instance, deadline)

    async def stop_all(self, pod: Pod, alive: Sequence[Instance], grace: float) -> None:
        """Stops a whole pod's containers. Sidecars are signalled after the rest have ended, the last first."""
        deadline = clock.monotonic() + grace
        sidecars = [
            container["name"] for container in pod["spec"].get("initContainers", ()) if is_sidecar(container)
        ]
        last = sorted(
            (i for i in alive if i.name in sidecars), key=lambda instance: -sidecars.index(instance.name)
        )

        async def begin(instance: Instance) -> None:
            await self._pre_stop(pod, instance, f"Stopping container {instance.name}", grace)
            if instance not in last:
                await self._signal(instance, deadline)

        await gather_all(map(begin, alive))
        for instance in last:
            await self._signal(instance, deadline)

    async def _pre_stop(self, pod: Pod, instance: Instance, why: str, grace: float) -> None:
        if instance.id in self._pre_stop_begun:
            return
        self._pre_stop_begun.add(instance.id)
        self.normal(pod, instance.name, "Killing", why)
        for container in all_containers(pod):
            if container["name"] == instance.name and grace > 0:
                await self._run_hook(pod, container, instance.id, "preStop", math.ceil(min(grace, MAX_INT32)))

    async def _signal(self, instance: Instance, deadline: float) -> None:
        left = min(deadline - clock.monotonic(), MAX_INT32)  # the runtime counts in nanoseconds
        await self._runtime.stop_container(instance.id, max(MINIMUM_GRACE, round(left)))
        self._pre_stop_begun.discard(instance.id)

    async def _run_hook(
        self,
        pod: Pod,
        container: Container,
        instance_id: str,
        hook: Literal["postStart", "preStop"],
        seconds: int,
    ) -> str | None:
        """Runs a postStart or preStop hook, if there is one. Returns what went wrong."""
        action: AnyObject | None = container.get("lifecycle", {}).get(hook)
        try:
            if action and "sleep" in action:
                await asyncio.sleep(min(action["sleep"]["seconds"], seconds))
            elif action and "tcpSocket" in action:
                raise CheckFailed("a tcpSocket hook is not supported")
            elif action:
                subject = Subject(container, instance_id, pod["status"].get("podIP", ""))
                await self._kubelet.checker.check(action, subject, seconds, is_hook=True)
        except (CheckFailed, RuntimeFailure) as failure:
            title = f"{hook[0].upper()}{hook[1:]}Hook"
            # The output stays out of the event: it may hold secrets.
            self.warning(pod, container["name"], f"Failed{title}", f"{title} failed")
            return f"{title} failed: {failure}"
        return None

    def _sandbox_config(self, pod: Pod, attempt: int, *, complain: bool = False) -> cri.PodSandboxConfig:
        settings = self._kubelet.config.pods
        resolver = dns.resolver_of(pod, settings, dns.node_resolver(settings))
        for complaint in resolver.trim():
            if complain:
                self.warning(pod, "", "DNSConfigForming", complaint)
        if complain and dns.wants_cluster_dns(pod) and not settings.cluster_dns:
            self.warning(
                pod,
                "",
                "MissingClusterDNS",
                "The kubelet has no --cluster-dns, so the pod gets the node's resolver.",
            )
        return specs.sandbox_config(self._kubelet, pod, attempt, resolver)

    async def _pull_secrets(self, pod: Pod) -> list[Secret]:
        secrets = []
        for name in filter(
            None, (reference.get("name") for reference in pod["spec"].get("imagePullSecrets", ()))
        ):
            secret = None
            with contextlib.suppress(ApiError):
                secret = await self._kubelet.objects.watched(pod, SECRETS, name)
            if secret:
                secrets.append(secret)
            else:
                message = f"The image pull secret {name} cannot be read, so the pull may fail."
                self.warning(pod, "", "FailedToRetrieveImagePullSecret", message)
        return secrets


def _field_path(pod: Pod, container_name: str) -> str:
    for name in _LISTS:
        containers: Sequence[Container | EphemeralContainer] = pod["spec"].get(name, ())
        if any(container["name"] == container_name for container in containers):
            return f"spec.{name}{{{container_name}}}"
    return ""
