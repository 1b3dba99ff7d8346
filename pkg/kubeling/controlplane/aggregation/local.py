"""Keeps an APIService without a Service for each group version that this server serves itself."""

import contextlib
from typing import Any

from kubekit.api.resources import API_SERVICES, CUSTOM_RESOURCE_DEFINITIONS
from kubekit.apimachinery.errors import AlreadyExists, NotFound
from kubekit.apimachinery.objects import labels_of
from kubekit.apiserver.registry.api import Api
from kubekit.client.workqueue import WorkQueue
from kubeling.controlplane import resource_metrics

_MANAGED = "kube-aggregator.kubernetes.io/automanaged"
# The metrics group is left free for whoever wants to claim it.
_UNREGISTERED = (API_SERVICES.group, resource_metrics.GROUP)
_BUILT_IN_PRIORITY, _CUSTOM_PRIORITY = 18_000, 1000


async def register_local_services(api: Api) -> None:
    queue = WorkQueue[str]("local-api-services")
    registered = api.mirror(API_SERVICES)
    for source in registered, api.mirror(CUSTOM_RESOURCE_DEFINITIONS):
        source.on_change(lambda *_: queue.add("all"))

    async def sync(_: str) -> None:
        wanted = {
            f"{version}.{group}": kind.schema.kind == "custom"
            for (group, version, _), kind in api.kinds.items()
            if group not in _UNREGISTERED
        }
        for name, is_custom in wanted.items():
            if not registered.get("", name):
                with contextlib.suppress(AlreadyExists):
                    await api.create(API_SERVICES, _local_service(name, is_custom))
        for each in registered.all():
            if labels_of(each).get(_MANAGED) == "true" and each["metadata"]["name"] not in wanted:
                with contextlib.suppress(NotFound):
                    await api.delete(API_SERVICES, "", each["metadata"]["name"])

    queue.add("all")
    await queue.run(sync)


def _local_service(name: str, is_custom: bool) -> Any:
    version, _, group = name.partition(".")
    priority = _CUSTOM_PRIORITY if is_custom else _BUILT_IN_PRIORITY
    return {
        "metadata": {"name": name, "labels": {_MANAGED: "true" if is_custom else "onstart"}},
        "spec": {
            "group": group,
            "version": version,
            "groupPriorityMinimum": priority,
            "versionPriority": 100,
        },
    }
