import pytest
from hack.fault_run.checks import violations
from hack.fault_run.run import run


@pytest.mark.long
def test_a_short_fault_run_breaks_no_promise():
    history = run(seed=1048, faults=6)
    assert violations(history) == {}
    assert any(write.outcome == "won" for write in history.writes)
    assert history.signs_of_life and history.job_runs and history.starts
