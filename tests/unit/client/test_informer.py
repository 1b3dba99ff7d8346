import asyncio

import pytest

from kubekit.api.resources import CONFIG_MAPS
from kubekit.apimachinery.objects import dig, labels_of
from kubekit.apimachinery.tasks import background
from kubekit.client.informer import CacheMutated, Informer


def config_map(name, **labels):
    return {"metadata": {"namespace": "ns", "name": name, "labels": labels}}


async def test_a_relist_reports_every_difference_and_a_namesake_as_a_new_object(api, clock):
    informer, heard = Informer(api, CONFIG_MAPS, clock=clock), []
    for name in "kept", "changed", "deleted", "remade":
        await api.create(CONFIG_MAPS, config_map(name))
    async with background(informer.run()):
        await clock.advance(0)
        informer.on_change(lambda *pair: heard.append(tuple(dig(each, "metadata", "name") for each in pair)))
        heard.clear()
        await api.patch(CONFIG_MAPS, "ns", "changed", {"data": {"a": "b"}})
        await api.delete(CONFIG_MAPS, "ns", "deleted")
        await api.delete(CONFIG_MAPS, "ns", "remade")
        await api.create(CONFIG_MAPS, config_map("remade"))
        api.expire_watches()
        await clock.advance(1)
    assert heard == [("deleted", None), ("changed", "changed"), ("remade", None), (None, "remade")]


async def test_it_waits_for_a_server_that_is_down(api, clock):
    informer, api.down = Informer(api, CONFIG_MAPS, clock=clock), True
    async with background(informer.run()):
        await clock.advance(60)
        assert not informer.synced.is_set()
        api.down = False
        await clock.advance(8)
        assert informer.synced.is_set()


async def test_reach_returns_once_the_write_is_in_the_copy_and_its_indexes(api, clock):
    informer = Informer(api, CONFIG_MAPS, clock=clock)
    by_colour = informer.index(lambda obj: labels_of(obj).values())
    await api.create(CONFIG_MAPS, config_map("a", colour="red"))
    async with background(informer.run()):
        await clock.advance(0)
        api.watches_flow.clear()
        await api.patch(CONFIG_MAPS, "ns", "a", config_map("a", colour="blue"))
        waiting = asyncio.create_task(informer.reach(api.version))
        await clock.advance(0)
        assert not waiting.done() and by_colour.get("red")
        api.watches_flow.set()
        await waiting
    assert (by_colour.get("red"), by_colour.get("blue")) == ([], informer.in_namespace("ns"))


def test_a_failing_handler_does_not_keep_a_change_from_the_next(api):
    informer, heard = Informer(api, CONFIG_MAPS), []
    informer.on_change(lambda old, new: 1 / 0)
    informer.on_change(lambda old, new: heard.append(new))
    informer.observe("ns/a", config_map("a"))
    assert heard == [config_map("a")]


def test_changing_a_cached_object_is_caught(api):
    informer = Informer(api, CONFIG_MAPS)
    informer.observe("ns/a", config_map("a"))
    informer.get("ns", "a")["data"] = {}
    with pytest.raises(CacheMutated):
        informer.observe("ns/a", None)
