import asyncio

from kubekit.apimachinery import clock
from kubekit.apimachinery.tasks import background, run_all
from kubeling.testing.simulation import world
from kubeling.testing.simulation.processes import Program


def with_a_ticker(disturb):
    """The times at which each of a program's two tasks took a step, by its own clock."""
    ticks = []

    async def tick():
        while True:
            ticks.append(clock.now() % 1000)
            await asyncio.sleep(1)

    async def main():
        program = Program("ticker", lambda _: run_all(tick(), tick()), seed=1)
        async with background(program.supervise()):
            await asyncio.sleep(1.5)
            await disturb(program)
            await asyncio.sleep(6.25 - clock.monotonic())

    world.run(main(), seed=1)
    assert ticks[::2] == ticks[1::2]
    return ticks[::2]


def test_a_paused_process_takes_no_step_until_every_pause_has_ended():
    async def pause(program):
        program.process.pause()
        program.process.pause()
        for _ in range(2):
            await asyncio.sleep(1.5)
            program.process.resume()

    assert with_a_ticker(pause) == [0, 1, 4.5, 5.5]


def test_a_killed_process_takes_no_further_step_and_is_started_again():
    async def kill(program):
        program.down_until = 5
        program.process.kill_after(steps=2)

    assert with_a_ticker(kill) == [0, 1, 2, 5, 6]


def test_a_process_has_a_wall_clock_of_its_own():
    async def skew(program):
        program.skew = 100
        assert clock.now() % 1000 == 1.5

    assert with_a_ticker(skew) == [0, 1, 102, 103, 104, 105, 106]
