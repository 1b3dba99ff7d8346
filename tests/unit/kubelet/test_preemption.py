"""Who makes room for a critical pod."""

import pytest

from kubekit.component_helpers.pod_resources import amounts_of
from kubeling.kubelet.resources.preemption import choose_victims

CRITICAL = 2_000_000_000


def pod(name, memory=0, priority=0, guaranteed=False):
    amounts = {"memory": str(memory), "cpu": "1m"}
    resources = ({"requests": amounts} if memory else {}) | ({"limits": amounts} if guaranteed else {})
    return {
        "metadata": {"name": name, "resourceVersion": "1"},
        "spec": {"priority": priority, "containers": [{"name": "c", "resources": resources}]},
    }


RUNNING = [
    pod("idle"),
    pod("small", 10),
    pod("large", 30),
    pod("firm", 40, guaranteed=True),
    pod("vital", 20, CRITICAL),
]


@pytest.mark.parametrize(
    ("memory", "priority", "pods", "victims"),
    [
        (0, CRITICAL, 5, {"idle"}),
        (10, CRITICAL, 9, {"small"}),
        (10, CRITICAL, 5, {"small"}),
        (20, CRITICAL, 9, {"large"}),
        (40, CRITICAL, 9, {"small", "large"}),
        (50, CRITICAL, 9, {"firm", "small"}),
        (90, CRITICAL, 9, None),
        (90, CRITICAL + 1000, 9, {"firm", "large", "vital"}),
        (10, CRITICAL - 1, 9, None),
    ],
)
def test_few_pods_of_the_lowest_classes_make_room(memory, priority, pods, victims):
    allocatable = amounts_of({"memory": "100", "cpu": "1", "pods": str(pods)})
    chosen = choose_victims(pod("new", memory, priority), RUNNING, allocatable)
    assert (chosen and {victim["metadata"]["name"] for victim in chosen}) == victims
