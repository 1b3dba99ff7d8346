"""Using more than one core: the first process starts copies of itself, and each takes a share of the nodes.

A copy's input is a pipe from the first, on which nothing is sent. It closes however the first ends.
"""

import asyncio
import contextlib
import subprocess
import sys

from kubekit.apimachinery.config_files import ConfigError


async def run_shard(number: int) -> None:
    """Runs until cancelled. If the copy ends, so does the program, and whoever started that starts all again."""
    command = [sys.executable, "-Pm", "hollow_nodes", *sys.argv[1:], f"--shard={number}"]
    copy = await asyncio.create_subprocess_exec(*command, stdin=subprocess.PIPE)
    try:
        raise ConfigError(f"the process of shard {number} exited with code {await copy.wait()}")
    finally:
        with contextlib.suppress(ProcessLookupError):
            copy.terminate()


async def wait_for_end_of_first_shard() -> None:
    pipe = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(pipe), sys.stdin)
    await pipe.read()
