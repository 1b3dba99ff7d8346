import pytest

from kubeling.testing.in_process import InProcessCluster


@pytest.mark.virtual_time
@pytest.mark.parametrize(("flags", "served"), [([], True), (["--enable-metrics-api=false"], False)])
async def test_the_metrics_api_can_be_left_out(flags, served):
    async with InProcessCluster([], {"kube-apiserver": flags}).running() as cluster:
        groups = (await cluster.client.request("GET", "/apis"))["groups"]
        assert ("metrics.k8s.io" in [group["name"] for group in groups]) == served
