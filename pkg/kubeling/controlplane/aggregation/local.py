"""Keeps an APIService without a Service for each group version that this server serves itself."""

import contextlib
from typing import Any

from kubekit.api.resources import API_SERVICES, CUSTOM_RESOURCE_DEFINITIONS
from kubekit.apimachinery.errors import AlreadyExists, NotFound
from kubekit.apimachinery.objects import labels_of
from kubekit.apiserver.registry.api import Api
from kubekit.controller import Loop
from kubeling.controlplane import resource_metrics

_MANAGED = "kube-aggregator.kubernetes.io/automanaged"
# The metrics group is left free for whoever wants to claim it.
_UNREGISTERED = (API_SERVICES.group, resource_metrics.GROUP)
_BUILT_IN_PRIORITY = 18_000
_CUSTOM_PRIORITY = 1000
_EVERYTHING = "all"  # the queue's one key


class LocalServices(Loop):
    def __init__(self, api: Api) -> None:
        super().__init__("local-api-services")
        self._api = api
        self._registered = api.mirror(API_SERVICES)
        self.watch(self._registered, lambda _: [_EVERYTHING])
        self.watch(api.mirror(CUSTOM_RESOURCE_DEFINITIONS), lambda _: [_EVERYTHING])
        self.queue.add(_EVERYTHING)

    async def sync(self, key: str) -> None:
        wanted = {
            f"{version}.{group}": kind.schema.kind == "custom"
            for (group, version, _), kind in self._api.kinds.items()
            if group not in _UNREGISTERED
        }
        for name, is_custom in wanted.items():
            if not self._registered.get("", name):
                with contextlib.suppress(AlreadyExists):
                    await self._api.create(API_SERVICES, _local_service(name, is_custom))
        for each in self._registered.all():
            if labels_of(each).get(_MANAGED) == "true" and each["metadata"]["name"] not in wanted:
                with contextlib.suppress(NotFound):
                    await self._api.delete(API_SERVICES, "", each["metadata"]["name"])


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
