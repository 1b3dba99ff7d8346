import pytest
from tests.unit.controller.world import NOW, pod

from kubekit.apimachinery.times import format_time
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
