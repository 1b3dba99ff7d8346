"""What operators and charts do: apply, write custom resources, install definitions and charts, and clean up."""

import asyncio
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import uvloop

from kubeling.testing import Cluster
from side_by_side import samples
from side_by_side.api import CLIENTS, Server, pod
from side_by_side.load import request, send_all
from side_by_side.sides import Sample, Side

APPLIED = 1_000
ROUTES = 1_500
GROUPS = 5
KINDS_IN_A_GROUP = 10
COMPONENTS = 40
MORE_IN_NAMESPACE = 500
_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_PATIENCE_SECONDS = 300


def extensions(side: Side) -> Iterator[Sample]:
    with side.control_plane() as running:
        server = Server.of(running)
        yield uvloop.run(applies(server))
        yield uvloop.run(writes_with_rules(running.cluster, server))
        yield uvloop.run(definitions(server))


def charts(side: Side) -> Iterator[Sample]:
    with side.control_plane("kube-controller-manager") as running:
        cluster = running.cluster
        cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
        cluster.within("shop").wait("serviceaccounts", "default")
        yield helm_install(cluster)
        uvloop.run(_fill_namespace(Server.of(running)))
        yield namespace_deletion(cluster)


async def applies(server: Server) -> Sample:
    """Each Deployment is made by one apply, and gets another image by a second."""

    def apply(number: int, version: int) -> bytes:
        path = f"/apis/apps/v1/namespaces/default/deployments/d{number}?fieldManager=bench&force=true"
        return request(
            "PATCH", path, samples.deployment(f"d{number}", version), "application/apply-patch+yaml"
        )

    rounds = [[apply(number, version) for number in range(APPLIED)] for version in (1, 2)]
    return await _rate_of_rounds(server, "applies", rounds)


async def writes_with_rules(cluster: Cluster, server: Server) -> Sample:
    """Each object is created, and then patched."""
    definition = cluster.create(samples.definition_with_rules())
    cluster.wait("customresourcedefinitions", definition["metadata"]["name"], "Established")
    await asyncio.sleep(5)  # until then upstream holds back each create of a new kind for two seconds
    path = "/apis/bench.example.com/v1/namespaces/default/routes"
    change = {"spec": {"replicas": 2}}, "application/merge-patch+json"
    creates = [request("POST", path, samples.route(f"r{number}")) for number in range(ROUTES)]
    patches = [request("PATCH", f"{path}/r{number}", *change) for number in range(ROUTES)]
    return await _rate_of_rounds(server, "rules", [creates, patches])


async def _rate_of_rounds(server: Server, work: str, rounds: list[list[bytes]]) -> Sample:
    async with server.connections(CLIENTS) as clients:

        async def send_rounds() -> None:
            for messages in rounds:
                await send_all(clients, messages)

        return await server.rate(work, sum(map(len, rounds)), send_rounds())


async def definitions(server: Server) -> Sample:
    """One after another, as kubectl and helm send them, until discovery and OpenAPI have them all."""
    groups = [f"g{number}.example.com" for number in range(GROUPS)]
    kinds = {
        group: [f"Thing{index}x{number}" for number in range(KINDS_IN_A_GROUP)]
        for index, group in enumerate(groups)
    }
    creates = [
        request("POST", _DEFINITIONS, samples.large_definition(g, kind)) for g in groups for kind in kinds[g]
    ]
    async with server.connections(1) as [client], asyncio.timeout(_PATIENCE_SECONDS):

        async def wait_for(message: bytes, wanted: list[str]) -> None:
            while True:
                answer = await client.fetch(message)
                if all(f'"{kind}"'.encode() in answer for kind in wanted):
                    return
                await asyncio.sleep(0.05)

        began = time.perf_counter()
        await send_all([client], creates)
        await wait_for(request("GET", "/apis", accept=_AGGREGATED), [k for g in groups for k in kinds[g]])
        for group in groups:
            await wait_for(request("GET", f"/openapi/v3/apis/{group}/v1"), kinds[group])
        return Sample("definitions", time.perf_counter() - began)


def helm_install(cluster: Cluster) -> Sample:
    with tempfile.TemporaryDirectory() as folder:
        samples.write_chart(Path(folder), COMPONENTS)
        began = time.perf_counter()
        # With its own limit on requests, helm would take as long on any server.
        cluster.within("shop").helm("install", "shop", folder, "--qps=1000", "--burst-limit=1000")
        return Sample("helm", time.perf_counter() - began)


async def _fill_namespace(server: Server) -> None:
    path = "/api/v1/namespaces/shop"
    names = [f"more-{number}" for number in range(MORE_IN_NAMESPACE)]
    async with server.connections(CLIENTS) as clients:
        await send_all(clients, (request("POST", f"{path}/pods", pod(name)) for name in names))
        await send_all(
            clients, (request("POST", f"{path}/configmaps", samples.config_map(name)) for name in names)
        )
    await asyncio.sleep(3)  # for the controllers to finish with the chart


def namespace_deletion(cluster: Cluster) -> Sample:
    began = time.perf_counter()
    cluster.delete("namespaces", "shop")
    cluster.wait_gone("namespaces", "shop", timeout=_PATIENCE_SECONDS)
    return Sample("namespace", time.perf_counter() - began)
