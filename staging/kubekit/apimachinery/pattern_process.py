"""RE2 itself, and the small program that runs it for patterns that are slow to compile.

`patterns.py` says why, and starts the program with a socket as its standard input. It ends when that closes.
"""

import contextlib
import sys
import time
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from multiprocessing.connection import Connection

import re2

# A pattern alone asks whether it is quick to compile. With a text, and the number of matches that is wanted
# if not all, it asks for the matches.
Question = str | tuple[str, str, int | None]

SMALL_BYTES = 256 * 1024
_QUICK_SECONDS = 0.005
# Enough for a class of all letters, repeated the thousand times that the syntax allows.
_LARGE_BYTES = 40 * 2**20


class TooLarge(ValueError):
    pass


class CompiledPattern:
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

    @property
    def size(self) -> int:
        """Its instructions. At worst, a search runs each of them for each character."""
        return int(self._compiled.programsize)

    def search(self, text: str) -> bool:
        return self._compiled.search(text) is not None

    def find_all(self, text: str, limit: int | None = None) -> list[str]:
        return list(islice(self._matches(text), limit))

    def _matches(self, text: str) -> Iterator[str]:
        """As in Go, an empty match right after another one does not count."""
        last_end = -1
        for match in self._compiled.finditer(text):
            if match.end() != last_end:
                yield match[0]
            last_end = match.end()


@lru_cache(maxsize=32)
def _large(pattern: str) -> CompiledPattern:
    re2.purge()  # its own cache would keep 128 of them
    return CompiledPattern(pattern, _LARGE_BYTES)


def _is_quick(pattern: str) -> bool:
    """Raises ValueError."""
    re2.purge()  # or its cache might answer at once
    began = time.thread_time()
    try:
        CompiledPattern(pattern, SMALL_BYTES)
    except TooLarge:
        _large(pattern)  # which finds out whether it is valid
        return False
    return time.thread_time() - began < _QUICK_SECONDS


def _answer(question: Question) -> bool | list[str]:
    """Raises ValueError."""
    if isinstance(question, str):
        return _is_quick(question)
    pattern, text, limit = question
    return _large(pattern).find_all(text, limit)


def main() -> None:
    """Answers each question, or says what is wrong with it."""
    line = Connection(sys.stdin.fileno())
    with contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            question = line.recv()
            try:
                line.send(_answer(question))
            except ValueError as error:
                line.send(str(error))


if __name__ == "__main__":
    main()
