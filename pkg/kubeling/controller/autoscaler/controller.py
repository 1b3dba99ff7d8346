"""Reads each autoscaler's metrics once a period, and scales its target. Metrics cannot be watched."""

from typing import Any, cast

from kubekit.api.autoscaling_v1 import Scale
from kubekit.api.autoscaling_v2 import (
    HorizontalPodAutoscaler,
    HorizontalPodAutoscalerCondition,
    HorizontalPodAutoscalerStatus,
    MetricSpec,
    MetricStatus,
)
from kubekit.api.core_v1 import Pod
from kubekit.api.resource import Resource
from kubekit.api.resources import HORIZONTAL_POD_AUTOSCALERS, PODS
from kubekit.apimachinery import alarms, clock
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.objects import AnyObject, Object, clone, key_of, labels_of, with_condition
from kubekit.apimachinery.selectors import Selector, parse_label_selector
from kubekit.controller import Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.autoscaler.behavior import Memory
from kubeling.controller.autoscaler.replicas import Load, NoMetric
from kubeling.controller.context import ManagerContext
from kubeling.controller.metadata import name_of, namespace_of
from kubeling.controller.workloads.scales import Scales

_POD_METRICS: Resource[Object] = Resource("metrics.k8s.io", "v1beta1", "PodMetrics", "pods", namespaced=True)
_SOURCES = {"Resource": "resource", "ContainerResource": "containerResource"}


class _Stuck(Exception):
    """Ends one round. Its arguments are the condition that turns False, the reason, and the message."""


class _Round:
    """The next status of one autoscaler."""

    def __init__(self, autoscaler: HorizontalPodAutoscaler, now: str) -> None:
        self.autoscaler = autoscaler
        self.spec = autoscaler["spec"]
        self._now = now
        self.status: HorizontalPodAutoscalerStatus = clone(autoscaler.get("status", {}))

    def set(self, kind: str, holds: bool, reason: str, message: str) -> None:
        condition: HorizontalPodAutoscalerCondition = {"type": kind, "status": str(holds), "reason": reason}
        condition["message"] = message
        self.status["conditions"] = with_condition(self.status.get("conditions") or (), condition, self._now)


class AutoscalerController(Controller[HorizontalPodAutoscaler]):
    rules = (
        "read on horizontalpodautoscalers in autoscaling",
        "update on horizontalpodautoscalers/status in autoscaling",
        "get update on */scale in *",
        "list watch on pods",
        "list watch on pods in metrics.k8s.io",
        "read on * in custom.metrics.k8s.io",
        "read on * in external.metrics.k8s.io",
        RECORD_EVENTS,
    )

    def __init__(self, context: ManagerContext) -> None:
        super().__init__(context, HORIZONTAL_POD_AUTOSCALERS)
        self._options = context.options.autoscaler
        self._scales = Scales(self.client)
        self._pods = self.informer(PODS)
        self._memories: dict[str, Memory] = {}
        # By namespace and name: the selector that each autoscaler's target had when it was last read.
        self._selectors: dict[str, dict[str, Selector]] = {}

    def concerns(self, old: HorizontalPodAutoscaler | None, new: HorizontalPodAutoscaler | None) -> bool:
        if old and not new:
            self._memories.pop(key_of(old), None)
            self._forget_selector(old)
        elif old and new and old["spec"]["scaleTargetRef"] != new["spec"]["scaleTargetRef"]:
            self._forget_selector(old)
        return not (old and new and old["spec"] == new["spec"])

    async def reconcile(self, autoscaler: HorizontalPodAutoscaler) -> None:
        self.revisit(autoscaler, self._options.horizontal_pod_autoscaler_sync_period)
        this_round = _Round(autoscaler, clock.timestamp())
        try:
            await self._scale(this_round)
        except _Stuck as stuck:
            kind, reason, message = stuck.args
            self.events.warning(autoscaler, reason, message)
            if reason.endswith(("Metric", "Selector")):
                self.events.warning(autoscaler, "FailedComputeMetricsReplicas", f"invalid metrics: {message}")
            this_round.set(kind, False, reason, message)
        await self.write_status(autoscaler, this_round.status)

    async def _scale(self, this: _Round) -> None:
        target = this.spec["scaleTargetRef"]
        namespace = namespace_of(this.autoscaler)
        try:
            path, scale = await self._scales.get(
                target.get("apiVersion", ""), target["kind"], namespace, target["name"]
            )
        except ApiError as error:
            raise _Stuck(
                "AbleToScale", "FailedGetScale", f"unable to get the target's scale: {error}"
            ) from None
        this.set("AbleToScale", True, "SucceededGetScale", "the target's current scale was read")
        current = this.status["currentReplicas"] = scale.get("spec", {}).get("replicas", 0)
        # Starting from the present size keeps a restart of ours from scaling everything down at once.
        memory = self._memories.setdefault(key_of(this.autoscaler), Memory([(alarms.elapsed(), current)]))
        desired, why = await self._decide(this, scale, current, memory)
        if desired != current:
            try:
                await self._scales.update(path, scale, desired)
            except ApiError as error:
                raise _Stuck(
                    "AbleToScale", "FailedUpdateScale", f"unable to scale to {desired}: {error}"
                ) from None
            memory.note_change(desired - current, alarms.elapsed())
            this.set("AbleToScale", True, "SucceededRescale", f"the target was scaled to {desired}")
            this.status["lastScaleTime"] = clock.timestamp()
            self.events.normal(this.autoscaler, "SuccessfulRescale", f"New size: {desired}; reason: {why}")
        this.status["desiredReplicas"] = desired

    async def _decide(self, this: _Round, scale: Scale, current: int, memory: Memory) -> tuple[int, str]:
        least = this.spec.get("minReplicas", 1)
        most = this.spec["maxReplicas"]
        if current == 0:
            this.set(
                "ScalingActive", False, "ScalingDisabled", "scaling is off while the target has no replicas"
            )
            return 0, ""
        if current > most:
            return most, "Current number of replicas above Spec.MaxReplicas"
        if current < least:
            return least, "Current number of replicas below Spec.MinReplicas"
        proposal, metric = self._propose(this, await self._load(this, scale, current))
        this.set("ScalingActive", True, "ValidMetricFound", f"a replica count was calculated from {metric}")
        now = alarms.elapsed()
        window = self._options.horizontal_pod_autoscaler_downscale_stabilization
        steady = memory.stabilized(this.spec, current, proposal, now, window)
        if steady == proposal:
            this.set("AbleToScale", True, "ReadyForNewScale", "recommended size matches current size")
        else:
            reason = "ScaleDownStabilized" if steady > proposal else "ScaleUpStabilized"
            this.set("AbleToScale", True, reason, "recent recommendations hold the size back")
        desired, reason, message = memory.limited(this.spec, current, steady, now)
        this.set("ScalingLimited", desired != steady, reason, message)
        return desired, f"{metric} above target" if desired > current else "All metrics below target"

    async def _load(self, this: _Round, scale: Scale, current: int) -> Load:
        namespace = namespace_of(this.autoscaler)
        labels = scale.get("status", {}).get("selector", "")
        try:
            selector = parse_label_selector(labels)
        except ValueError as error:
            raise _Stuck("ScalingActive", "InvalidSelector", f"the target's selector: {error}") from None
        if not selector:
            raise _Stuck("ScalingActive", "InvalidSelector", "the target's scale is missing a selector")
        pods = [pod for pod in self._pods.in_namespace(namespace) if selector.matches(labels_of(pod))]
        self._require_sole_control(this.autoscaler, selector, pods)
        try:
            samples = (await self.client.list(_POD_METRICS, namespace, labels=labels)).items
        except ApiError as error:
            message = f"unable to fetch metrics from resource metrics API: {error}"
            raise _Stuck(
                "ScalingActive", f"FailedGet{this.spec['metrics'][0]['type']}Metric", message
            ) from None
        return Load(
            pods, {name_of(sample): sample for sample in samples}, current, self._options, clock.now()
        )

    def _require_sole_control(
        self, autoscaler: HorizontalPodAutoscaler, selector: Selector, pods: list[Pod]
    ) -> None:
        """Two autoscalers of the same pods would undo each other's work, so both stand still."""
        if key_of(autoscaler) not in self.cache.objects:
            return  # it was deleted while we read its target, and must leave no selector behind
        selectors = self._selectors.setdefault(namespace_of(autoscaler), {})
        selectors[name_of(autoscaler)] = selector
        # A workload's pods mostly have the same labels.
        label_sets = [dict(each) for each in {frozenset(labels_of(pod).items()) for pod in pods}]
        rivals = sorted(name for name, each in selectors.items() if any(map(each.matches, label_sets)))
        if len(rivals) > 1:
            message = f"the target's pods are selected by more than one autoscaler: {', '.join(rivals)}"
            raise _Stuck("ScalingActive", "AmbiguousSelector", message)

    def _forget_selector(self, autoscaler: HorizontalPodAutoscaler) -> None:
        selectors = self._selectors.get(namespace_of(autoscaler), {})
        selectors.pop(name_of(autoscaler), None)
        if not selectors:
            self._selectors.pop(namespace_of(autoscaler), None)

    def _propose(self, this: _Round, load: Load) -> tuple[int, str]:
        """The metric that asks for most wins. While one is unknown, the others cannot scale down."""
        proposals = []
        statuses = []
        failures = []
        for metric in this.spec["metrics"]:
            try:
                replicas, title, status = _judge(metric, load)
            except NoMetric as error:
                failures.append(_Stuck("ScalingActive", f"FailedGet{metric['type']}Metric", str(error)))
            else:
                proposals.append((replicas, title))
                statuses.append(status)
        this.status["currentMetrics"] = statuses
        if failures and (not proposals or max(proposals)[0] < load.replicas):
            raise failures[0]
        return max(proposals)


def _judge(metric: MetricSpec, load: Load) -> tuple[int, str, MetricStatus]:
    if (field := _SOURCES.get(metric["type"])) is None:
        raise NoMetric(f"{metric['type']} metrics are not supported; use Resource or ContainerResource")
    source: dict[str, Any] = dict(cast(AnyObject, metric)[field])
    replicas, current = load.propose(source["name"], source.pop("target"), source.get("container"))
    measure = " utilization (percentage of request)" if "averageUtilization" in current else ""
    status = cast(MetricStatus, {"type": metric["type"], field: {**source, "current": current}})
    return replicas, f"{source['name']} resource{measure}", status
