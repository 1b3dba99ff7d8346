"""A small object is checked on the event loop, unless its schema makes that slow."""

import asyncio

import pytest
from tests.integration.apiserver.extensions.widgets import INTEGER, STRING, array, ruled, struct
from tests.unit.controlplane.custom.widgets import faults, url, version, warnings, widget

from kubekit.apimachinery import costly

pytestmark = pytest.mark.virtual_time


@pytest.fixture
async def threads(monkeypatch):
    """The work that was given to a thread. No attempt runs out of time here, however slow the machine is."""
    loop = asyncio.get_running_loop()
    given = []
    on_the_spot = loop.run_in_executor

    def noting(executor, *work):
        given.append(work)
        return on_the_spot(executor, *work)

    monkeypatch.setattr(loop, "run_in_executor", noting)
    monkeypatch.setattr(costly, "_ATTEMPT_SECONDS", 3600)
    return given


async def test_only_the_first_write_needs_a_thread_which_compiles_the_rules(server, threads):
    await server.define(version(struct("self.a.matches('^x+$')", a=STRING | {"pattern": "^x"})))
    threads.clear()
    assert faults(await server.post(url(), widget({"a": "x"}, "first"))) == set()
    assert len(threads) == 1
    assert faults(await server.post(url(), widget({"a": "xy"}, "second"))) == {"spec Invalid"}
    assert faults(await server.patch(url(name="first"), {"spec": {"a": "xx"}})) == set()
    assert len(threads) == 1


@pytest.mark.parametrize(
    ("schema", "quick", "slow"),
    [
        (STRING | {"pattern": "(x?){999}"}, "x", "x" * 200),
        (ruled(STRING | {"maxLength": 200}, "matches(self, '(x?){999}')"), "x", "x" * 200),
        (ruled(STRING | {"maxLength": 200}, "self.findAll('(x?){999}y|x').size() > 0"), "x", "x" * 20),
        (ruled(STRING | {"maxLength": 5000}, "self.matches('^x*$')"), "x", "x" * 5000),
        (array(struct(b=STRING | {"default": "x" * 1000})), [{}], [{}] * 100),
    ],
)
async def test_a_step_that_may_be_slow_goes_to_a_thread(server, threads, schema, quick, slow):
    await server.define(version(struct(a=schema)))
    assert faults(await server.post(url(), widget({"a": quick}, "quick"))) == set()
    threads.clear()
    assert faults(await server.post(url(), widget({"a": slow}, "slow"))) == set()
    assert threads


async def test_a_check_that_starts_over_says_each_thing_once(server, threads):
    text = STRING | {"maxLength": 5000}
    await server.define(version(struct(a=INTEGER, b=text)))
    await server.post(url(), widget({"a": 0, "b": "x"}))
    await server.redefine(
        version(struct(a=ruled(INTEGER, "self > 0"), b=ruled(text, "self.matches('^x*$')")))
    )
    answer = await server.patch(url(name="x"), {"spec": {"b": "x" * 5000}})
    assert len(warnings(answer)) == 1
    assert answer.json()["metadata"]["generation"] == 2
    assert (
        len((await server.patch(url(name="x"), {"spec": {"b": "y" * 5000}})).json()["details"]["causes"]) == 1
    )


@pytest.mark.parametrize(("count", "is_costly"), [(8, False), (9, True)])
async def test_a_list_with_very_many_keys_is_always_handled_in_a_thread(server, threads, count, is_costly):
    keys = [f'k"]{number}' for number in range(count)]
    item = struct(**dict.fromkeys(keys, STRING)) | {"required": keys}
    keyed = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys}
    await server.define(version(struct(a=array(item, **keyed))))
    await server.post(url(), widget({}, "first"))
    threads.clear()
    assert faults(await server.post(url(), widget({}, "second"))) == set()
    assert bool(threads) == is_costly
