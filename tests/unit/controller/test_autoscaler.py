import httpx
import pytest
from tests.manifests import deployment, pod_spec
from tests.unit.controller.world import NOW, meta, pod, running

from kubekit.api.resources import DEPLOYMENTS, HORIZONTAL_POD_AUTOSCALERS, PODS
from kubekit.apimachinery.objects import condition_of
from kubekit.apimachinery.times import format_time
from kubekit.apimachinery.virtual_time import advance
from kubeling.controller.autoscaler.behavior import Memory
from kubeling.controller.autoscaler.replicas import Load, NoMetric
from kubeling.controller.options import AutoscalerOptions

HALF = {"type": "Utilization", "averageUtilization": 50}


def load(*usages, resource="cpu", request="100m", young=0):
    """None stands for a pod without metrics. The last `young` pods have only just become ready."""
    pods, samples = [], {}
    for number, usage in enumerate(usages):
        age = 5 if number >= len(usages) - young else 1000
        pods.append(pod(str(number), age=age, status={"startTime": format_time(NOW - age)}))
        pods[-1]["spec"]["containers"][0]["resources"] = {"requests": {resource: request}}
        if usage:
            containers = [{"name": "main", "usage": {resource: usage}}]
            samples[str(number)] = {"timestamp": format_time(NOW), "window": "15s", "containers": containers}
    return Load(pods, samples, len(pods), AutoscalerOptions(), NOW)


@pytest.mark.parametrize(
    ("pods", "replicas"),
    [
        pytest.param(load("100m", "150m"), 5, id="up"),
        pytest.param(load("10m", "10m", "10m"), 1, id="down"),
        pytest.param(load("55m", "55m"), 2, id="within the tolerance"),
        pytest.param(load("80m", None, None), 3, id="unknown pods might be idle"),
        pytest.param(load("5m", "5m", "5m", None), 3, id="unknown pods might be busy"),
        pytest.param(load("50m", "900m", young=1), 2, id="a starting pod does not count"),
    ],
)
def test_cpu_utilization(pods, replicas):
    assert pods.propose("cpu", HALF).replicas == replicas


def test_memory_by_average_value():
    target = {"type": "AverageValue", "averageValue": "100Mi"}
    assert load("200Mi", "100Mi", resource="memory").propose("memory", target) == (
        3,
        {"averageValue": "157286400"},
    )


def test_a_pod_without_a_request_is_named():
    pods = load("10m")
    pods.pods[0]["spec"]["containers"][0].pop("resources")
    with pytest.raises(NoMetric, match="missing request for cpu in container main of Pod 0"):
        pods.propose("cpu", HALF)


def test_scaling_down_waits_out_the_window():
    memory = Memory([(0, 8)])
    assert [
        memory.stabilized({}, 8, proposal, now, 300) for now, proposal in [(100, 4), (299, 2), (301, 2)]
    ] == [8, 8, 4]


def test_by_default_a_step_at_most_doubles():
    assert Memory([]).limited({"maxReplicas": 50}, 5, 40, 0)[:2] == (10, "ScaleUpLimit")
    assert Memory([]).limited({"maxReplicas": 8}, 5, 40, 0)[:2] == (8, "TooManyReplicas")


def test_a_policy_counts_what_was_done_in_its_period():
    up = {"policies": [{"type": "Pods", "value": 4, "periodSeconds": 60}]}
    spec = {"maxReplicas": 50, "behavior": {"scaleUp": up, "scaleDown": {"selectPolicy": "Disabled"}}}
    memory = Memory([], [(0, 3)])
    assert [
        memory.limited(spec, 5, wanted, now).replicas for wanted, now in [(40, 30), (40, 61), (1, 61)]
    ] == [6, 9, 5]


@pytest.mark.virtual_time
async def test_a_deployment_grows_at_once_and_shrinks_after_five_minutes():
    pods = load("150m")
    usage = pods.samples["0"]

    async def with_metrics(request, send):
        """They would come from kubelets, and there are none."""
        if "metrics.k8s.io" in request.url.path:
            return httpx.Response(200, json={"metadata": {}, "items": [{"metadata": meta("0"), **usage}]})
        return await send(request)

    async with running("horizontalpodautoscaling") as api:
        api.link.intercept = with_metrics
        await api.put(PODS, {**pods.pods[0], "metadata": meta("0", labels={"app": "web"})})
        await api.create(DEPLOYMENTS, deployment("web", pod_spec()) | {"metadata": meta("web")})
        await api.patch(DEPLOYMENTS, "ns", "web", {"status": {"replicas": 1}}, subresource="status")
        spec = {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
            "maxReplicas": 10,
            "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": HALF}}],
        }
        await api.create(HORIZONTAL_POD_AUTOSCALERS, {"metadata": meta("web"), "spec": spec})
        await advance(1)
        [reported] = api.all(HORIZONTAL_POD_AUTOSCALERS)[0]["status"]["currentMetrics"]
        assert reported["resource"] == {
            "name": "cpu",
            "current": {"averageValue": "150m", "averageUtilization": 150},
        }
        usage = load("10m").samples["0"]
        for seconds, replicas in (298, 3), (2, 1):
            await advance(seconds)
            assert api.all(DEPLOYMENTS)[0]["spec"]["replicas"] == replicas


@pytest.mark.virtual_time
async def test_two_autoscalers_of_the_same_pods_stand_still_until_one_is_gone():
    def reasons():
        conditions = [condition_of(each, "ScalingActive") for each in api.all(HORIZONTAL_POD_AUTOSCALERS)]
        return [condition["reason"] for condition in conditions]

    async with running("horizontalpodautoscaling") as api:
        await api.put(PODS, pod(labels={"app": "web"}))
        await api.create(DEPLOYMENTS, deployment("web", pod_spec()) | {"metadata": meta("web")})
        spec = {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
            "maxReplicas": 9,
        }
        for name in "one", "other":
            await api.create(HORIZONTAL_POD_AUTOSCALERS, {"metadata": meta(name), "spec": spec})
        await advance(16)
        assert reasons() == ["AmbiguousSelector"] * 2
        await api.delete(HORIZONTAL_POD_AUTOSCALERS, "ns", "other")
        await advance(16)
        assert reasons() == ["FailedGetResourceMetric"]
