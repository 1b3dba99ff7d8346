"""A custom resource to test with, on the in-memory API server."""

import asyncio
import json

import httpx
from tests.integration.apiserver.extensions.widgets import struct

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
GROUP = "example.test"


def version(spec, name="v1", **more):
    schema = {"openAPIV3Schema": struct(spec=spec)}
    return {"name": name, "served": True, "storage": name == "v1", "schema": schema, **more}


def definition(*versions, **spec):
    own = {"group": GROUP, "scope": "Cluster", "names": {"plural": "widgets", "kind": "Widget"}}
    return {"metadata": {"name": f"widgets.{GROUP}"}, "spec": own | {"versions": versions} | spec}


def widget(spec, name="x", version="v1", **metadata):
    metadata = {"name": name, **metadata}
    return {"apiVersion": f"{GROUP}/{version}", "kind": "Widget", "metadata": metadata, "spec": spec}


def url(version="v1", name=""):
    return f"/apis/{GROUP}/{version}/widgets/{name}".removesuffix("/")


def faults(response):
    """Each as `PATH REASON`; none if the request has succeeded."""
    if response.is_success:
        return set()
    assert response.status_code == 422, response.text
    causes = response.json()["details"]["causes"]
    return {f"{cause['field']} {cause['reason'].removeprefix('FieldValue')}" for cause in causes}


def warnings(response):
    return [json.loads(text.removeprefix("299 - ")) for text in response.headers.get_list("warning")]


class Server:
    def __init__(self, api):
        self.http = httpx.AsyncClient(
            base_url=api.config.server,
            transport=api.cluster.transport,
            headers={"authorization": "Bearer admin"},
        )

    async def post(self, path, body, **query):
        return await self.http.post(path, json=body, params=query)

    async def patch(self, path, body, kind="merge-patch+json", **query):
        headers = {"content-type": f"application/{kind}"}
        return await self.http.patch(path, content=json.dumps(body), headers=headers, params=query)

    async def apply(self, path, body, manager, **query):
        return await self.patch(path, body, "apply-patch+yaml", fieldManager=manager, **query)

    async def define(self, *versions, **spec):
        assert faults(await self.post(DEFINITIONS, definition(*versions, **spec))) == set()
        await asyncio.sleep(1)

    async def redefine(self, *versions):
        change = {"spec": {"versions": versions}}
        assert faults(await self.patch(f"{DEFINITIONS}/widgets.{GROUP}", change)) == set()
        await asyncio.sleep(1)
