import asyncio

import pytest
from prometheus_client import REGISTRY

from kubekit.apimachinery import clock
from kubekit.apimachinery.times import format_time
from kubeling.proxy.metrics import SyncMetrics


def triggered(text):
    return {"metadata": {"annotations": {"endpoints.kubernetes.io/last-change-trigger-time": text}}}


def programming(part):
    name = f"kubeproxy_network_programming_duration_seconds_{part}"
    return REGISTRY.get_sample_value(name, {"ip_family": "IPv4"})


@pytest.mark.virtual_time
async def test_a_change_is_timed_once_from_its_cause_to_the_write_that_follows_it():
    count, total = programming("count"), programming("sum")
    before_start = triggered(format_time(clock.now() - 60))
    metrics = SyncMetrics()
    await asyncio.sleep(10)
    change = triggered(format_time(clock.now()))
    for old, new in (None, before_start), (None, triggered("soon")), (None, change), (change, change):
        metrics.slice_changed(old, new)
    metrics.write_begins()
    await asyncio.sleep(5)
    metrics.slice_changed(change, triggered(format_time(clock.now())))
    metrics.written(5, everything=False)
    assert programming("count") == count + 1
    assert 5 <= programming("sum") - total < 6
    metrics.write_begins()
    metrics.written(0, everything=False)
    assert programming("count") == count + 2
