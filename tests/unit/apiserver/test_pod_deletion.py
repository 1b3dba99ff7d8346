"""A pod that may go at once is first marked, and then removed. Others may write in between."""

import pytest

from kubekit.api.resources import PODS

pytestmark = pytest.mark.virtual_time

POD = {
    "metadata": {"namespace": "ns", "name": "a"},
    "spec": {"containers": [{"name": "main", "image": "web"}]},
}


@pytest.fixture
async def before_removal(api, monkeypatch):
    """Takes what someone else does between the two writes."""
    await api.create(PODS, POD)
    store = api.cluster.server.plane.api.cache.store
    remove = store.delete

    def arrange(interfere):
        async def remove_later(*arguments):
            monkeypatch.setattr(store, "delete", remove)
            await interfere()
            return await remove(*arguments)

        monkeypatch.setattr(store, "delete", remove_later)

    return arrange


async def test_a_deletion_succeeds_if_another_finishes_it(api, http, before_removal):
    before_removal(lambda: api.delete(PODS, "ns", "a"))
    assert (await http.delete("/api/v1/namespaces/ns/pods/a")).status_code == 200


async def test_a_deletion_goes_on_after_another_write(api, http, before_removal):
    before_removal(lambda: api.patch(PODS, "ns", "a", {"metadata": {"labels": {"late": "yes"}}}))
    await api.delete(PODS, "ns", "a")
    assert (await http.get("/api/v1/namespaces/ns/pods/a")).status_code == 404


async def test_a_deletion_spares_the_next_pod_of_that_name(api, before_removal):
    async def replace():
        await api.delete(PODS, "ns", "a")
        await api.create(PODS, POD)

    before_removal(replace)
    await api.delete(PODS, "ns", "a")
    assert "deletionTimestamp" not in (await api.get(PODS, "ns", "a"))["metadata"]
