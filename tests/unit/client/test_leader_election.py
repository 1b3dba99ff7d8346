import asyncio
import copy

import pytest

from kubekit.api.resources import LEASES
from kubekit.client.leader_election import LeaderElection, LeadershipLost


@pytest.fixture
async def candidate(api, clock):
    tasks = []

    def start(name, leaders):
        async def lead():
            leaders.append(name)
            try:
                await asyncio.Future()
            finally:
                leaders.remove(name)

        connection = copy.copy(api)  # the same objects, but it can be cut off by itself
        election = LeaderElection(connection, "kube-system", "test", identity=name, clock=clock)
        tasks.append(asyncio.create_task(election.run(lead)))
        return tasks[-1], connection

    yield start
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def test_a_leader_that_is_cut_off_stops_before_another_starts(api, clock, candidate):
    leaders = []
    (first, connection), _ = candidate("first", leaders), candidate("second", leaders)
    await clock.advance(60)
    assert leaders == ["first"]
    connection.down = True
    await clock.advance(10)
    assert leaders == [] and isinstance(first.exception(), LeadershipLost)
    await clock.advance(10)
    assert leaders == ["second"] and api.all(LEASES)[0]["spec"]["leaseTransitions"] == 1


async def test_a_leader_that_quits_hands_over_without_the_wait(clock, candidate):
    leaders = []
    (first, _), _ = candidate("first", leaders), candidate("second", leaders)
    await clock.advance(1)
    first.cancel()
    await clock.advance(2)
    assert leaders == ["second"]


async def test_a_leader_whose_lease_is_taken_stops_at_its_next_renewal(api, clock, candidate):
    leaders = []
    first, _ = candidate("first", leaders)
    await clock.advance(1)
    await api.patch(LEASES, "kube-system", "test", {"spec": {"holderIdentity": "usurper"}})
    await clock.advance(1)
    assert leaders == [] and "usurper" in str(first.exception())
