"""Keeps an APIService without a Service for each group version that this server serves itself."""

import contextlib

from kubekit.api.apiregistration_v1 import APIService
from kubekit.api.resources import API_SERVICES, CUSTOM_RESOURCE_DEFINITIONS
from kubekit.apimachinery.errors import AlreadyExists, NotFound
from kubekit.apimachinery.objects import labels_of
from kubekit.apiserver.registry.api import Api
from kubekit.controller import Loop
from kubeling.controlplane import resource_metrics
from kubeling.controlplane.aggregation.priorities import stated_priority, usual_priority

_MANAGED = "kube-aggregator.kubernetes.io/automanaged"
# The metrics group is left free for whoever wants to claim it.
_UNREGISTERED = (API_SERVICES.group, resource_metrics.GROUP)
_EVERYTHING = "all"  # the queue's one key


class LocalServices(Loop):
    def __init__(self, api: Api) -> None:
        super().__init__("local-api-services")
        self._api = api
        self._registered = api.mirror(API_SERVICES)
        self.watch(self._registered, lambda _: [_EVERYTHING])
        self.watch(api.mirror(CUSTOM_RESOURCE_DEFINITIONS), lambda _: [_EVERYTHING])
        self.queue.add(_EVERYTHING)
        self._is_starting = True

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
            name = each["metadata"]["name"]
            # The label says whether we keep it in order all the time, or only at each start.
            managed = labels_of(each).get(_MANAGED)
            is_due = managed == "true" or (managed == "onstart" and self._is_starting)
            with contextlib.suppress(NotFound):
                if managed == "true" and name not in wanted:
                    await self._api.delete(API_SERVICES, "", name)
                elif is_due and stated_priority(each) != usual_priority(name):
                    await self._api.update(API_SERVICES, "", name, _set_usual_priority)
        self._is_starting = False


def _local_service(name: str, is_custom: bool) -> APIService:
    version, _, group = name.partition(".")
    service: APIService = {
        "metadata": {"name": name, "labels": {_MANAGED: "true" if is_custom else "onstart"}},
        "spec": {"group": group, "version": version},
    }
    _set_usual_priority(service)
    return service


def _set_usual_priority(service: APIService) -> None:
    priority = usual_priority(service["metadata"]["name"])
    service["spec"]["groupPriorityMinimum"] = priority.of_group
    service["spec"]["versionPriority"] = priority.of_version
