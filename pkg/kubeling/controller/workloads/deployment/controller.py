"""The Deployment controller: moves pods from one template to the next, a few at a time.

It makes no pod itself. For each version of the template it makes a ReplicaSet, and a rollout is nothing but
growing the new one while shrinking the old ones. Each sync takes one step. When the new pods have become ready, their
ReplicaSet's status changes, and that brings the next sync. A rollback is a rollout to a ReplicaSet that exists.

This file does the writing. What to write is decided by pure functions: `sizes` (how large each ReplicaSet should be
now), `revisions` (which is the new one) and `status`.

Upstream's twin is pkg/controller/deployment.
"""

import contextlib

from kubekit.api.apps_v1 import Deployment, ReplicaSet
from kubekit.api.core_v1 import Pod
from kubekit.api.resources import DEPLOYMENTS, PODS, REPLICA_SETS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import AlreadyExists, ApiError, NotFound
from kubekit.apimachinery.objects import annotations_of, controller_of, is_terminating, key_of
from kubekit.component_helpers.pods import is_finished
from kubekit.controller import Context, Controller
from kubekit.controller.controller import in_dying_namespace
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.dependents import Dependents, by_controller, controlled_by
from kubeling.controller.metadata import delete, name_of, namespace_of, oldest_first, uid_of
from kubeling.controller.workloads.deployment import revisions, sizes
from kubeling.controller.workloads.deployment.revisions import REVISION
from kubeling.controller.workloads.deployment.sizes import Sizes, size_of
from kubeling.controller.workloads.deployment.status import Report


class DeploymentController(Controller[Deployment]):
    rules = (
        "read update on deployments in apps extensions",
        "update on deployments/status in apps extensions",
        "update on deployments/finalizers in apps extensions",
        "read create delete patch update on replicasets in apps extensions",
        "read update on pods",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, DEPLOYMENTS)
        self._sets = Dependents(self, REPLICA_SETS)
        self._pods = self.follow(PODS, self._recreating_owner_of, only=is_finished).index(by_controller)

    async def reconcile(self, deployment: Deployment) -> None:
        """Takes one step of the rollout, and reports how far it has come."""
        sets = oldest_first(await self._sets.claim(deployment))
        new = next((each for each in sets if revisions.runs_template_of(deployment, each)), None)
        old = [each for each in sets if each is not new]
        report = Report(deployment, clock.now())
        paused = deployment["spec"].get("paused", False)
        if is_terminating(deployment):
            report.count(new, old)
            await self.write_status(deployment, report.status)
            return
        if new:
            new = await self._make_newest(deployment, new, old)

        rolling_out = not paused and not sizes.was_rescaled(deployment, sets)
        step: Sizes = {}  # by name: the size that a ReplicaSet gets now
        if not rolling_out:
            step = sizes.rescaled(deployment, new, old)
        elif not sizes.is_rolling(deployment) and any(map(self._has_pods, old)):
            # The strategy is Recreate: all old pods go before any new one comes.
            step = {name_of(each): 0 for each in old if size_of(each)}
        elif new is None:
            new = await self._create(deployment, old, report)
        else:
            step = sizes.rolling_step(deployment, new, old)

        if new:
            new = await self._resize(deployment, new, step)
        old = [await self._resize(deployment, each, step) for each in old]

        report.count(new, old)
        if rolling_out:
            report.judge_progress(new)
            self.revisit(deployment, report.times_out_in)
        if paused or report.is_complete:
            for each in revisions.beyond_history_limit(deployment, old):
                await delete(self.client, REPLICA_SETS, each)
        await self._publish(deployment, new, report)

    def _has_pods(self, replica_set: ReplicaSet) -> bool:
        """Whether any of its pods is left, even a terminating one: Recreate never runs two versions at once."""
        pods = self._pods.get(controlled_by(replica_set))
        return not revisions.is_empty(replica_set) or not all(map(is_finished, pods))

    def _recreating_owner_of(self, pod: Pod) -> list[str]:
        """The key of the pod's Deployment, if that waits for old pods to end."""
        parent = controller_of(pod)
        replica_set = self._sets.cache.get(namespace_of(pod), parent["name"]) if parent else None
        grandparent = controller_of(replica_set) if replica_set else None
        deployment = self.cache.get(namespace_of(pod), grandparent["name"]) if grandparent else None
        return [key_of(deployment)] if deployment and not sizes.is_rolling(deployment) else []

    async def _make_newest(
        self, deployment: Deployment, new: ReplicaSet, old: list[ReplicaSet]
    ) -> ReplicaSet:
        """Gives the ReplicaSet the highest revision. After a rollback it had a lower one."""
        annotations = revisions.newest_annotations(deployment, new, old)
        min_ready = deployment["spec"].get("minReadySeconds", 0)
        if annotations == annotations_of(new) and min_ready == new["spec"].get("minReadySeconds", 0):
            return new
        return await self._patch(new, annotations, minReadySeconds=min_ready)

    async def _create(self, deployment: Deployment, old: list[ReplicaSet], report: Report) -> ReplicaSet:
        """Makes the ReplicaSet for the current template."""
        wanted = revisions.new_replica_set(deployment, old)
        try:
            new = await self.client.create(REPLICA_SETS, wanted)
        except AlreadyExists:
            taken = self._sets.cache.objects.get(key_of(wanted))
            if taken and (taken in old or taken not in self._sets.of(deployment)):
                report.status["collisionCount"] = sizes.count(deployment, "collisionCount") + 1
                await self.write_status(deployment, report.status)
            raise
        except ApiError as error:
            if not in_dying_namespace(error):
                message = f'Failed to create new replica set "{name_of(wanted)}": {error}'
                self.events.warning(deployment, "ReplicaSetCreateError", message)
                report.could_not_create(message)
                await self.write_status(deployment, report.status)
            raise
        report.created(new)
        self._announce(deployment, new, 0)
        return new

    async def _resize(self, deployment: Deployment, replica_set: ReplicaSet, step: Sizes) -> ReplicaSet:
        size = step.get(name_of(replica_set))
        annotations = sizes.size_annotations(deployment)
        annotated = annotations.items() <= annotations_of(replica_set).items()
        if size is None or (size == size_of(replica_set) and annotated):
            return replica_set
        resized = await self._patch(replica_set, annotations, replicas=size)
        self._announce(deployment, resized, size_of(replica_set))
        return resized

    async def _patch(self, replica_set: ReplicaSet, annotations: dict[str, str], **spec: int) -> ReplicaSet:
        patch = {"metadata": {"uid": uid_of(replica_set), "annotations": annotations}, "spec": spec}
        return await self.client.patch(REPLICA_SETS, namespace_of(replica_set), name_of(replica_set), patch)

    def _announce(self, deployment: Deployment, replica_set: ReplicaSet, before: int) -> None:
        if (size := size_of(replica_set)) != before:
            direction = "up" if size > before else "down"
            message = f"Scaled {direction} replica set {name_of(replica_set)} from {before} to {size}"
            self.events.normal(deployment, "ScalingReplicaSet", message)

    async def _publish(self, deployment: Deployment, new: ReplicaSet | None, report: Report) -> None:
        """Writes the Deployment's status, and its revision."""
        annotations = dict(annotations_of(deployment))
        if not new or annotations.get(REVISION) == annotations_of(new)[REVISION]:
            await self.write_status(deployment, report.status)
            return
        # Through `status`, where a new annotation does not count as a new generation.
        annotations[REVISION] = annotations_of(new)[REVISION]
        revised: Deployment = {**deployment, "status": report.status}
        revised["metadata"] = {**deployment["metadata"], "annotations": annotations}
        with contextlib.suppress(NotFound):
            await self.client.update(DEPLOYMENTS, revised, "status")
