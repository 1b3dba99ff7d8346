"""Behaviour that a dry run cannot show, and `test_verdicts.py` therefore not. The values are upstream 1.34.3's."""

import contextlib
import json

import pytest
from hack.verdicts import servers

from kubekit.api.resources import PODS

pytestmark = pytest.mark.virtual_time

AUTOSCALERS = "/apis/autoscaling/{}/namespaces/default/horizontalpodautoscalers"
PREFIX = "autoscaling.alpha.kubernetes.io/"
DEPLOYMENT = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "x"}
AVERAGE = {"type": "AverageValue", "averageValue": "1"}
METRICS = [
    {"type": "Pods", "pods": {"metric": {"name": "a"}, "target": AVERAGE}},
    {"type": "Resource", "resource": {"name": "memory", "target": AVERAGE}},
    {"type": "External", "external": {"metric": {"name": "b"}, "target": {"type": "Value", "value": "3"}}},
    {
        "type": "Resource",
        "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 5}},
    },
]


@pytest.fixture
async def ask():
    async with servers.kubeling() as server:

        async def send(method, path, body=None):
            reply = await server(method, path, "application/json", json.dumps(body).encode() if body else b"")
            assert reply.code < 300, reply.body
            return reply.body

        yield send


async def test_an_autoscaler_survives_an_update_through_v1(ask):
    behavior = {"scaleDown": {"stabilizationWindowSeconds": 5}}
    spec = {"scaleTargetRef": DEPLOYMENT, "maxReplicas": 3, "metrics": METRICS, "behavior": behavior}
    made = await ask("POST", AUTOSCALERS.format("v2"), {"metadata": {"name": "x"}, "spec": spec})

    v1 = await ask("GET", AUTOSCALERS.format("v1") + "/x")
    annotations = v1["metadata"]["annotations"]
    assert v1["spec"]["targetCPUUtilizationPercentage"] == 5
    assert json.loads(annotations[PREFIX + "metrics"]) == [
        {"type": "Pods", "pods": {"metricName": "a", "targetAverageValue": "1"}},
        {"type": "Resource", "resource": {"name": "memory", "targetAverageValue": "1"}},
        {"type": "External", "external": {"metricName": "b", "targetValue": "3"}},
    ]
    assert json.loads(annotations[PREFIX + "behavior"])["ScaleDown"] == {
        "StabilizationWindowSeconds": 5,
        "SelectPolicy": "Max",
        "Policies": [{"Type": "Percent", "Value": 100, "PeriodSeconds": 15}],
        "Tolerance": None,
    }

    v1["spec"]["maxReplicas"] = 4
    await ask("PUT", AUTOSCALERS.format("v1") + "/x", v1)
    v2 = await ask("GET", AUTOSCALERS.format("v2") + "/x")
    assert v2["spec"] == made["spec"] | {"maxReplicas": 4}
    assert "annotations" not in v2["metadata"]


async def test_a_namespace_is_marked_without_a_grace_period(ask):
    await ask("POST", "/api/v1/namespaces", {"metadata": {"name": "x"}})
    metadata = (await ask("DELETE", "/api/v1/namespaces/x"))["metadata"]
    assert "deletionTimestamp" in metadata
    assert "deletionGracePeriodSeconds" not in metadata


async def test_watchers_see_a_pod_marked_before_it_goes(api):
    spec = {"containers": [{"name": "main", "image": "web"}]}
    pod = await api.create(PODS, {"metadata": {"name": "x", "namespace": "default"}, "spec": spec})
    await api.delete(PODS, "default", "x")

    async with contextlib.aclosing(
        api.watch(PODS, resource_version=pod["metadata"]["resourceVersion"])
    ) as events:
        seen = [await anext(events), await anext(events)]
    assert [kind for kind, _ in seen] == ["MODIFIED", "DELETED"]
    for _, marked in seen:
        assert marked["metadata"]["deletionGracePeriodSeconds"] == 0
        assert "deletionTimestamp" in marked["metadata"]


@pytest.mark.parametrize(
    ("path", "field", "code"),
    [
        ("/api/v1/nodes", "metadata.namespace", 400),
        ("/api/v1/persistentvolumes", "metadata.namespace", 200),
        ("/api/v1/pods", "spec.host", 200),
        ("/apis/apps/v1/replicasets", "status.replicas", 400),
    ],
)
async def test_each_kind_has_its_own_selectable_fields(path, field, code):
    async with servers.kubeling() as server:
        assert (await server("GET", f"{path}?fieldSelector={field}%3Da", "", b"")).code == code
