import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from kubeling.testing.simulation.faults import KINDS
from simulator.plants import PLANTS, planted_code
from simulator.rounds import plans

ROOT = Path(__file__).parents[3]


def simulate(*arguments, hash_seed="0", typed=""):
    """What it printed, and its last line."""
    done = subprocess.run(
        [sys.executable, ROOT / "hack/simulate", *arguments],
        env=os.environ | {"PYTHONHASHSEED": hash_seed},
        input=typed,
        capture_output=True,
        text=True,
    )
    assert done.stderr == ""
    result = json.loads(done.stdout.splitlines()[-1])
    assert done.returncode == bool(result["broken"])
    return done.stdout, result


@pytest.mark.parametrize(
    "more_seeds", ["", pytest.param("2 3", marks=pytest.mark.long)], ids=["one", "three"]
)
def test_a_few_seeds_break_nothing_and_each_gives_its_own_digest_in_any_process(more_seeds):
    runs = [("1", "1"), ("1", "2"), *((seed, "1") for seed in more_seeds.split())]
    results = [simulate(f"--seed={seed}", "--faults=60", hash_seed=hash_seed)[1] for seed, hash_seed in runs]
    assert [(result["faults"], result["broken"]) for result in results] == [(60, [])] * len(runs)
    first, again, *others = [result["digest"] for result in results]
    assert first == again and len({first, *others}) == len(runs) - 1


def test_a_run_has_as_many_faults_as_asked_and_of_every_kind():
    faults = {number: fault for plan in plans(1, 2345) for number, fault in plan.faults.items()}
    assert list(faults) == list(range(1, 2346))
    assert {fault.kind for fault in faults.values()} == set(KINDS)


@pytest.mark.parametrize("name", PLANTS)
def test_each_planted_bug_still_fits_the_code(name):
    function, code = planted_code(name)
    assert code.co_qualname == function.__qualname__ and code != function.__code__


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_a_failure_shrinks_and_its_command_replays_it_under_the_debugger():
    printed, result = simulate("--faults=2000", "--plant=off-by-one", "--shrink=1200")
    assert result["broken"][0]["promise"].startswith("watches_")
    assert "every fault that is left is needed" in printed and printed.count("FAULT") <= 3
    story = [line for line in printed.splitlines() if "BROKEN" in line]
    replayed, _ = simulate(
        *shlex.split(result["replay"])[1:], "--pdb", typed="p world.ledger.writes\n" + "c\n" * 50
    )
    assert "(Pdb) " in replayed and [line for line in replayed.splitlines() if "BROKEN" in line] == story


@pytest.mark.long
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("name", PLANTS)
def test_each_planted_bug_is_found(name):
    assert simulate("--faults=30000", f"--plant={name}", "--shrink=0")[1]["broken"]
