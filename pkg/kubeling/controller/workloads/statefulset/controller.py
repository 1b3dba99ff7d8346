"""Carries out a StatefulSet's plan, and makes each pod's claims before the pod."""

import contextlib
from collections.abc import Iterator

from kubekit.api.apps_v1 import ControllerRevision, StatefulSet
from kubekit.api.core_v1 import PersistentVolumeClaim, Pod
from kubekit.api.resources import PERSISTENT_VOLUME_CLAIMS, PODS, STATEFUL_SETS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.objects import controller_of, is_terminating, key_of, labels_of
from kubekit.component_helpers.pods import is_finished
from kubekit.controller import Context, Controller
from kubekit.controller.controller import in_dying_namespace
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.batches import slow_start
from kubeling.controller.dependents import Dependents
from kubeling.controller.metadata import delete, name_of, namespace_of, patch_metadata
from kubeling.controller.pods import readiness_of
from kubeling.controller.workloads.history import History
from kubeling.controller.workloads.pace import Pace
from kubeling.controller.workloads.statefulset import members, plan


class StatefulSetController(Controller[StatefulSet]):
    rules = (
        "list watch on pods",
        "read on statefulsets in apps",
        "update on statefulsets/status in apps",
        "update on statefulsets/finalizers in apps",
        "create delete get patch update on pods",
        "read create delete patch update on controllerrevisions in apps",
        "read create on persistentvolumeclaims",
        RECORD_EVENTS,
        "delete update on persistentvolumeclaims",
        "update on pods/finalizers",
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, STATEFUL_SETS)
        self._pods = Dependents(self, PODS)
        self._history = History(self, "controller.kubernetes.io/hash")
        self._pace = Pace(self)
        self._claims = self.follow(PERSISTENT_VOLUME_CLAIMS, self._owner_keys, only=controller_of)

    async def reconcile(self, owner: StatefulSet) -> None:
        if is_terminating(owner):
            return

        def ordinal_of(pod: Pod) -> int | None:
            return members.ordinal_in(name_of(owner), name_of(pod))

        claimed = await self._pods.claim(owner, lambda pod: ordinal_of(pod) is not None)
        pods = {ordinal_of(pod) or 0: pod for pod in claimed}
        revisions = await self._history.record(owner)
        now = clock.now()
        newest = revisions.newest
        current_name = owner.get("status", {}).get("currentRevision")
        current = next((each for each in revisions.older if name_of(each) == current_name), newest)

        async def perform(action: plan.Action) -> None:
            if action.verb == "delete":
                await self._delete(owner, pods[action.ordinal])
            else:
                revision = current if action.ordinal < plan.first_to_update(owner) else newest
                await self._create(owner, action.ordinal, revision)

        self.revisit(owner, readiness_of(claimed, owner["spec"].get("minReadySeconds", 0), now).changes_in)
        try:
            for ordinal, pod in pods.items():
                await self._maintain(owner, ordinal, pod)
            await slow_start(perform, plan.next_actions(owner, pods, name_of(newest), now))
        finally:
            status = plan.status_of(owner, claimed, name_of(current), name_of(newest), now)
            await self.write_status(owner, {**status, "collisionCount": revisions.collisions})
        in_use = {name_of(current), *map(plan.revision_of, claimed)}
        await self._history.prune(owner, [each for each in revisions.older if name_of(each) not in in_use])

    def _owner_keys(self, claim: PersistentVolumeClaim) -> Iterator[str]:
        stem = name_of(claim).rpartition("-")[0]
        owners = self.cache.in_namespace(namespace_of(claim))
        return (key_of(owner) for owner in owners if stem.endswith(f"-{name_of(owner)}"))

    async def _maintain(self, owner: StatefulSet, ordinal: int, pod: Pod) -> None:
        labels = members.identity_labels(owner, ordinal)
        if not labels.items() <= labels_of(pod).items():
            await patch_metadata(self.client, PODS, pod, labels=labels)
        waiting = pod.get("status", {}).get("phase") == "Pending" and not is_terminating(pod)
        for wanted in members.claims_of(owner, ordinal).values():
            claim = self._claims.objects.get(key_of(wanted))
            if claim is None:
                if waiting and ordinal in members.ordinals_of(owner):
                    await self._create_claim(owner, wanted, name_of(pod))
                continue
            owners = members.claim_owners(owner, claim, ordinal, pod)
            if owners != claim["metadata"].get("ownerReferences", []):
                changed: PersistentVolumeClaim = {
                    **claim,
                    "metadata": {**claim["metadata"], "ownerReferences": owners},
                }
                await self.client.update(PERSISTENT_VOLUME_CLAIMS, changed)

    async def _create(self, owner: StatefulSet, ordinal: int, revision: ControllerRevision) -> None:
        pod = members.member_pod(owner, ordinal, revision)
        for wanted in members.claims_of(owner, ordinal).values():
            claim = self._claims.objects.get(key_of(wanted))
            if claim is None:
                await self._create_claim(owner, wanted, name_of(pod))
            elif is_terminating(claim) or (controller_of(claim) or {}).get("kind") == "Pod":
                return  # it is on its way out with an earlier pod, and its deletion brings us back
        with self._reported(owner, "create", f"Pod {name_of(pod)}"):
            await self.client.create(PODS, pod)

    async def _create_claim(self, owner: StatefulSet, claim: PersistentVolumeClaim, pod_name: str) -> None:
        with self._reported(owner, "create", f"Claim {name_of(claim)} Pod {pod_name}", "success"):
            await self.client.create(PERSISTENT_VOLUME_CLAIMS, claim)

    async def _delete(self, owner: StatefulSet, pod: Pod) -> None:
        if is_finished(pod) and not self._pace.allows(owner):
            return
        if pod.get("status", {}).get("phase") == "Failed":
            message = f"StatefulSet {key_of(owner)} is recreating failed Pod {name_of(pod)}"
            self.events.warning(owner, "RecreatingFailedPod", message)
        with self._reported(owner, "delete", f"Pod {name_of(pod)}"):
            await delete(self.client, PODS, pod)

    @contextlib.contextmanager
    def _reported(
        self, owner: StatefulSet, verb: str, what: str, outcome: str = "successful"
    ) -> Iterator[None]:
        action = f"{verb} {what} in StatefulSet {name_of(owner)}"
        try:
            yield
        except ApiError as error:
            if not in_dying_namespace(error):
                self.events.warning(owner, f"Failed{verb.title()}", f"{action} failed error: {error}")
            raise
        self.events.normal(owner, f"Successful{verb.title()}", f"{action} {outcome}")
