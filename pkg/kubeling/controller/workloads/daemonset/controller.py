"""Carries out a DaemonSet's plan, and spaces out the replacement of pods that keep failing."""

from dataclasses import dataclass

from kubekit.api.apps_v1 import DaemonSet
from kubekit.api.core_v1 import Pod
from kubekit.api.resources import DAEMON_SETS, NODES
from kubekit.apimachinery import alarms, clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.objects import is_terminating, key_of, labels_of
from kubekit.controller import Context, Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.nodes.conditions import taints_of
from kubeling.controller.pods import BURST, OwnedPods, readiness_of
from kubeling.controller.workloads.daemonset.plan import Placement, daemon_pod, target_node
from kubeling.controller.workloads.history import REVISION_LABEL, History

_REPLACEMENT = Backoff(first=1, longest=900)


@dataclass
class _Failures:
    count: int = 0
    wait_until: float = 0


class DaemonSetController(Controller[DaemonSet]):
    rules = (
        "read on daemonsets in apps extensions",
        "update on daemonsets/status in apps extensions",
        "update on daemonsets/finalizers in apps extensions",
        "list watch on nodes",
        "create delete list patch watch on pods",
        "create on pods/binding",
        "read create delete patch update on controllerrevisions in apps",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, DAEMON_SETS)
        self._pods = OwnedPods(self)
        self._history = History(self, REVISION_LABEL)
        self._nodes = self.follow(
            NODES, lambda _: list(self.cache.objects), only=lambda node: (labels_of(node), taints_of(node))
        )
        # By DaemonSet, then by node.
        self._failures: dict[str, dict[str, _Failures]] = {}

    def concerns(self, old: DaemonSet | None, new: DaemonSet | None) -> bool:
        if old and (not new or old["spec"] != new["spec"]):
            self._failures.pop(key_of(old), None)
        return True

    async def reconcile(self, owner: DaemonSet) -> None:
        if is_terminating(owner):
            return
        revisions = await self._history.record(owner)
        pods = await self._pods.claim(owner)
        now = clock.now()
        revision = labels_of(revisions.newest).get(REVISION_LABEL, "")
        placement = Placement(owner, revision, self._nodes.all(), pods, now)
        step = placement.next_step()
        self.revisit(owner, readiness_of(pods, owner["spec"].get("minReadySeconds", 0), now).changes_in)
        try:
            finished = [pod for pod in step.finished if self._may_replace(owner, pod)]
            await self._pods.delete(owner, step.delete + finished)
            await self._pods.create(
                owner, [daemon_pod(owner, revision, node) for node in step.create_on[:BURST]]
            )
        finally:
            generation = {"observedGeneration": owner["metadata"]["generation"]}
            # Once the count is there, even as 0, the API server does not let it go.
            is_counted = revisions.collisions or "collisionCount" in owner["status"]
            collisions = {"collisionCount": revisions.collisions} if is_counted else {}
            await self.write_status(owner, {**placement.status(), **generation, **collisions})
        in_use = {labels_of(pod).get(REVISION_LABEL) for pod in pods}
        unused = [each for each in revisions.older if labels_of(each).get(REVISION_LABEL) not in in_use]
        await self._history.prune(owner, unused)

    def _may_replace(self, owner: DaemonSet, pod: Pod) -> bool:
        node = target_node(pod)
        now = alarms.elapsed()
        by_node = self._failures.setdefault(key_of(owner), {})
        for forgiven in [
            name for name, each in by_node.items() if now > each.wait_until + _REPLACEMENT.longest
        ]:
            del by_node[forgiven]
        failures = by_node.setdefault(node, _Failures())
        if now < failures.wait_until:
            self.revisit(owner, failures.wait_until - now)
            return False
        failures.count += 1
        failures.wait_until = now + _REPLACEMENT.delay_after(failures.count)
        message = f"daemon pod {key_of(pod)} on node {node}, will try to"
        if pod["status"]["phase"] == "Failed":
            self.events.warning(owner, "FailedDaemonPod", f"Found failed {message} kill it")
        else:
            self.events.normal(owner, "SucceededDaemonPod", f"Found succeeded {message} delete it")
        return True
