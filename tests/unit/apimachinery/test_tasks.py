import asyncio

import pytest

from kubekit.apimachinery.tasks import gather_all, run_all


async def fail(error):
    await asyncio.sleep(0)
    raise error


@pytest.mark.parametrize("run", [run_all, lambda *jobs: gather_all(jobs)])
async def test_of_two_failures_one_is_raised_and_the_other_is_logged(run, caplog):
    with pytest.raises(KeyError) as raised:
        await run(fail(KeyError("first")), fail(ValueError("second")))
    assert "second" in raised.value.__notes__[0]
    assert [record.message for record in caplog.records] == ["Another task failed too"]


async def test_a_timeout_works_after_a_job_has_failed():
    with pytest.raises(KeyError):
        await run_all(fail(KeyError()), asyncio.sleep(60))
    assert asyncio.current_task().cancelling() == 0
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0):
            await asyncio.sleep(60)
