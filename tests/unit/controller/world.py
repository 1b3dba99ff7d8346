"""Builders, and real controllers on a fake clock and an API in memory."""

import contextlib
import itertools

from tests.unit.client.memory_api import MemoryApi

from kubekit.apimachinery.clock import FakeClock
from kubekit.apimachinery.tasks import background
from kubekit.apimachinery.times import format_time
from kubeling.controller.manager import run_controllers
from kubeling.controller.options import ControllerOptions
from kubeling.controller.registry import selected

NOW = FakeClock().now()
_numbers = itertools.count()


class PatientClock(FakeClock):
    """Lets a queue of hundreds of keys drain between two timers."""

    async def _settle(self):
        for _ in range(10):
            await super()._settle()


@contextlib.asynccontextmanager
async def running(*names, served=(), **flags):
    options, clock = ControllerOptions.model_validate(flags), PatientClock()
    api = MemoryApi(clock)
    api.served += served
    async with background(run_controllers(selected(names, options), api, options, clock)):
        await clock.advance(0)
        yield api, clock


def meta(name=None, age=100, **fields):
    name = name or f"object-{next(_numbers)}"
    created = format_time(NOW - age)
    return {
        "name": name,
        "namespace": "ns",
        "uid": f"uid-{name}",
        "generation": 1,
        "creationTimestamp": created,
        **fields,
    }


def pod(name=None, phase="Running", ready=True, node="one", age=100, status=None, **metadata):
    condition = {
        "type": "Ready",
        "status": str(ready and phase == "Running"),
        "lastTransitionTime": format_time(NOW - age),
    }
    return {
        "metadata": meta(name, age, **metadata),
        "spec": {"containers": [{"name": "main"}]} | ({"nodeName": node} if node else {}),
        "status": {"phase": phase, "conditions": [condition], **(status or {})},
    }


def names(objects):
    return [each["metadata"]["name"] for each in objects]
