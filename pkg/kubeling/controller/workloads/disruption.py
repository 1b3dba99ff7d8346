"""Disruption budgets: how many pods may be evicted right now. The API server spends what we allow."""

from collections.abc import Iterator, Mapping
from typing import Any

from kubekit.api.core_v1 import Pod
from kubekit.api.meta_v1 import Condition, OwnerReference
from kubekit.api.policy_v1 import PodDisruptionBudget, PodDisruptionBudgetSpec, PodDisruptionBudgetStatus
from kubekit.api.resource import Resource
from kubekit.api.resources import (
    DEPLOYMENTS,
    POD_DISRUPTION_BUDGETS,
    PODS,
    REPLICA_SETS,
    REPLICATION_CONTROLLERS,
    STATEFUL_SETS,
)
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ApiError, NotFound
from kubekit.apimachinery.objects import (
    AnyObject,
    condition_of,
    controller_of,
    dig,
    is_terminating,
    key_of,
    labels_of,
    with_condition,
)
from kubekit.apimachinery.times import parse_time
from kubekit.component_helpers.pods import is_active, is_ready
from kubekit.controller import Context, Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.dependents import selector_of
from kubeling.controller.metadata import name_of, namespace_of, uid_of
from kubeling.controller.pods import mark_pod
from kubeling.controller.workloads.scales import Scales
from kubeling.controller.workloads.templates import scaled

# An eviction that was granted, but has not led to a deletion in this time, is taken to have failed.
_DELETION_SECONDS = 120


class DisruptionController(Controller[PodDisruptionBudget]):
    rules = (
        "read on deployments in apps extensions",
        "read on replicasets in apps extensions",
        "read on replicationcontrollers",
        "read on poddisruptionbudgets in policy",
        "read on statefulsets in apps",
        "update on poddisruptionbudgets/status in policy",
        "patch update on pods/status",
        "get on */scale in *",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, POD_DISRUPTION_BUDGETS)
        self._scales = Scales(self.client)
        self._pods = self.follow(
            PODS,
            self._covering,
            only=lambda pod: (labels_of(pod), controller_of(pod), is_ready(pod), is_terminating(pod)),
        )
        workloads: list[Resource[Any]] = [DEPLOYMENTS, REPLICA_SETS, REPLICATION_CONTROLLERS, STATEFUL_SETS]
        self._workloads = {
            (resource.api_version, resource.kind): self.follow(
                resource, self._beside, only=lambda each: each["spec"]["replicas"]
            )
            for resource in workloads
        }

    async def reconcile(self, budget: PodDisruptionBudget) -> None:
        selector = selector_of(budget)
        now = clock.now()
        pods = [
            pod for pod in self._pods.in_namespace(namespace_of(budget)) if selector.matches(labels_of(pod))
        ]
        self.space_out(budget, len(pods))
        if not pods:
            self.events.normal(budget, "NoPods", "No matching pods found")
        try:
            counts_itself = isinstance(budget["spec"].get("minAvailable"), int)
            expected = len(pods) if counts_itself else await self._intended_count(budget, pods)
        except ApiError as error:
            message = f"Failed to calculate the number of expected pods: {error}"
            self.events.warning(budget, "CalculateExpectedPodCountFailed", message)
            await self._report(budget, {**budget["status"], "disruptionsAllowed": 0}, str(error))
            raise
        living = {name_of(pod): pod for pod in pods if not is_terminating(pod)}
        granted: Mapping[str, str] = budget.get("status", {}).get("disruptedPods", {})
        waits = {
            name: parse_time(time) + _DELETION_SECONDS - now
            for name, time in granted.items()
            if name in living and time
        }
        doomed = {name: granted[name] for name, wait in waits.items() if wait > 0}
        for name in sorted(waits.keys() - doomed.keys()):
            self.events.warning(
                living[name],
                "NotDeleted",
                f"Pod was expected by PDB {key_of(budget)} to be deleted but it wasn't",
            )
        self.revisit(budget, min((waits[name] for name in doomed), default=None))
        healthy = sum(is_ready(pod) for name, pod in living.items() if name not in doomed)
        await self._report(budget, {**allowance(budget["spec"], expected, healthy), "disruptedPods": doomed})

    def _beside(self, obj: AnyObject) -> Iterator[str]:
        return map(key_of, self.cache.in_namespace(namespace_of(obj)))

    def _covering(self, pod: Pod) -> list[str]:
        budgets = self.cache.in_namespace(namespace_of(pod))
        return [key_of(budget) for budget in budgets if selector_of(budget).matches(labels_of(pod))]

    async def _intended_count(self, budget: PodDisruptionBudget, pods: list[Pod]) -> int:
        """How many pods their controllers mean to have. Those that exist may be too few already."""
        if unmanaged := sorted(name_of(pod) for pod in pods if not controller_of(pod)):
            message = f"Pods that no controller manages are not counted as expected: {', '.join(unmanaged)}"
            self.events.warning(budget, "UnmanagedPods", message)
        owners = {owner["uid"]: owner for owner in map(controller_of, pods) if owner}
        return sum(
            dict([await self._size_of(namespace_of(budget), owner) for owner in owners.values()]).values()
        )

    async def _size_of(self, namespace: str, owner: OwnerReference) -> tuple[str, int]:
        """The uid of the workload that decides how many pods there are, and that number."""
        workload: AnyObject | None
        if cache := self._workloads.get((owner["apiVersion"], owner["kind"])):
            workload = cache.get(namespace, owner["name"])
            parent = controller_of(workload) if workload and owner["kind"] == REPLICA_SETS.kind else None
            if parent and parent["kind"] == DEPLOYMENTS.kind:
                return await self._size_of(namespace, parent)
        else:
            _, workload = await self._scales.get(owner["apiVersion"], owner["kind"], namespace, owner["name"])
        if not workload or uid_of(workload) != owner["uid"]:
            raise NotFound(f'found no controller {owner["kind"]} "{owner["name"]}"')
        return owner["uid"], dig(workload, "spec", "replicas", default=0)

    async def _report(
        self, budget: PodDisruptionBudget, status: PodDisruptionBudgetStatus, error: str = ""
    ) -> None:
        allowed = status["disruptionsAllowed"] > 0
        generation = budget["metadata"]["generation"]
        condition: Condition = {
            "type": "DisruptionAllowed",
            "status": str(allowed),
            "reason": "SyncFailed" if error else "SufficientPods" if allowed else "InsufficientPods",
            "message": error,
            "observedGeneration": generation,
        }
        conditions = with_condition(
            (budget.get("status", {}).get("conditions") or ()), condition, clock.timestamp()
        )
        await self.write_status(
            budget, {**status, "conditions": conditions, "observedGeneration": generation}
        )


def allowance(spec: PodDisruptionBudgetSpec, expected: int, healthy: int) -> PodDisruptionBudgetStatus:
    if "maxUnavailable" in spec:
        desired = max(expected - scaled(spec["maxUnavailable"], expected, round_up=True), 0)
    elif "minAvailable" in spec:
        desired = scaled(spec["minAvailable"], expected, round_up=True)
    else:
        desired = expected = 0
    return {
        "expectedPods": expected,
        "currentHealthy": healthy,
        "desiredHealthy": desired,
        "disruptionsAllowed": max(healthy - desired, 0) if expected else 0,
    }


class StaleDisruptionController(Controller[Pod]):
    """Takes back the DisruptionTarget condition of a pod whose deletion never came."""

    rules = ("patch update on pods/status",)

    def __init__(self, context: Context) -> None:
        super().__init__(context, PODS)

    def concerns(self, old: Pod | None, new: Pod | None) -> bool:
        return new is not None and condition_of(new, "DisruptionTarget") is not None

    async def reconcile(self, pod: Pod) -> None:
        mark = condition_of(pod, "DisruptionTarget")
        if (
            not mark
            or mark["status"] != "True"
            or mark.get("reason") == "TerminationByKubelet"
            or not is_active(pod)
        ):
            return
        since = mark.get("lastTransitionTime") or pod["metadata"]["creationTimestamp"]
        if (left := parse_time(since) + _DELETION_SECONDS - clock.now()) > 0:
            self.revisit(pod, left)
        else:
            await mark_pod(
                self.client, pod, clock.timestamp(), {"type": "DisruptionTarget", "status": "False"}
            )
