"""The `scale` subresource of any kind that has one."""

from typing import cast

from kubekit.api.autoscaling_v1 import Scale
from kubekit.apimachinery.errors import NotFound
from kubekit.client.discovery import Discovery, discover
from kubekit.client.rest import Client


class Scales:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._discovery = Discovery()

    async def get(self, api_version: str, kind: str, namespace: str, name: str) -> tuple[str, Scale]:
        """Returns its path too, for `update`."""
        if not self._discovery.find(api_version, kind):
            self._discovery = await discover(self._client)
        resource = self._discovery.find(api_version, kind)
        if resource is None or not resource.namespaced:
            raise NotFound(f'no matches for kind "{kind}" in group "{api_version.rpartition("/")[0]}"')
        path = resource.path(namespace, name, "scale")
        try:
            return path, cast(Scale, await self._client.request("GET", path))
        except NotFound:
            self._discovery = Discovery()  # the kind may have moved to another version
            raise

    async def update(self, path: str, scale: Scale, replicas: int) -> None:
        await self._client.request("PUT", path, {**scale, "spec": {"replicas": replicas}})
