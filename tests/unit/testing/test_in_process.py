import os
import subprocess
import sys

import pytest
from tests.unit.testing import scenario

from kubekit.api.resources import CONFIG_MAPS, SECRETS
from kubekit.apimachinery.errors import Forbidden, Unreachable
from kubekit.apimachinery.objects import is_terminating
from kubekit.component_helpers.pods import is_ready
from kubeling.testing.in_process import InProcessCluster

pytestmark = pytest.mark.virtual_time


@pytest.mark.no_cover
async def test_the_pods_of_a_lost_node_come_to_run_on_the_others(caplog):
    pods, _ = await scenario.play()
    assert {pod["spec"]["nodeName"] for pod in pods if is_terminating(pod)} == {"b"}
    assert [is_ready(pod) for pod in pods if not is_terminating(pod)] == [True] * 6
    assert [record.getMessage() for record in caplog.records if record.exc_info] == []


@pytest.mark.long
def test_the_seed_alone_decides_every_write():
    """Python orders a set of strings by its hash seed, and a set of objects by their addresses."""
    runs = [
        subprocess.Popen(
            [sys.executable, scenario.__file__, seed],
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            stdout=subprocess.PIPE,
        )
        for seed, hash_seed in [("1", "1"), ("1", "2"), ("1", "3"), ("2", "1")]
    ]
    *same, other = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0] * 4
    assert len(set(same)) == 1 and other not in same


async def test_a_program_has_only_its_own_rights():
    async with InProcessCluster([]).running() as cluster:
        with pytest.raises(Forbidden):
            await cluster.connect("kube-scheduler").list(SECRETS)


async def test_the_end_of_the_server_cuts_watches_and_refuses_requests():
    async with InProcessCluster([]).running() as cluster:
        await cluster.client.create(CONFIG_MAPS, {"metadata": {"namespace": "default", "name": "a"}})
        watch = cluster.client.watch(CONFIG_MAPS, "default")
        assert (await anext(watch))[0] == "ADDED"
    for call in anext(watch), cluster.client.list(CONFIG_MAPS):
        with pytest.raises(Unreachable):
            await call
