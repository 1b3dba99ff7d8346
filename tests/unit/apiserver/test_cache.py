import pytest

from kubekit.apiserver.storage.cache import Cache, CacheBehind

pytestmark = pytest.mark.virtual_time


async def test_a_cache_that_is_behind_cannot_be_taken_for_current():
    with pytest.raises(CacheBehind) as raised:
        await Cache(store=None).reach(7, patience=0)
    assert raised.value.code == 504


async def test_a_write_that_the_cache_lacks_succeeds_but_holds_later_requests_back():
    cache = Cache(store=None)
    await cache.await_own_write(7)
    with pytest.raises(CacheBehind):
        await cache.catch_up_with_own_writes()
    cache.version = 7
    await cache.catch_up_with_own_writes()
