"""Pods that ask for what the kubelet cannot give."""

import asyncio

import pytest
from tests.unit.in_memory import Api

from kubekit.api.resources import EVENTS, PODS, REPLICA_SETS
from kubeling.testing.in_process import InProcessCluster

pytestmark = pytest.mark.virtual_time

MAIN = {"name": "main", "image": "web"}
SCRATCH = [{"name": "v", "emptyDir": {}}]
CLAIMED = [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]
RECURSIVE = {
    "volumeMounts": [{"name": "v", "mountPath": "/v", "readOnly": True, "recursiveReadOnly": "Enabled"}]
}
BLOCK = {"volumeDevices": [{"name": "v", "devicePath": "/dev/v"}]}


@pytest.mark.parametrize(
    ("fields", "feature"),
    [
        ({"hostUsers": False}, "user namespaces"),
        ({"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}, "resource claims"),
        ({"containers": [MAIN | RECURSIVE], "volumes": SCRATCH}, "recursive read-only mounts"),
        ({"containers": [MAIN | BLOCK], "volumes": CLAIMED}, "block devices"),
    ],
)
async def test_such_a_pod_waits_and_is_not_replaced(fields, feature):
    async with InProcessCluster().running() as cluster:
        await cluster.add_node("a")
        labels = {"app": "web"}
        template = {"metadata": {"labels": labels}, "spec": {"nodeName": "a", "containers": [MAIN], **fields}}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        await cluster.client.create(
            REPLICA_SETS, {"metadata": {"namespace": "default", "name": "web"}, "spec": spec}
        )
        await asyncio.sleep(20)
        [pod] = Api(cluster).all(PODS)
        assert pod["status"]["phase"] == "Pending"
        assert "containerID" not in pod["status"]["containerStatuses"][0]
        assert any(f"does not support {feature}" in event["message"] for event in Api(cluster).all(EVENTS))


async def test_a_container_that_is_added_later_is_held_to_the_same():
    async with InProcessCluster().running() as cluster:
        await cluster.add_node("a")
        await asyncio.sleep(5)
        spec = {"containers": [MAIN], "volumes": SCRATCH}
        await cluster.client.create(PODS, {"metadata": {"namespace": "default", "name": "p"}, "spec": spec})
        await asyncio.sleep(5)
        patch = {"spec": {"ephemeralContainers": [MAIN | RECURSIVE | {"name": "debug"}]}}
        await cluster.client.patch(PODS, "default", "p", patch, subresource="ephemeralcontainers")
        await asyncio.sleep(5)
        status = Api(cluster).all(PODS)[0]["status"]
        assert status["phase"] == "Running"
        assert (
            status["ephemeralContainerStatuses"][0]["state"]["waiting"]["reason"]
            == "CreateContainerConfigError"
        )


async def test_a_rejected_pod_says_which_generation_was_judged():
    async with InProcessCluster().running() as cluster:
        await cluster.add_node("a")
        await asyncio.sleep(5)
        spec = {
            "nodeName": "a",
            "containers": [MAIN],
            "securityContext": {"supplementalGroupsPolicy": "Strict"},
        }
        await cluster.client.create(PODS, {"metadata": {"namespace": "default", "name": "p"}, "spec": spec})
        await asyncio.sleep(5)
        status = Api(cluster).all(PODS)[0]["status"]
        assert (status["phase"], status["observedGeneration"]) == ("Failed", 1)
