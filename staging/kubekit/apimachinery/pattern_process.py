"""RE2 itself, and the small program that runs it for patterns that are slow to compile.

`patterns.py` says why, and starts the program with a socket as its standard input. It ends when that closes.
"""

import contextlib
import sys
from functools import lru_cache
from itertools import islice
from multiprocessing.connection import Connection

import re2

# A pattern, a text, and the number of matches that is wanted, if not all.
Question = tuple[str, str, int | None]

# Enough for a class of all letters, repeated the thousand times that the syntax allows.
_LARGE_BYTES = 40 * 2**20


class TooLarge(ValueError):
    pass


class CompiledPattern:
    is_costly = False

    def __init__(self, pattern: str, max_bytes: int) -> None:
        """Raises ValueError."""
        options = re2.Options()
        options.log_errors = False
        options.max_mem = max_bytes
        try:
            self._compiled = re2.compile(pattern, options)
        except re2.error as error:
            cause = error.args[0].decode(errors="replace")
            raise (TooLarge if cause.startswith("pattern too large") else ValueError)(cause) from None

    def search(self, text: str) -> bool:
        return self._compiled.search(text) is not None

    def find_all(self, text: str, limit: int | None = None) -> list[str]:
        return [match[0] for match in islice(self._compiled.finditer(text), limit)]


@lru_cache(maxsize=32)
def _large(pattern: str) -> CompiledPattern:
    re2.purge()  # its own cache would keep 128 of them
    return CompiledPattern(pattern, _LARGE_BYTES)


def main() -> None:
    """Answers each question with the matches, or with what is wrong."""
    line = Connection(sys.stdin.fileno())
    with contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            pattern, text, limit = line.recv()
            try:
                line.send(_large(pattern).find_all(text, limit))
            except ValueError as error:
                line.send(str(error))


if __name__ == "__main__":
    main()
