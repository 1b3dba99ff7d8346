"""Reports the kernel's killing of a process for want of the machine's memory, as against a container's."""

import asyncio
import contextlib
import os
import re
from collections.abc import Callable

from kubekit.apimachinery.klog import get_logger

log = get_logger(__name__)
_SYSTEM_KILL = re.compile(r"oom-kill:constraint=CONSTRAINT_NONE,.*?,task=(?P<name>.*),pid=(?P<pid>\d+)")


def describe_kill(kernel_message: str) -> str | None:
    victim = _SYSTEM_KILL.search(kernel_message)
    return victim and f"System OOM encountered, victim process: {victim['name']}, pid: {victim['pid']}"


async def watch_oom_kills(report: Callable[[str], None], kernel_log: str = "/dev/kmsg") -> None:
    try:
        descriptor = os.open(kernel_log, os.O_RDONLY | os.O_NONBLOCK)
    except OSError as error:
        log.warning("System OOM kills will not be reported", file=kernel_log, err=error.strerror)
        return

    def read() -> None:
        with contextlib.suppress(BlockingIOError, BrokenPipeError):  # the latter: we missed some
            if description := describe_kill(os.read(descriptor, 8192).decode(errors="replace")):
                report(description)

    loop = asyncio.get_running_loop()
    try:
        with contextlib.suppress(OSError):
            os.lseek(descriptor, 0, os.SEEK_END)
        loop.add_reader(descriptor, read)
        await asyncio.Future()
    finally:
        loop.remove_reader(descriptor)
        os.close(descriptor)
