"""Keeps the view model current: objects by watch, and usage, which has no watch, by asking."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

from kubekit.api.resource import Resource
from kubekit.api.resources import ENDPOINT_SLICES, EVENTS, NODES, PODS, SERVICES
from kubekit.apimachinery.errors import ApiError, Forbidden
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.tasks import run_all
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubeling.inside.ui.view_model import ViewModel, amounts
from kubeling.lab.control.lab import Lab
from kubeling.lab.errors import LabError

_NODE_METRICS = "/apis/metrics.k8s.io/v1beta1/nodes"
_USAGE_SECONDS = 5
_STATUS_SECONDS = 2
_PATIENCE_SECONDS = 10


class Feed:
    def __init__(self, client: Client, namespace: str, lab: Lab | None) -> None:
        self.model = ViewModel()
        self._client = client
        self._namespace = namespace
        self._lab = lab
        self._forbidden: list[str] = []

    async def run(self) -> None:
        model = self.model
        await run_all(
            self._watch(NODES, model.on_node),
            self._watch(PODS, model.on_pod),
            self._watch(SERVICES, model.on_service),
            self._watch(ENDPOINT_SLICES, model.on_slice),
            self._watch(EVENTS, model.on_event),
            self._follow_usage(),
            self._follow_status(),
        )

    async def read_hosts(self) -> None:
        """What the cluster cannot know: whether a silent node is stopped or cut off."""
        hosts = None
        if self._lab:
            with contextlib.suppress(LabError):
                status = await asyncio.to_thread(self._lab.supervisor.status)
                hosts = {node["name"]: node["state"] for node in status["nodes"]}
        self.model.put("hosts", hosts)

    async def _watch(self, resource: Resource[Any], handler: Callable[[Any, Any], None]) -> None:
        path = resource.path(self._namespace)
        try:
            await self._client.request("GET", path, query={"limit": 1})
            # With the right to list alone, the page would stand still and call itself live.
            async with self._client.stream("GET", path, query={"watch": "true"}, timeout=_PATIENCE_SECONDS):
                pass
        except Forbidden:
            self._forbidden = sorted([*self._forbidden, resource.plural])
            return
        except ApiError:
            pass  # the informer tries again
        informer = Informer(self._client, resource, self._namespace)
        informer.on_change(handler)
        await informer.run()

    async def _follow_usage(self) -> None:
        while True:
            usage: Object | None = None
            with contextlib.suppress(ApiError):
                nodes = (await self._client.request("GET", _NODE_METRICS))["items"]
                usage = {node["metadata"]["name"]: amounts(node["usage"]) for node in nodes}
            self.model.put("usage", usage)
            await asyncio.sleep(_USAGE_SECONDS)

    async def _follow_status(self) -> None:
        while True:
            trouble = ""
            try:
                await self._client.request("GET", "/version")
            except ApiError as error:
                trouble = str(error)
            status = {"server": self._client.config.server, "trouble": trouble, "forbidden": self._forbidden}
            self.model.put("status", status)
            await self.read_hosts()
            await asyncio.sleep(_STATUS_SECONDS)
