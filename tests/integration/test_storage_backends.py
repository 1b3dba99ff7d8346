"""The contract of `storage.backend.Backend`, to which etcd and memory are held alike."""

import asyncio
import contextlib

import pytest

from kubekit.apimachinery.errors import Expired, RequestEntityTooLarge, ServiceUnavailable
from kubekit.apiserver.storage.backend import DELETE, PUT
from kubekit.apiserver.storage.etcd import Etcd
from kubekit.apiserver.storage.etcd_channel import EtcdConfig
from kubekit.apiserver.storage.memory import Memory
from tests.integration.apiserver.servers import Servers, eventually


@pytest.fixture(params=["etcd", "memory"])
async def backend(request, tmp_path):
    if request.param == "memory":
        yield Memory()
        return
    with Servers(tmp_path) as servers:
        eventually(servers.etcd_answers)
        etcd = Etcd(EtcdConfig([servers.etcd_url]))
        yield etcd
        await etcd.close()


async def write(backend, key, value):
    found = (await backend.range(key)).values
    outcome = await backend.swap(key, found[0].mod_revision if found else 0, value)
    assert outcome.won
    return outcome.revision


async def content(backend, **options):
    return {each.key: each.value for each in (await backend.range(b"a", b"z", **options)).values}


async def changes(backend, after, count):
    seen = []
    async with asyncio.timeout(30), contextlib.aclosing(backend.watch(after)) as watch:
        while len(seen) < count:
            seen += [
                (each.type, each.kv.key, each.kv.value, each.kv.mod_revision) for each in await anext(watch)
            ]
    return seen


async def test_each_write_to_any_key_makes_the_next_revision(backend):
    assert await backend.revision() == 1
    writes = (b"a", b"1"), (b"b", b"1"), (b"a", b"1"), (b"b", None)
    assert [await write(backend, key, value) for key, value in writes] == [2, 3, 4, 5]
    assert await write(backend, b"absent", None) == 5
    found = await backend.range(b"a")
    assert (found.revision, found.values[0].mod_revision, await backend.is_full()) == (5, 4, False)


async def test_a_swap_that_loses_changes_nothing_and_tells_what_is_there(backend):
    first = await write(backend, b"a", b"1")
    second = await write(backend, b"a", b"2")
    for expected, value in (0, b"x"), (first, b"x"), (first, None):
        lost = await backend.swap(b"a", expected, value, (b"note", b"x"))
        assert (lost.won, lost.revision, lost.current.value) == (False, second, b"2")
    lost = await backend.swap(b"b", second, b"x")
    assert (lost.won, lost.current, await content(backend)) == (False, None, {b"a": b"2"})


async def test_of_many_who_swap_at_once_one_wins(backend):
    outcomes = await asyncio.gather(*(backend.swap(b"a", 0, b"%d" % number) for number in range(20)))
    assert [outcome.won for outcome in outcomes].count(True) == 1


async def test_pages_show_one_revision_whatever_is_written_meanwhile(backend):
    for key in b"e", b"b", b"d", b"a", b"c", b"z":
        await write(backend, key, key)
    first = await backend.range(b"a", b"z", limit=3)
    await write(backend, b"d", None)
    await write(backend, b"dd", b"new")
    second = await backend.range(b"c\0", b"z", revision=first.revision, limit=2)
    assert ([each.key for each in first.values], first.more) == ([b"a", b"b", b"c"], True)
    assert ([each.key for each in second.values], second.more) == ([b"d", b"e"], False)
    assert second.revision == first.revision


async def test_compaction_keeps_its_own_revision_and_none_before(backend):
    for key, value in (b"a", b"1"), (b"b", b"1"), (b"a", b"2"), (b"b", None), (b"a", b"3"):
        await write(backend, key, value)
    await backend.compact(5)
    assert await content(backend, revision=5) == {b"a": b"2"}
    assert await changes(backend, 5, 1) == [(PUT, b"a", b"3", 6)]
    for too_old in content(backend, revision=4), changes(backend, 4, 1), backend.compact(5):
        with pytest.raises(Expired):
            await too_old
    with pytest.raises(ServiceUnavailable):
        await content(backend, revision=7)


async def test_a_watch_resumes_after_any_revision_and_goes_on_live(backend):
    await write(backend, b"a", b"1")
    await write(backend, b"b", b"2")
    watching = asyncio.create_task(changes(backend, 2, 3))
    await backend.swap(b"a", 2, None, (b"note", b"by me"))
    assert await watching == [(PUT, b"b", b"2", 3), (PUT, b"note", b"by me", 4), (DELETE, b"a", b"", 4)]


async def test_a_value_that_is_too_large_is_refused(backend):
    await write(backend, b"a", bytes(2**20))
    with pytest.raises(RequestEntityTooLarge):
        await write(backend, b"b", bytes(2 * 2**20))
