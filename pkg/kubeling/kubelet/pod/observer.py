"""Reading a pod's state from the runtime, with what the runtime does not know or has forgotten."""

import contextlib
import dataclasses

from kubekit.api.core_v1 import Pod
from kubeling.kubelet.paths import PodPaths
from kubeling.kubelet.pod.plan import Health, all_containers
from kubeling.kubelet.pod.status import container_statuses, instances_in
from kubeling.kubelet.runtime.client import Runtime
from kubeling.kubelet.runtime.logs import log_tail
from kubeling.kubelet.runtime.state import Instance, PodState

_MESSAGE_BYTES = 4096
_MESSAGE_BYTES_PER_POD = 12 * 1024
_LOG_TAIL_LINES = 80
_LOG_TAIL_BYTES = 2048


def inherited(pod: Pod, now: float) -> tuple[PodState, Health]:
    """What the pod's status says that an earlier kubelet knew, so that a restart changes nothing."""
    health = Health()
    for entry in container_statuses(pod.get("status", {})):
        instance_id = entry.get("containerID", "").partition("://")[2]
        health.started |= {instance_id} if entry.get("started") else set()
        health.ready |= {instance_id} if entry["ready"] else set()
    return PodState(instances=tuple(instances_in(pod.get("status", {}), now))), health


async def observe(runtime: Runtime, pod: Pod, paths: PodPaths, known: PodState, now: float) -> PodState:
    # Those that were inherited have no sandbox, and are only a guess.
    trusted = PodState(
        known.sandboxes, tuple(instance for instance in known.instances if instance.sandbox_id)
    )
    state = await runtime.pod_state(pod["metadata"]["uid"], trusted)
    instances = []
    for instance in state.instances:
        if instance.state == "created":  # its start was interrupted
            await runtime.remove_container(instance.id)
        elif instance.state == "exited" and instance not in trusted.instances:
            instances.append(_with_message(pod, paths, instance))
        else:
            instances.append(instance)
    # Without its last run a container would be taken for new, and be started again.
    for name in sorted({instance.name for instance in known.instances}):
        last = known.latest(name)
        if last and all(instance.attempt < last.attempt for instance in instances if instance.name == name):
            lost = dataclasses.replace(
                last, state="exited", exit_code=137, reason="ContainerStatusUnknown", finished_at=now
            )
            instances.insert(0, last if last.state == "exited" else lost)
    return PodState(state.sandboxes, tuple(instances))


def _with_message(pod: Pod, paths: PodPaths, exited: Instance) -> Instance:
    containers = all_containers(pod)
    text = ""
    limit = min(_MESSAGE_BYTES, _MESSAGE_BYTES_PER_POD // len(containers))
    policy = next((c["terminationMessagePolicy"] for c in containers if c["name"] == exited.name), None)
    with contextlib.suppress(OSError):
        with paths.termination_message(exited.name, exited.attempt).open("rb") as file:
            file.seek(max(0, file.seek(0, 2) - limit))
            text = file.read().decode(errors="replace")
        if not text and exited.exit_code != 0 and policy == "FallbackToLogsOnError":
            text = log_tail(
                paths.log(exited.name, exited.attempt), _LOG_TAIL_LINES, min(limit, _LOG_TAIL_BYTES)
            )
    return dataclasses.replace(exited, message=": ".join(filter(None, [exited.message, text])))
