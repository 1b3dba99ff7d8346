"""Running a helper program, with a timeout and without a shell."""

import asyncio
import contextlib
import os
from typing import BinaryIO


class CommandError(OSError):
    """A program could not be started, did not finish in time, or exited with a failure."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


async def run_command(*argv: str, stdin: str = "", timeout: float = 30) -> str:
    """Returns the program's standard output."""
    pipe = asyncio.subprocess.PIPE
    try:
        with _file_with(stdin) as given:
            process = await asyncio.create_subprocess_exec(*argv, stdin=given, stdout=pipe, stderr=pipe)
    except OSError as error:
        raise CommandError(f"cannot run {argv[0]}: {error.strerror}") from None
    try:
        async with asyncio.timeout(timeout):
            output, complaint = await process.communicate()
    except TimeoutError:
        raise CommandError(f"{argv[0]} did not finish within {timeout:g} s") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
    if process.returncode:
        detail = complaint.decode(errors="replace").strip() or f"exit code {process.returncode}"
        raise CommandError(f"{' '.join(argv)}: {detail}", process.returncode)
    return output.decode(errors="replace")


def _file_with(text: str) -> BinaryIO:
    """A file in memory, and no pipe: uvloop's pipes are sockets, and nft 1.0.9 refuses to read from a socket."""
    if not text:
        return open(os.devnull, "rb")
    file = open(os.memfd_create("input"), "w+b")  # noqa: SIM115
    file.write(text.encode())
    file.seek(0)
    return file
