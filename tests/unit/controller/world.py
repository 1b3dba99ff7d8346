"""Builders, and real controllers on the real API server in memory."""

import contextlib
import itertools

from tests.unit.in_memory import running_api

from kubekit.apimachinery.tasks import background
from kubekit.apimachinery.times import format_time
from kubekit.apimachinery.virtual_time import START, advance
from kubekit.component_base.flags import parse_flags
from kubeling.controller.manager import build_controller_manager
from kubeling.controller.options import ControllerOptions

NOW = START
_numbers = itertools.count()


@contextlib.asynccontextmanager
async def running(controllers, *flags):
    """Each controller has only its own rights. `api.link` is the way from them to the server."""
    flags = [f"--controllers={controllers}", "--use-service-account-credentials", *flags]
    options = parse_flags(ControllerOptions, "test", "", flags)
    async with running_api() as api:
        client, api.link = api.linked("kube-controller-manager")
        async with background(build_controller_manager(options, client).run()):
            await advance()
            yield api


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
        "spec": {"containers": [{"name": "main", "image": "app"}]} | ({"nodeName": node} if node else {}),
        "status": {"phase": phase, "conditions": [condition], **(status or {})},
    }


def names(objects):
    return [each["metadata"]["name"] for each in objects]
