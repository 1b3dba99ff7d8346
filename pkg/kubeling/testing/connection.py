"""The asynchronous client, on a thread of its own, for tests that are plain functions."""

import asyncio
import concurrent.futures
import difflib
import threading
from collections.abc import Coroutine, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from kubekit.api.resource import Resource
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object
from kubekit.client.config import load_kubeconfig
from kubekit.client.rest import Client

T = TypeVar("T")
_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class Connection:
    def __init__(self, kubeconfig: Path) -> None:
        self.kubeconfig = kubeconfig
        self.client = Client(load_kubeconfig(kubeconfig), "kubeling-testing")
        self._resources: dict[str, Resource[Any]] = {}
        self._subresources: dict[str, set[str]] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="kubeling-testing", daemon=True)
        self._thread.start()

    def run(self, job: Coroutine[Any, Any, T]) -> T:
        future = self.start(job)
        try:
            return future.result()
        finally:
            future.cancel()

    def start(self, job: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
        """Runs it in the background, until it ends or the future is cancelled."""
        return asyncio.run_coroutine_threadsafe(job, self._loop)

    def close(self) -> None:
        self.run(self.client.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def resource(self, name: str) -> Resource[Any]:
        """By any name that kubectl takes, or as `apiVersion/Kind`. Raises NotFound."""
        if name.lower() not in self._resources:
            self.run(self._discover())
        if name.lower() not in self._resources:
            raise NotFound(f"the server has no resource named {name!r}{_hint(name.lower(), self._resources)}")
        return self._resources[name.lower()]

    def qualified_name(self, name: str) -> str:
        """Turns "deploy/scale" into "deployments.apps/scale". Raises NotFound."""
        kind, slash, subresource = name.partition("/")
        resource = self.resource(kind)
        if not slash:
            return resource.qualified_name
        if subresource not in self._subresources[resource.qualified_name]:
            self.run(self._discover())
        served = self._subresources.get(resource.qualified_name, set())
        if subresource not in served:
            listed = ", ".join(sorted(served)) or "none"
            raise NotFound(f"{resource.qualified_name} has no subresource {subresource!r}; it has {listed}")
        return f"{resource.qualified_name}/{subresource}"

    def forget_resources(self) -> None:
        """After a definition has come or gone."""
        self._resources = {}

    async def _discover(self) -> None:
        resources: dict[str, Resource[Any]] = {}
        subresources: dict[str, set[str]] = {}
        for path in "/api", "/apis":
            for group in (await self.client.request("GET", path, accept=_AGGREGATED))["items"]:
                for version in group["versions"]:  # the preferred one first
                    for row in version.get("resources") or ():
                        resource = _resource_in(row, group["metadata"].get("name", ""), version["version"])
                        for name in _names_of(resource, row):
                            resources.setdefault(name.lower(), resource)
                        served = subresources.setdefault(resource.qualified_name, set())
                        served.update(part["subresource"] for part in row.get("subresources") or ())
        self._subresources = subresources
        self._resources = resources


def _resource_in(row: Object, group: str, version: str) -> Resource[Any]:
    kind = (row.get("responseKind") or {}).get("kind", "")
    return Resource(group, version, kind, row["resource"], row["scope"] == "Namespaced")


def _names_of(resource: Resource[Any], row: Object) -> Iterator[str]:
    yield f"{resource.api_version}/{resource.kind}"
    for name in resource.plural, resource.kind, row.get("singularResource"), *(row.get("shortNames") or ()):
        if name:
            yield name
            yield f"{name}.{resource.group}"
            yield f"{name}.{resource.version}.{resource.group}"


def _hint(name: str, known: Iterable[str]) -> str:
    near = difflib.get_close_matches(name, list(known), n=1, cutoff=0.8)
    return f"; did you mean {near[0]!r}?" if near else ""
