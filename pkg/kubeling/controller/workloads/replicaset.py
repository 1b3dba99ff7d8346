"""The ReplicaSet controller: keeps so many copies of one pod. It is the plainest controller, and the one to read first.

It counts the pods that match the selector, and creates or deletes the difference. It does not care why one is
missing, so the same few lines make the first pods, scale up, and replace the pods of a lost node. The pods that it
makes have no node yet: that is the scheduler's business.

Each pod names its ReplicaSet in `ownerReferences`. By that a change to a pod queues its owner, and the garbage
collector deletes the pods when the owner goes.

Upstream's twin is pkg/controller/replicaset, which also serves the older ReplicationControllers.
"""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, cast

from kubekit.api.apps_v1 import ReplicaSet, ReplicaSetCondition, ReplicaSetStatus
from kubekit.api.core_v1 import Pod
from kubekit.api.resource import Resource
from kubekit.api.resources import REPLICA_SETS, REPLICATION_CONTROLLERS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.objects import (
    annotations_of,
    condition_of,
    controller_of,
    is_terminating,
    labels_of,
    with_condition,
)
from kubekit.apimachinery.times import parse_time
from kubekit.component_helpers.pods import is_active, ready_since
from kubekit.controller import Context, Controller
from kubekit.controller.controller import in_dying_namespace
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.dependents import by_controller
from kubeling.controller.pods import BURST, OwnedPods, Readiness, pod_from, readiness_of
from kubeling.controller.workloads.pace import Pace

_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_FAILURE = "ReplicaFailure"


class ReplicaSetController(Controller[ReplicaSet]):
    rules = (
        "read update on replicasets in apps extensions",
        "update on replicasets/status in apps extensions",
        "update on replicasets/finalizers in apps extensions",
        "create delete list patch watch on pods",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context, resource: Resource[ReplicaSet] = REPLICA_SETS) -> None:
        super().__init__(context, resource)
        self._pods = OwnedPods(self)
        self._pace = Pace(self)

    async def reconcile(self, owner: ReplicaSet) -> None:
        """Creates or deletes pods until their number is right, and then reports it."""
        owned = await self._pods.claim(
            owner
        )  # adopts strays that match, and lets go of pods that no longer do
        pods = [pod for pod in owned if is_active(pod)]
        missing = 0 if is_terminating(owner) else owner["spec"]["replicas"] - len(pods)
        if missing > 0 and not self._pace.allows(owner):  # its pods die as fast as they are made
            missing = 0
        try:
            await self._resize(owner, pods, missing)
        except ApiError as error:
            if not in_dying_namespace(error):
                reason = "FailedCreate" if missing > 0 else "FailedDelete"
                failure: ReplicaSetCondition = {"type": _FAILURE, "status": "True", "reason": reason}
                await self._report(owner, pods, {**failure, "message": str(error)})
            raise
        if not missing:  # otherwise the pods' own events bring us back, with newer figures
            await self._report(owner, pods, None)

    async def _resize(self, owner: ReplicaSet, pods: list[Pod], missing: int) -> None:
        if missing > 0:
            pod = pod_from(owner["spec"]["template"], self.resource, owner)
            await self._pods.create(owner, [pod] * min(missing, BURST))
        elif missing < 0:
            ranked = most_expendable_first(pods, clock.now(), self._related_pods(owner))
            await self._pods.delete(owner, ranked[:-missing])

    def _related_pods(self, owner: ReplicaSet) -> list[Pod]:
        """The pods of all the ReplicaSets of one Deployment."""
        siblings = self.cache.index(by_controller).get(*by_controller(owner)) if controller_of(owner) else []
        return [pod for sibling in siblings for pod in self._pods.of(sibling) if is_active(pod)]

    async def _report(self, owner: ReplicaSet, pods: list[Pod], failure: ReplicaSetCondition | None) -> None:
        """Writes the status: how many pods there are, how many are ready, and why a write failed."""
        readiness = readiness_of(pods, owner["spec"].get("minReadySeconds", 0), clock.now())
        self.revisit(owner, readiness.changes_in)
        conditions = owner.get("status", {}).get("conditions") or []
        if failure is None:
            conditions = [condition for condition in conditions if condition["type"] != _FAILURE]
        elif not condition_of(owner, _FAILURE):  # each message names another pod, so the first one stays
            conditions = with_condition(conditions, failure, clock.timestamp())
        await self.write_status(owner, {**_counts(owner, pods, readiness), "conditions": conditions})


def _counts(owner: ReplicaSet, pods: list[Pod], readiness: Readiness) -> ReplicaSetStatus:
    labels = owner["spec"].get("template", {}).get("metadata", {}).get("labels", {})
    return {
        "replicas": len(pods),
        "fullyLabeledReplicas": sum(labels.items() <= labels_of(pod).items() for pod in pods),
        "readyReplicas": readiness.ready,
        "availableReplicas": readiness.available,
        "observedGeneration": owner["metadata"]["generation"],
    }


def most_expendable_first(pods: Iterable[Pod], now: float, related: Iterable[Pod] = ()) -> list[Pod]:
    """Sorts pods for deletion: those that have come least far, then the cheapest, the most crowded, the youngest."""
    crowd = Counter(pod["spec"].get("nodeName") for pod in related)

    def order_of_age(since: float) -> int:
        # Pods of roughly one age tie, so that scaling down does not just undo the last scaling up.
        return int(math.log2(max(now - since, 1e-9) * 1e9))

    def worth(pod: Pod) -> tuple[object, ...]:
        status = pod.get("status", {})
        node = pod["spec"].get("nodeName")
        ready = ready_since(pod)
        return (
            bool(node),
            {"Unknown": 1, "Running": 2}.get(status.get("phase", ""), 0),
            ready is not None,
            _deletion_cost(pod),
            -crowd[node],
            0 if ready is None else order_of_age(ready),
            -max((container["restartCount"] for container in status.get("containerStatuses", ())), default=0),
            order_of_age(parse_time(pod["metadata"]["creationTimestamp"])),
            pod["metadata"]["uid"],
        )

    return sorted(pods, key=worth)


def _deletion_cost(pod: Pod) -> int:
    try:
        return int(annotations_of(pod).get(_DELETION_COST, "0"))
    except ValueError:
        return 0


class ReplicationControllerController(ReplicaSetController):
    """The older kind differs in little but its name."""

    rules = (
        "read update on replicationcontrollers",
        "update on replicationcontrollers/status",
        "update on replicationcontrollers/finalizers",
        "create delete list patch watch on pods",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, cast(Any, REPLICATION_CONTROLLERS))
