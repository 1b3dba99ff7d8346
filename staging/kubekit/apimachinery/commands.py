"""Running a helper program, with a timeout and without a shell."""

import asyncio
import contextlib


class CommandError(OSError):
    """A program could not be started, did not finish in time, or exited with a failure."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


async def run_command(*argv: str, stdin: str = "", timeout: float = 30) -> str:
    """Returns the program's standard output."""
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(*argv, stdin=pipe, stdout=pipe, stderr=pipe)
    except OSError as error:
        raise CommandError(f"cannot run {argv[0]}: {error.strerror}") from None
    try:
        async with asyncio.timeout(timeout):
            # A program that fails at once closes its input before we have written it.
            with contextlib.suppress(RuntimeError):
                assert process.stdin
                process.stdin.write(stdin.encode())
                process.stdin.close()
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
