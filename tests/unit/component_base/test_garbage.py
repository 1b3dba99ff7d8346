import asyncio
import gc
import sys
import time

import pytest

from kubekit.component_base.garbage import keep_collecting_garbage


@pytest.mark.virtual_time
@pytest.mark.parametrize(("share_of_a_core", "first_at"), [(0.01, 31), (0.5, 630)])
async def test_a_busy_program_puts_off_collecting_but_not_forever(monkeypatch, share_of_a_core, first_at):
    loop = asyncio.get_running_loop()
    began = loop.time()
    collected = asyncio.Event()
    monkeypatch.setattr(time, "process_time", lambda: loop.time() * share_of_a_core)
    monkeypatch.setattr(gc, "collect", collected.set)
    collecting = asyncio.create_task(keep_collecting_garbage())
    await collected.wait()
    collecting.cancel()
    assert loop.time() - began == pytest.approx(first_at, abs=0.5)


@pytest.mark.virtual_time
@pytest.mark.parametrize(("blocks", "first_at"), [(10_000_000, 2000), (10**9, 3600)])
async def test_a_heap_that_has_grown_large_is_collected_later_but_within_an_hour(
    monkeypatch, blocks, first_at
):
    loop = asyncio.get_running_loop()
    began = loop.time()
    collected = asyncio.Event()
    monkeypatch.setattr(time, "process_time", lambda: 0)
    monkeypatch.setattr(sys, "getallocatedblocks", lambda: blocks if loop.time() > began + 10 else 0)
    monkeypatch.setattr(gc, "collect", collected.set)
    collecting = asyncio.create_task(keep_collecting_garbage())
    await collected.wait()
    collecting.cancel()
    assert loop.time() - began == pytest.approx(first_at, abs=31)
