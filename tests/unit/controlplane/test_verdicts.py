"""Replays cases of `hack/differential`, each against the answer that upstream 1.34.3 gave to it.

`hack/differential --shrink --record FILE` adds to them.
"""

from itertools import groupby
from pathlib import Path

import pytest
from hack.verdicts import recording, servers
from hack.verdicts.sending import Sender

pytestmark = pytest.mark.virtual_time


def group_of(row):
    return row[0].base["apiVersion"]


RECORDED = sorted(recording.read(Path(__file__).with_name("verdicts.jsonl")), key=group_of)
BY_GROUP = {group: list(rows) for group, rows in groupby(RECORDED, group_of)}


@pytest.mark.parametrize("group", BY_GROUP)
async def test_every_recorded_case_gets_upstreams_answer(group):
    wrong = []
    async with servers.kubeling() as server:
        sender = Sender(server)
        for case, upstreams in BY_GROUP[group]:
            answer = await sender.answer(case)
            if recording.facts_of(answer) != upstreams:
                wrong.append({"case": case.as_json(), "upstream": upstreams, "ours": answer})
    assert wrong == []
