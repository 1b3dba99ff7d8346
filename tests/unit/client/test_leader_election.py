import asyncio

import pytest

from kubekit.api.resources import LEASES
from kubekit.apimachinery.virtual_time import advance
from kubekit.client.leader_election import LeaderElection, LeadershipLost

pytestmark = pytest.mark.virtual_time


@pytest.fixture
async def candidate(api):
    tasks = []

    def start(name, leaders):
        async def lead():
            leaders.append(name)
            try:
                await asyncio.Future()
            finally:
                leaders.remove(name)

        connection, link = api.linked()
        election = LeaderElection(connection, "kube-system", "test", identity=name)
        tasks.append(asyncio.create_task(election.run(lead)))
        return tasks[-1], link

    yield start
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def test_a_leader_that_is_cut_off_stops_before_another_starts(api, candidate):
    leaders = []
    (first, link), _ = candidate("first", leaders), candidate("second", leaders)
    await advance(60)
    assert leaders == ["first"]
    link.down = True
    await advance(10)
    assert leaders == [] and isinstance(first.exception(), LeadershipLost)
    await advance(10)
    assert leaders == ["second"] and api.all(LEASES)[0]["spec"]["leaseTransitions"] == 1


async def test_a_leader_that_quits_hands_over_without_the_wait(candidate):
    leaders = []
    (first, _), _ = candidate("first", leaders), candidate("second", leaders)
    await advance(1)
    first.cancel()
    await advance(2)
    assert leaders == ["second"]


async def test_a_leader_whose_lease_is_taken_stops_at_its_next_renewal(api, candidate):
    leaders = []
    first, _ = candidate("first", leaders)
    await advance(1)
    await api.patch(LEASES, "kube-system", "test", {"spec": {"holderIdentity": "usurper"}})
    await advance(1)
    assert leaders == [] and "usurper" in str(first.exception())
