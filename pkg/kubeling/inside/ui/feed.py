"""Keeps the view model current: objects by watch, and usage, which has no watch, by asking."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

from kubekit.api.resource import Resource
from kubekit.api.resources import (
    CONTROLLER_REVISIONS,
    DAEMON_SETS,
    DEPLOYMENTS,
    ENDPOINT_SLICES,
    EVENTS,
    INGRESSES,
    JOBS,
    NETWORK_POLICIES,
    NODES,
    PODS,
    REPLICA_SETS,
    SERVICES,
    STATEFUL_SETS,
)
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ApiError, Forbidden
from kubekit.apimachinery.objects import Object, key_of
from kubekit.apimachinery.tasks import run_all
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubeling.inside.history import last_edit
from kubeling.inside.reader import namespace_of
from kubeling.inside.ui import summaries
from kubeling.inside.ui.view_model import ViewModel
from kubeling.lab.control.lab import Lab
from kubeling.lab.errors import LabError

_NODE_METRICS = "/apis/metrics.k8s.io/v1beta1/nodes"
_USAGE_SECONDS = 5
_STATUS_SECONDS = 1
# An API server that takes longer to say that it is ready counts as frozen.
_FROZEN_SECONDS = 3
_WORKLOADS: tuple[Resource[Any], ...] = DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS, JOBS
_PATIENCE_SECONDS = 10


class Feed:
    def __init__(self, client: Client, namespace: str, lab: Lab | None) -> None:
        self.model = ViewModel()
        self._client = client
        self._namespace = namespace
        self._lab = lab
        self._forbidden: list[str] = []
        # The workloads whose last edit is still to be asked for, by that item's key.
        self._edited: dict[str, tuple[Resource[Any], Object]] = {}
        self._edit_heard = asyncio.Event()

    async def run(self) -> None:
        model = self.model
        await run_all(
            self._watch(NODES, model.on_node),
            self._watch(PODS, model.on_pod),
            self._watch(SERVICES, model.on_service),
            self._watch(ENDPOINT_SLICES, model.on_slice),
            self._watch(EVENTS, model.on_event),
            *(self._watch(resource, partial(self._on_workload, resource)) for resource in _WORKLOADS),
            self._watch(REPLICA_SETS, model.handler("revision", summaries.of_replica_set)),
            self._watch(CONTROLLER_REVISIONS, model.handler("revision", summaries.of_controller_revision)),
            self._watch(INGRESSES, model.handler("ingress", summaries.of_ingress)),
            self._watch(NETWORK_POLICIES, model.handler("policy", summaries.of_policy)),
            self._follow_edits(),
            self._follow_hosts(),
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

    def _on_workload(self, resource: Resource[Any], old: Any, new: Any) -> None:
        self.model.handler("workload", summaries.of_workload)(old, new)
        key = f"edit/{(new or old)['metadata']['uid']}"
        if not new:
            self._edited.pop(key, None)
            self.model.put(key, None)
        elif not old or old["spec"] != new["spec"]:
            self._edited[key] = resource, new
            self._edit_heard.set()

    async def _follow_edits(self) -> None:
        """Who last changed each workload, and how. On its card that outlasts a rollout, which floods the timeline."""
        while True:
            await clock.wait(self._edit_heard, None)
            while self._edited:
                key, (resource, workload) = self._edited.popitem()
                edit = None
                with contextlib.suppress(ApiError):
                    edit = await last_edit(
                        self._client, resource, namespace_of(workload), workload["metadata"]["name"]
                    )
                exists = self.model.has(f"workload/{key_of(workload)}/{resource.kind}")
                self.model.put(key, summaries.of_edit(edit) if edit and exists else None)

    async def _follow_hosts(self) -> None:
        while True:
            await self.read_hosts()
            await asyncio.sleep(2 * _STATUS_SECONDS)

    async def _follow_usage(self) -> None:
        while True:
            usage: Object | None = None
            with contextlib.suppress(ApiError):
                nodes = (await self._client.request("GET", _NODE_METRICS))["items"]
                usage = {node["metadata"]["name"]: summaries.amounts(node["usage"]) for node in nodes}
            self.model.put("usage", usage)
            await asyncio.sleep(_USAGE_SECONDS)

    async def _follow_status(self) -> None:
        while True:
            trouble = ""
            try:
                # /version would answer without etcd, and then no object can change either.
                async with (
                    asyncio.timeout(_FROZEN_SECONDS),
                    self._client.stream("GET", "/readyz", accept="*/*") as answer,
                ):
                    await answer.aread()
            except Forbidden:
                pass  # that is an answer too
            except ApiError as error:
                trouble = str(error)
            except TimeoutError:
                trouble = f"It has not answered for {_FROZEN_SECONDS} s."
            status = {"server": self._client.config.server, "trouble": trouble, "forbidden": self._forbidden}
            self.model.put("status", status | {"namespace": self._namespace})
            await asyncio.sleep(_STATUS_SECONDS)
