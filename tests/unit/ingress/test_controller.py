"""kube-ingress on the real API server in memory. tests/integration/ingress gives it a real proxy."""

import contextlib
from pathlib import Path

import pytest
from tests.gateway_api import definitions, gateway, http_route
from tests.unit.in_memory import running_api

from kubekit.api.resources import CUSTOM_RESOURCE_DEFINITIONS, EVENTS, INGRESS_CLASSES, INGRESSES, SERVICES
from kubekit.apimachinery.tasks import background
from kubekit.apimachinery.virtual_time import advance
from kubeling.ingress.controller import IngressController, Settings
from kubeling.ingress.entrances import Exposure
from kubeling.ingress.gateway.api import GATEWAYS, HTTP_ROUTES

pytestmark = pytest.mark.virtual_time

ADDRESS = "192.0.2.7"


@contextlib.asynccontextmanager
async def running(api, copies=1):
    """Gives the configurations that the proxies were handed."""
    configs = []

    async def apply(config):
        configs.append(config)

    settings = Settings("haproxy", Path(), "0.0.0.0", Exposure([ADDRESS], 80, 443, 0))
    controllers = [IngressController(api.linked()[0], settings) for _ in range(copies)]
    for controller in controllers:
        controller.proxy.apply = apply
    async with background(*(controller.run() for controller in controllers)):
        await advance(5)
        yield configs


def ingress(name, **spec):
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    return {"metadata": {"namespace": "ns", "name": name}, "spec": {"defaultBackend": backend, **spec}}


def own_services(api):
    return api.all(SERVICES, "kube-system")


async def test_an_ingress_has_our_address_for_as_long_as_it_is_of_our_class():
    async with running_api() as api, running(api) as configs:
        await api.create(INGRESSES, ingress("foreign", ingressClassName="traefik"))
        await advance(5)
        assert not own_services(api) and not configs[-1].frontends

        await api.create(INGRESSES, ingress("ours"))
        await advance(5)
        statuses = [each["status"]["loadBalancer"] for each in api.all(INGRESSES)]
        assert statuses == [{}, {"ingress": [{"ip": ADDRESS}]}]
        assert [(it["involvedObject"]["name"], it["reason"]) for it in api.all(EVENTS)] == [
            ("ours", "BackendNotFound")
        ]

        await api.create(
            SERVICES, {"metadata": {"namespace": "ns", "name": "web"}, "spec": {"ports": [{"port": 80}]}}
        )
        await advance(5)
        assert any(name.startswith("ns.web-") for name in configs[-1].backends)

        await api.patch(INGRESSES, "ns", "ours", {"spec": {"ingressClassName": "traefik"}})
        await advance(5)
        assert [each["status"]["loadBalancer"] for each in api.all(INGRESSES)] == [{}, {}]
        assert not own_services(api)


async def test_a_controller_that_was_there_first_keeps_the_ingresses_without_a_class():
    async with running_api() as api:
        theirs = {"loadBalancer": {"ingress": [{"ip": "192.0.2.99"}]}}
        await api.put(INGRESSES, ingress("old") | {"status": theirs})
        async with running(api):
            assert (await api.get(INGRESSES, "ns", "old"))["status"] == theirs
            assert not (await api.get(INGRESS_CLASSES, "", "lab"))["metadata"].get("annotations")


async def test_three_copies_agree_on_the_gateways_and_keep_another_controllers_status():
    async with running_api() as api, running(api, copies=3):
        for definition in definitions():
            await api.create(CUSTOM_RESOURCE_DEFINITIONS, definition)
        await advance(20)
        theirs = {"parentRef": {"name": "theirs"}, "controllerName": "example.com/other", "conditions": []}
        await api.put(
            HTTP_ROUTES, http_route("r", "one", "web", namespace="ns") | {"status": {"parents": [theirs]}}
        )
        for name in "one", "two":
            await api.create(GATEWAYS, gateway(name, namespace="ns"))
        await advance(30)

        services = own_services(api)
        assert len({each["spec"]["ports"][0]["targetPort"] for each in services}) == 2
        status = (await api.get(GATEWAYS, "ns", "one"))["status"]
        assert status["addresses"][0]["value"] == services[0]["spec"]["clusterIP"]
        assert {each["type"]: each["status"] for each in status["conditions"]} == {
            "Accepted": "True",
            "Programmed": "True",
        }
        assert status["listeners"][0]["attachedRoutes"] == 1
        first, second = (await api.get(HTTP_ROUTES, "ns", "r"))["status"]["parents"]
        assert first == theirs and [each["reason"] for each in second["conditions"]] == [
            "Accepted",
            "BackendNotFound",
        ]

        writes = api.writes(GATEWAYS, HTTP_ROUTES, SERVICES)
        await advance(3600)
        assert api.writes(GATEWAYS, HTTP_ROUTES, SERVICES) == writes

        await api.delete(GATEWAYS, "ns", "one")
        await advance(5)
        assert (await api.get(HTTP_ROUTES, "ns", "r"))["status"]["parents"] == [theirs]
        assert len(own_services(api)) == 1
