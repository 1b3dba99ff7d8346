"""What to do next for a pod: a pure function of its spec, the runtime's state, its probes and the time.

A pod is a *sandbox*, which holds its network namespace and its address, and containers inside that. They come in
order: the sandbox, then each init container to its end, then all the others. A container that has exited is never
started again. A new *instance* of it is made, after a pause that doubles with each crash. That pause is what
`CrashLoopBackOff` means.

Nothing here does I/O, so every rule can be tested with plain values. `actions.py` carries a plan out.

Upstream's twin is `computePodActions`, in pkg/kubelet/kuberuntime.
"""

import hashlib
import json
from dataclasses import dataclass, field
from typing import cast

from kubekit.api.core_v1 import Container, Pod, ResourceRequirements
from kubekit.apimachinery.objects import dig
from kubekit.component_helpers.pod_resources import stated
from kubekit.component_helpers.pods import containers_of, is_sidecar
from kubeling.kubelet.runtime.state import RESOURCES, RESTART_DELAY, SPEC_HASH, Instance, PodState

FIRST_RESTART_DELAY = 10
# A container that ran for this long has its crashes forgiven.
FORGIVEN_AFTER = 600


@dataclass
class Health:
    """What is known about running containers beyond the runtime's word, by instance ID."""

    started: set[str] = field(default_factory=set)
    ready: set[str] = field(default_factory=set)
    # The probe that failed: "livenessProbe" or "startupProbe".
    failed: dict[str, str] = field(default_factory=dict)
    # Stopped by us in order to be started again, whatever their exit code.
    replaced: set[str] = field(default_factory=set)

    def has_started(self, container: Container, instance: Instance | None) -> bool:
        return bool(
            instance and instance.running and ("startupProbe" not in container or instance.id in self.started)
        )

    def is_ready(self, container: Container, instance: Instance | None) -> bool:
        passes = "readinessProbe" not in container or (instance is not None and instance.id in self.ready)
        return passes and self.has_started(container, instance)


@dataclass(frozen=True)
class Stop:
    instance: Instance
    why: str
    restart: bool
    grace_seconds: int | None = None  # None for the pod's


@dataclass
class Plan:
    new_sandbox: bool = False
    stop: list[Stop] = field(default_factory=list)
    start: list[Container] = field(default_factory=list)
    # By container name: the time at which its crash backoff ends.
    backing_off: dict[str, float] = field(default_factory=dict)


def ephemeral_containers(pod: Pod) -> list[Container]:
    return cast(list[Container], pod["spec"].get("ephemeralContainers", []))


def all_containers(pod: Pod) -> list[Container]:
    return [*containers_of(pod["spec"]), *ephemeral_containers(pod)]


def spec_hash(container: Container) -> str:
    """A digest of the only fields of a container that can change in a pod and need a restart."""
    return hashlib.sha256(f"{container['name']} {container['image']}".encode()).hexdigest()[:16]


def will_restart(pod: Pod, container: Container, exited: Instance, health: Health) -> bool:
    """Whether an instance that has exited gets a successor. Not for an init container that succeeded."""
    policy = container.get("restartPolicy", pod["spec"]["restartPolicy"])
    return (
        exited.id in health.replaced
        or policy == "Always"
        or (policy == "OnFailure" and exited.exit_code != 0)
    )


def restart_delay(container: Container, exited: Instance) -> float:
    """How long after its exit this instance may be replaced."""
    ran_for = exited.finished_at - exited.started_at if exited.started_at else 0
    if ran_for > FORGIVEN_AFTER or exited.annotations.get(SPEC_HASH) != spec_hash(container):
        return 0
    return float(exited.annotations.get(RESTART_DELAY, 0))


def next_restart_delay(container: Container, previous: Instance | None, longest: float) -> float:
    """The pause after the next crash. The first restart is at once; then 10 s, 20 s and so on."""
    return min(max(2 * restart_delay(container, previous), FIRST_RESTART_DELAY), longest) if previous else 0


def is_initialized(pod: Pod, state: PodState) -> bool:
    """Whether an ordinary container has run in the newest sandbox."""
    latest = (state.latest(container["name"]) for container in pod["spec"]["containers"])
    return any(instance and state.sandbox and instance.sandbox_id == state.sandbox.id for instance in latest)


def plan_pod(pod: Pod, state: PodState, health: Health, now: float) -> Plan:
    """The next step for a pod that has not finished. After acting on it, read the state and ask again."""
    plan = Plan()
    sandbox = state.live_sandbox
    if sandbox is None or not (sandbox.addresses or pod["spec"].get("hostNetwork")):
        restart = pod["spec"]["restartPolicy"] != "Never"
        plan.stop = [
            Stop(instance, "Pod sandbox changed, it will be killed and re-created.", restart)
            for instance in state.alive
        ]
        plan.new_sandbox = not plan.stop
        return plan

    def tend(container: Container) -> None:
        """Starts, stops or restarts one container, as it needs."""
        instance = state.latest(container["name"])
        if instance is None:
            plan.start.append(container)
        elif instance.state != "exited":
            if stop := _reason_to_stop(pod, container, instance, health):
                plan.stop.append(stop)
        elif will_restart(pod, container, instance, health):
            due = instance.finished_at + restart_delay(container, instance)
            if due > now:
                plan.backing_off[container["name"]] = due
            else:
                plan.start.append(container)

    plan.start += [
        container for container in ephemeral_containers(pod) if not state.latest(container["name"])
    ]
    initialized = is_initialized(pod, state)
    for container in pod["spec"].get("initContainers", ()):
        instance = state.latest(container["name"])
        if is_sidecar(container):
            tend(container)
            if not initialized and not health.has_started(container, instance):
                return plan
        elif initialized:
            continue
        elif instance is None or instance.sandbox_id != sandbox.id:  # each sandbox is initialised anew
            plan.start.append(container)
            return plan
        elif instance.state != "exited" or instance.exit_code != 0 or instance.id in health.replaced:
            tend(container)
            return plan
    for container in pod["spec"]["containers"]:
        tend(container)
    return plan


def _reason_to_stop(pod: Pod, container: Container, instance: Instance, health: Health) -> Stop | None:
    """Why a running instance must go, if it must."""
    name = container["name"]
    if instance.state == "unknown":
        return Stop(instance, f"Container {name} is in an unknown state", restart=True)
    if instance.annotations.get(SPEC_HASH) != spec_hash(container):
        return Stop(instance, f"Container {name} definition changed, will be restarted", restart=True)
    if _resize_needs_restart(container, json.loads(instance.annotations.get(RESOURCES, "{}"))):
        return Stop(instance, f"Container {name} resize requires restart", restart=True)
    if probe := health.failed.get(instance.id):
        restart = container.get("restartPolicy", pod["spec"]["restartPolicy"]) != "Never"
        why = f"Container {name} failed {probe.removesuffix('Probe')} probe"
        if restart:
            why += ", will be restarted"
        return Stop(instance, why, restart, dig(container, probe, "terminationGracePeriodSeconds"))
    return None


def _resize_needs_restart(container: Container, started_with: ResourceRequirements) -> bool:
    before: Container = {"resources": started_with}
    return any(
        stated(container, side, policy["resourceName"]) != stated(before, side, policy["resourceName"])
        for policy in container.get("resizePolicy", ())
        for side in ("requests", "limits")
        if policy["restartPolicy"] == "RestartContainer"
    )
