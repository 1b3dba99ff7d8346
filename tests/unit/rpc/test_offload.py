import asyncio
import contextlib
import os
import signal
from functools import partial
from pathlib import Path

import pytest
from tests.unit.rpc.test_channel import serving

from kubekit.rpc import offload
from kubekit.rpc.channel import GrpcChannel
from kubekit.rpc.errors import GrpcError, Status

pytestmark = pytest.mark.skipif(os.cpu_count() == 1, reason="there is no second core to use")


@pytest.fixture
async def calls():
    """The server ends each answer with the token of the channel that asked."""
    async with serving() as server:
        with contextlib.closing(GrpcChannel([server], None, {"token": " here"}, 60)) as channel:
            open_other = partial(GrpcChannel, [server], None, {"token": " there"}, 60)
            with contextlib.closing(offload.Offloader(channel, open_other, "/T/Echo", 60)) as offloader:
                yield offloader
    while second_processes():
        await asyncio.sleep(0.01)


def second_processes():
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            parent = int((process / "stat").read_text().rpartition(")")[2].split()[1])
            if parent == os.getpid() and b"call_process" in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found


async def crowd(calls):
    """Where they were made."""
    answers = await asyncio.gather(*(calls.call(b"%d" % number) for number in range(100)))
    assert [int(answer.split()[0]) for answer in answers] == list(range(100))
    return {answer.split()[1] for answer in answers}


async def flood_until_offloaded(calls):
    while b"there" not in await crowd(calls):
        pass


async def test_only_a_flood_goes_through_a_second_process_and_its_refusals_come_back(calls):
    assert await crowd(calls) == {b"here"}
    assert not second_processes()
    await flood_until_offloaded(calls)
    refusals = await asyncio.gather(*(calls.call(b"refuse") for _ in range(20)), return_exceptions=True)
    assert {(each.code, str(each)) for each in refusals} == {(Status.OUT_OF_RANGE, "zu groß: 100%")}
    await asyncio.sleep(0.2)
    assert await calls.call(b"alone") == b"alone here"


async def test_when_that_process_dies_its_calls_fail_and_later_ones_are_made_here(calls):
    await flood_until_offloaded(calls)
    hanging = [asyncio.create_task(calls.call(b"hang")) for _ in range(20)]
    await asyncio.sleep(0)
    hanging[-2].cancel()
    [pid] = second_processes()
    os.kill(pid, signal.SIGKILL)
    with pytest.raises(GrpcError) as failure:
        await hanging[-1]
    assert failure.value.code == Status.UNAVAILABLE
    assert await crowd(calls) == {b"here"}
    for call in hanging:
        call.cancel()
    await asyncio.gather(*hanging, return_exceptions=True)
