"""Notices silent nodes, turns node conditions into taints, and has failed nodes emptied.

A heartbeat is a change to a node's Lease or to its Ready condition. Its age is measured on our own
clock from when we saw it, so a node's clock may be wrong, and a new leader gives everyone full time.
"""

from dataclasses import dataclass

from kubekit.api.coordination_v1 import Lease
from kubekit.api.core_v1 import Node, Pod
from kubekit.api.resources import LEASES, NODES, PODS
from kubekit.apimachinery import alarms, clock
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import condition_of, controller_of, is_terminating, key_of, labels_of
from kubekit.component_helpers.pods import is_ready, node_name_of
from kubekit.controller import Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.batches import in_batches
from kubeling.controller.context import ManagerContext
from kubeling.controller.metadata import delete, name_of, namespace_of, patch_metadata
from kubeling.controller.nodes import conditions
from kubeling.controller.nodes.conditions import has_failed, readiness
from kubeling.controller.nodes.zones import EvictionPacer
from kubeling.controller.pods import mark_pod

log = get_logger(__name__)

_LEASE_NAMESPACE = "kube-node-lease"


@dataclass
class _Health:
    heard_at: float
    readiness_since: float
    # The failure for which the node's pods have been marked. Marking them again would fight a live kubelet.
    pods_marked_for: str | None = None
    # Its turn to be emptied has come.
    condemned: bool = False


class NodeLifecycleController(Controller[Node]):
    workers = 8

    rules = (
        "read delete patch update on nodes",
        "patch update on nodes/status",
        "patch update on pods/status",
        "read delete on pods",
        RECORD_EVENTS,
    )

    def __init__(self, context: ManagerContext) -> None:
        super().__init__(context, NODES)
        self._options = context.options.node_lifecycle
        self._taint_by_condition = context.options.features.enabled("TaintNodesByCondition")
        self._evict_by_taint = context.options.features.enabled("TaintBasedEvictions")
        self._pacer = EvictionPacer(self._options)
        self._health: dict[str, _Health] = {}
        self._pods = self.follow(PODS, self._failed_node_of, only=node_name_of).index(node_name_of)
        self.cache.on_change(self._node_changed)
        self.informer(LEASES).on_change(self._lease_changed)

    async def reconcile(self, node: Node) -> None:
        health = self._health[name_of(node)]
        node = await self._copy_platform_labels(node)
        await self._update_taints(node, health)
        if not has_failed(node):
            return
        if health.pods_marked_for != readiness(node):
            await in_batches(self._mark_not_ready, list(filter(is_ready, self._pods.get(name_of(node)))))
            health.pods_marked_for = readiness(node)
            await self.catch_up()
        if health.condemned and not self._evict_by_taint:
            await self._delete_pods(node)

    async def side_work(self) -> None:
        next_check = alarms.elapsed()
        while True:
            if alarms.elapsed() >= next_check:
                await in_batches(self._mark_unknown, list(filter(self._is_silent, self.cache.all())))
                await self.catch_up()
                self._survey()
                next_check = alarms.elapsed() + self._options.node_monitor_period
            for name in self._pacer.take_due(alarms.elapsed()):
                log.info("Emptying a failed node", node=name)
                self._health[name].condemned = True
                self.queue.add(name)
            await alarms.sleep(max(min(next_check, self._pacer.next_eviction()) - alarms.elapsed(), 0))

    def _failed_node_of(self, pod: Pod) -> list[str]:
        return [name for name in node_name_of(pod) if (node := self.cache.get("", name)) and has_failed(node)]

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        now = alarms.elapsed()
        if old and new:
            health = self._health[name_of(new)]
            if _last_heartbeat(old) != _last_heartbeat(new):
                health.heard_at = now
            if readiness(old) != readiness(new):
                health.readiness_since = now
                self._readiness_changed(old, new, health)
        elif new:
            name = name_of(new)
            self._health[name] = _Health(now, now)
            self.events.normal(
                new, "RegisteredNode", f"Node {name} event: Registered Node {name} in Controller"
            )
        elif old:
            name = name_of(old)
            del self._health[name]
            self._pacer.cancel(old)
            self.events.normal(
                old, "RemovingNode", f"Node {name} event: Removing Node {name} from Controller"
            )

    def _readiness_changed(self, old: Node, new: Node, health: _Health) -> None:
        if not has_failed(new):
            health.condemned = False
            health.pods_marked_for = None
            self._pacer.cancel(new)
        elif readiness(old) == "True":
            self.events.normal(new, "NodeNotReady", f"Node {name_of(new)} status is now: NodeNotReady")

    def _lease_changed(self, old: Lease | None, new: Lease | None) -> None:
        health = self._health.get(name_of(new)) if new and namespace_of(new) == _LEASE_NAMESPACE else None
        if health and (old or {}).get("spec", {}).get("renewTime") != (new or {}).get("spec", {}).get(
            "renewTime"
        ):
            health.heard_at = alarms.elapsed()

    def _is_silent(self, node: Node) -> bool:
        options = self._options
        grace = options.node_monitor_grace_period if readiness(node) else options.node_startup_grace_period
        return alarms.elapsed_before_jump() - self._health[name_of(node)].heard_at > grace

    async def _mark_unknown(self, node: Node) -> None:
        unknown = conditions.silenced_conditions(node, clock.timestamp())
        try:
            await self.write_status(node, {**node.get("status", {}), "conditions": unknown})
        except ApiError as error:  # the next check tries again
            log.warning("Could not mark a silent node", node=name_of(node), err=str(error))

    def _survey(self) -> None:
        was_all_down = self._pacer.all_down
        self._pacer.survey(self.cache.all(), self._awaits_eviction)
        if self._pacer.all_down == was_all_down:
            return
        log.info("No node is ready: evictions stop" if self._pacer.all_down else "Evictions resume")
        # Either way everyone starts afresh: the nodes may only have been cut off from us.
        for name, health in self._health.items():
            health.condemned = False
            if was_all_down:
                health.heard_at = health.readiness_since = alarms.elapsed()
            self.queue.add(name)
        if was_all_down:
            self._pacer.survey(self.cache.all(), lambda _: False)

    def _awaits_eviction(self, node: Node) -> bool:
        health = self._health[name_of(node)]
        if not has_failed(node) or health.condemned:
            return False
        if self._evict_by_taint:
            return not conditions.is_being_emptied(node)
        since = health.heard_at if readiness(node) == "Unknown" else health.readiness_since
        return alarms.elapsed() - since > self._options.pod_eviction_timeout

    async def _update_taints(self, node: Node, health: _Health) -> None:
        due = health.condemned or conditions.is_being_emptied(node)
        evict = due and self._evict_by_taint and not self._pacer.all_down
        now = clock.timestamp()
        taints = conditions.wanted_taints(node, now, by_condition=self._taint_by_condition, evict=evict)
        if taints != conditions.taints_of(node):
            version = {"resourceVersion": node["metadata"]["resourceVersion"]}
            await self.client.patch(
                NODES, "", name_of(node), {"metadata": version, "spec": {"taints": taints}}
            )

    async def _copy_platform_labels(self, node: Node) -> Node:
        """Old manifests still select on the beta names."""
        labels = labels_of(node)
        stale = {
            f"beta.{key}": labels[key]
            for key in ("kubernetes.io/os", "kubernetes.io/arch")
            if key in labels and labels.get(f"beta.{key}") != labels[key]
        }
        return await patch_metadata(self.client, NODES, node, labels=stale) if stale else node

    async def _mark_not_ready(self, pod: Pod) -> None:
        await mark_pod(self.client, pod, clock.timestamp(), {"type": "Ready", "status": "False"})
        self.events.warning(pod, "NodeNotReady", "Node is not ready")

    async def _delete_pods(self, node: Node) -> None:
        name = name_of(node)

        async def evict(pod: Pod) -> None:
            message = f"Node {name} which was running pod {name_of(pod)} is unresponsive"
            await mark_pod(self.client, pod, clock.timestamp(), None, reason="NodeLost", message=message)
            message = f"Marking for deletion Pod {key_of(pod)} from Node {name}"
            self.events.normal(pod, "NodeControllerEviction", message)
            await delete(self.client, PODS, pod)

        pods = [pod for pod in self._pods.get(name) if not is_terminating(pod) and not _is_daemon(pod)]
        if pods:
            self.events.normal(
                node, "DeletingAllPods", f"Node {name} event: Deleting all Pods from Node {name}."
            )
            await in_batches(evict, pods)


def _last_heartbeat(node: Node) -> str | None:
    return (condition_of(node, "Ready") or {}).get("lastHeartbeatTime")


def _is_daemon(pod: Pod) -> bool:
    owner = controller_of(pod)
    return owner is not None and owner["kind"] == "DaemonSet"
