"""Shows the lab's programs in kube-system, where kubeadm's clusters have theirs, and with the same labels."""

import asyncio
from collections.abc import Callable, Sequence

from kubekit.api.core_v1 import ContainerState, ContainerStatus, Pod, PodCondition, PodStatus
from kubekit.api.resources import PODS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import background, gather_all
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubekit.component_helpers.process_pods import LOG_FILE, MIRROR, NAMESPACE, PROCESS
from kubeling.lab.programs.processes import Process
from kubeling.lab.programs.table import programs_on

log = get_logger(__name__)

_NO_IMAGE = "none-it-is-a-process"
# Upstream runs these as add-ons, which have another label than the control plane's programs.
_ADD_ONS = ("kube-proxy", "kube-dns")
_CHECK_SECONDS = 0.5
_PAUSE_AFTER_FAILURE = 5


class ProcessPods:
    def __init__(self, client: Client, processes: Callable[[], Sequence[Process]]) -> None:
        self._client = client
        self._processes = processes
        self._pods = Informer(client, PODS, NAMESPACE, labels=f"{PROCESS}=true")
        self.first_try_made = asyncio.Event()

    async def run(self) -> None:
        async with background(self._pods.run()):
            await self._pods.synced.wait()
            while True:
                pause = _CHECK_SECONDS
                try:
                    await self._sync()
                except ApiError as error:  # the API server may be the very program that is stopped
                    log.v(2).info("Could not show the programs as pods", err=str(error))
                    pause = _PAUSE_AFTER_FAILURE
                self.first_try_made.set()
                await asyncio.sleep(pause)

    async def _sync(self) -> None:
        shown = {_pod_name(process): process for process in self._processes() if not process.left_out}
        for pod in self._pods.all():
            if pod["metadata"]["name"] not in shown:
                await self._client.delete(PODS, NAMESPACE, pod["metadata"]["name"], grace_seconds=0)
        await gather_all(map(self._show, shown.values()))

    async def _show(self, process: Process) -> None:
        pod = self._pods.get(NAMESPACE, _pod_name(process)) or await self._client.create(
            PODS, pod_for(process)
        )
        status = status_for(process, clock.timestamp())
        if _gist(pod.get("status", {})) != _gist(status):
            changed: Pod = {**pod, "status": {**pod.get("status", {}), **status}}
            await self._client.update(PODS, changed, "status")


def pod_for(process: Process) -> Pod:
    program = process.command.program
    labels = {PROCESS: "true", "component": program}
    if program in _ADD_ONS:
        labels["k8s-app"] = program
    elif program not in {each.name for each in programs_on("node", "hollow")}:
        labels["tier"] = "control-plane"
    return {
        "metadata": {
            "namespace": NAMESPACE,
            "name": _pod_name(process),
            "labels": labels,
            "annotations": {MIRROR: "process", LOG_FILE: process.log.name},
        },
        "spec": {
            "nodeName": f"{_host_name(process)}.lab",
            "hostNetwork": True,
            "terminationGracePeriodSeconds": 0,  # there is no kubelet to confirm its end
            "tolerations": [{"operator": "Exists"}],
            "containers": [{"name": program, "image": _NO_IMAGE}],
        },
    }


def status_for(process: Process, now: str) -> PodStatus:
    is_running = process.pid is not None
    reason = "Stopped" if process.describe()["state"] == "stopped" else "CrashLoopBackOff"
    state: ContainerState = {"running": {"startedAt": now}} if is_running else {"waiting": {"reason": reason}}
    container: ContainerStatus = {
        "name": process.command.program,
        "image": _NO_IMAGE,
        "imageID": "",
        "containerID": f"process://{process.pid or 0}",
        "ready": is_running,
        "started": is_running,
        "restartCount": process.restarts,
        "state": state,
    }
    conditions: list[PodCondition] = [
        {"type": name, "status": str(is_running), "lastTransitionTime": now}
        for name in ("ContainersReady", "Ready")
    ]
    return {"phase": "Running", "conditions": conditions, "containerStatuses": [container]}


def _gist(status: PodStatus) -> list[object]:
    """All but the times."""
    return [
        (each.get("containerID"), each["restartCount"], each.get("state", {}).get("waiting"))
        for each in status.get("containerStatuses", ())
    ]


def _host_name(process: Process) -> str:
    host, slash, _ = process.name.partition("/")
    return host if slash else "control"


def _pod_name(process: Process) -> str:
    return f"{process.command.program}-{_host_name(process)}"
