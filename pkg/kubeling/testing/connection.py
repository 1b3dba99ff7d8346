"""The asynchronous client, on a thread of its own, for tests that are plain functions."""

import asyncio
import threading
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, TypeVar

from kubekit.api.resource import Resource
from kubekit.apimachinery.errors import NotFound
from kubekit.client.config import load_kubeconfig
from kubekit.client.rest import Client

T = TypeVar("T")
_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class Connection:
    def __init__(self, kubeconfig: Path) -> None:
        self.kubeconfig = kubeconfig
        self.client = Client(load_kubeconfig(kubeconfig), "kubeling-testing")
        self._resources: dict[str, Resource[Any]] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="kubeling-testing", daemon=True)
        self._thread.start()

    def run(self, job: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(job, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        self.run(self.client.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def resource(self, name: str) -> Resource[Any]:
        """By plural, kind or short name, optionally with `.group`, or as `apiVersion/Kind`."""
        if name.lower() not in self._resources:
            self._resources = self.run(self._discover())
        if name.lower() not in self._resources:
            raise NotFound(f"the server has no resource named {name!r}")
        return self._resources[name.lower()]

    async def _discover(self) -> dict[str, Resource[Any]]:
        found: dict[str, Resource[Any]] = {}
        for path in "/api", "/apis":
            for group in (await self.client.request("GET", path, accept=_AGGREGATED))["items"]:
                group_name = group["metadata"].get("name", "")
                for version in group["versions"]:
                    for row in version.get("resources", ()):
                        kind = row.get("responseKind", {}).get("kind", "")
                        namespaced = row["scope"] == "Namespaced"
                        resource = Resource[Any](
                            group_name, version["version"], kind, row["resource"], namespaced
                        )
                        names = [row["resource"], kind, *row.get("shortNames", ())]
                        names += [f"{name}.{group_name}" for name in names] + [
                            f"{resource.api_version}/{kind}"
                        ]
                        for name in names:
                            found.setdefault(name.lower(), resource)
        return found
