import asyncio

import pytest

from kubekit.api.resources import CONFIG_MAPS
from kubekit.apimachinery.objects import clone, dig, labels_of, share_equal_parts
from kubekit.apimachinery.tasks import background
from kubekit.apimachinery.virtual_time import advance
from kubekit.client.informer import CacheMutated, Informer

pytestmark = pytest.mark.virtual_time


def config_map(name, **labels):
    return {"metadata": {"namespace": "ns", "name": name, "labels": labels}}


async def test_a_relist_reports_every_difference_and_a_namesake_as_a_new_object(api):
    client, link = api.linked()
    informer, heard = Informer(client, CONFIG_MAPS, "ns"), []
    for name in "kept", "changed", "deleted", "remade":
        await api.create(CONFIG_MAPS, config_map(name))
    async with background(informer.run()):
        await advance(0)
        informer.on_change(lambda *pair: heard.append(tuple(dig(each, "metadata", "name") for each in pair)))
        heard.clear()
        link.down = True
        await api.patch(CONFIG_MAPS, "ns", "changed", {"data": {"a": "b"}})
        await api.delete(CONFIG_MAPS, "ns", "deleted")
        await api.delete(CONFIG_MAPS, "ns", "remade")
        await api.create(CONFIG_MAPS, config_map("remade"))
        await advance(2 * 3600)  # until the server has forgotten these changes
        link.down = False
        await advance(20)
    assert heard == [("deleted", None), ("changed", "changed"), ("remade", None), (None, "remade")]


async def test_it_waits_for_a_server_that_is_down(api):
    client, link = api.linked()
    informer, link.down = Informer(client, CONFIG_MAPS), True
    async with background(informer.run()):
        await advance(60)
        assert not informer.synced.is_set()
        link.down = False
        await advance(8)
        assert informer.synced.is_set()


async def test_reach_returns_once_the_write_is_in_the_copy_and_its_indexes(api):
    client, link = api.linked()
    informer = Informer(client, CONFIG_MAPS)
    by_colour = informer.index(lambda obj: labels_of(obj).values())
    await api.create(CONFIG_MAPS, config_map("a", colour="red"))
    async with background(informer.run()):
        await advance(0)
        link.hold_watches(CONFIG_MAPS)
        await api.patch(CONFIG_MAPS, "ns", "a", config_map("a", colour="blue"))
        waiting = asyncio.create_task(informer.reach(api.last_written["configmaps"]))
        await advance(0)
        assert not waiting.done() and by_colour.get("red")
        link.release_watches()
        await waiting
    assert (by_colour.get("red"), by_colour.get("blue")) == ([], informer.in_namespace("ns"))


async def test_a_failing_handler_does_not_keep_a_change_from_the_next(api):
    informer, heard = Informer(api, CONFIG_MAPS), []
    informer.on_change(lambda old, new: 1 / 0)
    informer.on_change(lambda old, new: heard.append(new))
    informer.observe("ns/a", config_map("a"))
    assert heard == [config_map("a")]


async def test_changing_a_cached_object_is_caught(api):
    informer = Informer(api, CONFIG_MAPS)
    informer.observe("ns/a", config_map("a"))
    informer.get("ns", "a")["data"] = {}
    with pytest.raises(CacheMutated):
        informer.observe("ns/a", None)


def test_equal_parts_are_shared_and_nothing_changes():
    model = {
        "spec": {"containers": [{"name": "a", "env": [{"name": "X"}]}], "volumes": [1]},
        "status": {"a": None},
    }
    value = {
        "spec": {"containers": [{"name": "b", "env": [{"name": "X"}]}, {}], "volumes": {}},
        "status": {"b": 1},
    }
    before = clone(value)
    share_equal_parts(value, model)
    assert value == before
    assert value["spec"]["containers"][0]["env"] is model["spec"]["containers"][0]["env"]
