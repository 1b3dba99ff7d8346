"""A CRI runtime that runs nothing. Every image exists, and every sandbox and container starts at once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from ipaddress import IPv4Network
from typing import Any

from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Pod
from kubekit.apimachinery import alarms, chance, clock
from kubekit.rpc.errors import Status
from kubeling.kubelet.hollow.directions import Directions
from kubeling.kubelet.hollow.script import Ending, ending_of
from kubeling.kubelet.hollow.throttle import Throttle
from kubeling.kubelet.runtime.connection import RuntimeFailure
from kubeling.kubelet.runtime.state import POD_UID

# So that a pod with runAsNonRoot starts.
_IMAGE_USER = 65532
_POWER_CUT = Ending(255, message="the node lost its power")


@dataclass
class _Container:
    status: cri.ContainerStatus
    timer: alarms.Alarm | None = None


@dataclass
class _Sandbox:
    status: cri.PodSandboxStatus
    containers: dict[str, _Container] = field(default_factory=dict)
    saved_pod: Pod | None = None

    @property
    def pod_uid(self) -> str:
        return self.status.metadata.uid


class HollowRuntime:
    """A `Connection`. It outlasts its kubelet, as a real runtime does."""

    def __init__(self, throttle: Throttle, directions: Directions) -> None:
        self.directions = directions
        self._throttle = throttle
        # Set by the kubelet of the moment: where pods are found, and who is told of an exit.
        self.find_pod: Callable[[str], Pod | None] = lambda _: None
        self.changed: Callable[[str], None] = lambda _: None
        self._pod_range: IPv4Network | None = None
        self._addresses_given = 0
        self._by_pod: dict[str, dict[str, _Sandbox]] = {}
        # By sandbox ID, and by the ID of each container in it.
        self._by_id: dict[str, _Sandbox] = {}

    async def call(self, method: str, request: Any, timeout: float) -> Any:
        if method not in _METHODS:
            raise RuntimeFailure(f"a hollow node has no {method}", Status.UNIMPLEMENTED)
        # Every sync of a pod begins with this call.
        if method == "ListPodSandbox" and (pod_uid := request.filter.label_selector.get(POD_UID)):
            await self._throttle.wait(is_new=pod_uid not in self._by_pod)
        return _METHODS[method](self, request)

    def pod_of(self, container_id: str) -> Pod | None:
        return self.find_pod(self._sandbox(container_id).pod_uid)

    def remember(self, pod: Pod) -> None:
        """For as long as it has a sandbox."""
        for sandbox in self._sandboxes(pod["metadata"]["uid"]):
            sandbox.saved_pod = pod

    def recall(self, pod_uid: str) -> Pod | None:
        sandboxes = self._sandboxes(pod_uid)
        return sandboxes[-1].saved_pod if sandboxes else None

    def review(self, is_concerned: Callable[[Pod], bool]) -> None:
        """Has the kubelet look at these pods again, since their directions have changed."""
        for uid in self._by_pod:
            if (pod := self.find_pod(uid)) and is_concerned(pod):
                self._tell(uid)

    def cut_power(self) -> None:
        for sandbox in self._sandboxes(""):
            self._end_sandbox(sandbox, _POWER_CUT)

    def _status(self, _: cri.StatusRequest) -> cri.StatusResponse:
        network = cri.RuntimeCondition(
            type="NetworkReady", status=bool(self._pod_range), message="the Node has no podCIDR"
        )
        conditions = [cri.RuntimeCondition(type="RuntimeReady", status=True), network]
        return cri.StatusResponse(status=cri.RuntimeStatus(conditions=conditions))

    def _set_pod_range(self, request: cri.UpdateRuntimeConfigRequest) -> None:
        cidr = request.runtime_config.network_config.pod_cidr
        self._pod_range = IPv4Network(cidr) if "." in cidr else None

    def _image_status(self, request: cri.ImageStatusRequest) -> cri.ImageStatusResponse:
        return cri.ImageStatusResponse(
            image=cri.Image(id=request.image.image, uid=cri.Int64Value(value=_IMAGE_USER))
        )

    def _run_sandbox(self, request: cri.RunPodSandboxRequest) -> cri.RunPodSandboxResponse:
        config = request.config
        on_host_network = config.linux.security_context.namespace_options.network == cri.NODE
        status = cri.PodSandboxStatus(
            id=chance.source().randbytes(32).hex(),
            metadata=config.metadata,
            state=cri.SANDBOX_READY,
            created_at=self._nanoseconds(),
            network=cri.PodSandboxNetworkStatus(ip="" if on_host_network else self._free_address()),
            labels={POD_UID: config.metadata.uid},
        )
        sandbox = self._by_id[status.id] = _Sandbox(status)
        self._by_pod.setdefault(sandbox.pod_uid, {})[status.id] = sandbox
        return cri.RunPodSandboxResponse(pod_sandbox_id=status.id)

    def _list_sandboxes(self, request: cri.ListPodSandboxRequest) -> cri.ListPodSandboxResponse:
        statuses = (s.status for s in self._sandboxes(request.filter.label_selector.get(POD_UID, "")))
        return cri.ListPodSandboxResponse(
            items=[
                cri.PodSandbox(
                    id=s.id, metadata=s.metadata, state=s.state, created_at=s.created_at, labels=s.labels
                )
                for s in statuses
            ]
        )

    def _sandbox_status(self, request: cri.PodSandboxStatusRequest) -> cri.PodSandboxStatusResponse:
        return cri.PodSandboxStatusResponse(status=self._sandbox(request.pod_sandbox_id).status)

    def _stop_sandbox(self, request: cri.StopPodSandboxRequest) -> None:
        self._end_sandbox(self._sandbox(request.pod_sandbox_id), Ending(137))

    def _remove_sandbox(self, request: cri.RemovePodSandboxRequest) -> None:
        sandbox = self._sandbox(request.pod_sandbox_id)
        for known_id in sandbox.status.id, *sandbox.containers:
            del self._by_id[known_id]
        del self._by_pod[sandbox.pod_uid][sandbox.status.id]
        if not self._by_pod[sandbox.pod_uid]:
            del self._by_pod[sandbox.pod_uid]

    def _create_container(self, request: cri.CreateContainerRequest) -> cri.CreateContainerResponse:
        config = request.config
        sandbox = self._sandbox(request.pod_sandbox_id)
        status = cri.ContainerStatus(
            id=chance.source().randbytes(32).hex(),
            metadata=config.metadata,
            state=cri.CONTAINER_CREATED,
            created_at=self._nanoseconds(),
            image=config.image,
            image_ref=config.image.image,
            labels=config.labels,
            annotations=config.annotations,
        )
        sandbox.containers[status.id] = _Container(status)
        self._by_id[status.id] = sandbox
        return cri.CreateContainerResponse(container_id=status.id)

    def _start_container(self, request: cri.StartContainerRequest) -> None:
        status = self._container(request.container_id).status
        status.state = cri.CONTAINER_RUNNING
        status.started_at = self._nanoseconds()

    def _list_containers(self, request: cri.ListContainersRequest) -> cri.ListContainersResponse:
        answer = cri.ListContainersResponse()
        for sandbox in self._sandboxes(request.filter.label_selector.get(POD_UID, "")):
            for container in sandbox.containers.values():
                self._follow_script(sandbox, container)
                status = container.status
                answer.containers.add(
                    id=status.id,
                    pod_sandbox_id=sandbox.status.id,
                    metadata=status.metadata,
                    state=status.state,
                    created_at=status.created_at,
                    labels=status.labels,
                )
        return answer

    def _container_status(self, request: cri.ContainerStatusRequest) -> cri.ContainerStatusResponse:
        return cri.ContainerStatusResponse(status=self._container(request.container_id).status)

    def _stop_container(self, request: cri.StopContainerRequest) -> None:
        self._end(self._container(request.container_id), Ending(0))

    def _remove_container(self, request: cri.RemoveContainerRequest) -> None:
        self._end(self._container(request.container_id), Ending(137))
        del self._by_id.pop(request.container_id).containers[request.container_id]

    def _follow_script(self, sandbox: _Sandbox, container: _Container) -> None:
        """The kubelet lists a pod's containers whenever the pod changes, so this sees every new annotation."""
        status = container.status
        pod = self.find_pod(sandbox.pod_uid)
        if status.state != cri.CONTAINER_RUNNING or not pod:
            return
        if ending := ending_of(pod, status.metadata.name, self.directions):
            left = status.started_at / 1e9 + ending.after - clock.now()
            if container.timer:
                container.timer.cancel()
            if left > 0.001:
                container.timer = alarms.call_later(left, partial(self._tell, sandbox.pod_uid), punctual=True)
            else:
                self._end(container, ending)
                self._tell(sandbox.pod_uid)

    def _tell(self, pod_uid: str) -> None:
        self.changed(pod_uid)

    def _end(self, container: _Container, ending: Ending) -> None:
        status = container.status
        if container.timer:
            container.timer.cancel()
        if status.state != cri.CONTAINER_EXITED:
            status.state = cri.CONTAINER_EXITED
            status.finished_at = self._nanoseconds()
            status.exit_code = ending.exit_code
            status.message = ending.message
            status.reason = "Error" if ending.exit_code else "Completed"

    def _end_sandbox(self, sandbox: _Sandbox, ending: Ending) -> None:
        sandbox.status.state = cri.SANDBOX_NOTREADY
        sandbox.status.network.ip = ""
        for container in sandbox.containers.values():
            self._end(container, ending)

    def _free_address(self) -> str:
        """In turn, so that an address is not given again at once."""
        taken = {sandbox.status.network.ip for sandbox in self._sandboxes("")}
        usable = self._pod_range.num_addresses - 3 if self._pod_range else 0
        for _ in range(usable):
            assert self._pod_range
            address = str(self._pod_range[2 + self._addresses_given % usable])
            self._addresses_given += 1
            if address not in taken:
                return address
        raise RuntimeFailure(f"no address is free in the node's range, {self._pod_range}")

    def _sandboxes(self, pod_uid: str) -> list[_Sandbox]:
        groups = [self._by_pod.get(pod_uid, {})] if pod_uid else self._by_pod.values()
        return [sandbox for group in groups for sandbox in group.values()]

    def _sandbox(self, own_or_container_id: str) -> _Sandbox:
        if own_or_container_id not in self._by_id:
            raise RuntimeFailure(f"{own_or_container_id} not found", Status.NOT_FOUND)
        return self._by_id[own_or_container_id]

    def _container(self, container_id: str) -> _Container:
        return self._sandbox(container_id).containers[container_id]

    def _nanoseconds(self) -> int:
        return int(clock.now() * 1e9)


_METHODS: dict[str, Callable[[HollowRuntime, Any], object]] = {
    "Status": HollowRuntime._status,
    "UpdateRuntimeConfig": HollowRuntime._set_pod_range,
    "ImageStatus": HollowRuntime._image_status,
    "ListImages": lambda *_: cri.ListImagesResponse(),
    "PullImage": lambda *_: None,
    "RunPodSandbox": HollowRuntime._run_sandbox,
    "ListPodSandbox": HollowRuntime._list_sandboxes,
    "PodSandboxStatus": HollowRuntime._sandbox_status,
    "StopPodSandbox": HollowRuntime._stop_sandbox,
    "RemovePodSandbox": HollowRuntime._remove_sandbox,
    "CreateContainer": HollowRuntime._create_container,
    "StartContainer": HollowRuntime._start_container,
    "ListContainers": HollowRuntime._list_containers,
    "ContainerStatus": HollowRuntime._container_status,
    "UpdateContainerResources": lambda *_: None,
    "StopContainer": HollowRuntime._stop_container,
    "RemoveContainer": HollowRuntime._remove_container,
}
