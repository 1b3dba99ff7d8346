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
