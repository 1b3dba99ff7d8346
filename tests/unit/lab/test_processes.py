import asyncio

import pytest

from kubeling.lab.errors import LabError
from kubeling.lab.hosts.namespaces import Host
from kubeling.lab.programs.components import Command
from kubeling.lab.programs.processes import Process


@pytest.mark.parametrize(
    ("script", "words"),
    [("exit 3", "exited with code 3 while"), ("kill -KILL $$", "was ended by signal 9 .Killed")],
)
async def test_a_program_that_ends_while_the_lab_starts_says_how(tmp_path, script, words):
    process = Process("program", Host(), Command("program", ["sh", "-c", script]), tmp_path / "log")
    process.start()
    supervising = asyncio.create_task(process.supervise())
    while process.last_exit is None:
        await asyncio.sleep(0.01)
    supervising.cancel()

    with pytest.raises(LabError, match=words):
        process.require_no_exit()
