"""Users' regular expressions, on RE2: it has Go's syntax, and no pattern can make it backtrack.

RE2 lets other threads run while it searches, but not while it compiles. Most patterns compile in microseconds.
But it spells out every repeat and every Unicode class, so "300 letters of any script" takes a fifth of a
second. So a pattern that might be slow is tried in another process, `pattern_process`. If it is, it is used
there too, and the thread that asks merely waits. Code that may meet such a pattern belongs in a thread.
"""

import contextlib
import re
import subprocess
import sys
import threading
from functools import lru_cache
from multiprocessing.connection import Connection, Pipe
from typing import Any, Protocol

from kubekit.apimachinery import pattern_process
from kubekit.apimachinery.costly import checkpoint, giving_way, leave_the_loop
from kubekit.apimachinery.pattern_process import SMALL_BYTES, CompiledPattern, Question

MAX_LENGTH = 100_000
# Within this and SMALL_BYTES, compiling takes ten milliseconds at most.
_SHORT = 2000
# Parsing is slow for Unicode classes, and for wide ranges whose letter case is to be ignored.
_BEYOND_ASCII = re.compile(r"\\[pP]|\\x\{|[^\x00-\x7f]")
_ESCAPE = re.compile(r"\\Q.*?(?:\\E|\Z)|\\.", re.DOTALL)
_PATIENCE_SECONDS = 30
# A few milliseconds.
_STEPS_OF_A_QUICK_SEARCH = 200_000


class Pattern(Protocol):
    def search(self, text: str) -> bool:
        """Whether it matches anywhere. Raises ValueError."""

    def find_all(self, text: str, limit: int | None = None) -> list[str]:
        """The first matches, which do not overlap. Raises ValueError."""


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> Pattern:
    """Raises ValueError."""
    if len(pattern) > MAX_LENGTH:
        raise ValueError(f"the pattern is longer than {MAX_LENGTH} characters")
    if "\\C" in pattern and "\\C" in _ESCAPE.findall(pattern):
        raise ValueError("invalid escape sequence: \\C")  # RE2 takes it for any byte, but Go refuses it
    leave_the_loop()
    surely_quick = len(pattern) <= _SHORT and not _BEYOND_ASCII.search(pattern)
    if surely_quick:
        with contextlib.suppress(pattern_process.TooLarge), giving_way():
            return _QuickPattern(pattern)
    is_quick = _process.ask(pattern)
    if not is_quick:
        return _SlowPattern(pattern)
    with giving_way():
        return _QuickPattern(pattern)


class _QuickPattern(CompiledPattern):
    """Quick to compile, that is. A search can still be slow."""

    def __init__(self, pattern: str) -> None:
        super().__init__(pattern, SMALL_BYTES)

    def search(self, text: str) -> bool:
        self._prepare(text, searches=1)
        return super().search(text)

    def find_all(self, text: str, limit: int | None = None) -> list[str]:
        self._prepare(text, searches=len(text) if limit is None else min(limit, len(text)))
        return super().find_all(text, limit)

    def _prepare(self, text: str, searches: int) -> None:
        if searches * len(text) * self.size > _STEPS_OF_A_QUICK_SEARCH:
            leave_the_loop()


class _SlowPattern:
    def __init__(self, pattern: str) -> None:
        self._pattern = pattern

    def search(self, text: str) -> bool:
        return bool(self.find_all(text, 1))

    def find_all(self, text: str, limit: int | None = None) -> list[str]:
        matches: list[str] = _process.ask((self._pattern, text, limit))
        return matches


class _PatternProcess:
    """Our end of the other process, which starts with the first question, and answers one at a time."""

    def __init__(self) -> None:
        self._one_at_a_time = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def ask(self, question: Question) -> Any:
        """Raises ValueError."""
        leave_the_loop()
        with self._one_at_a_time:
            checkpoint()  # its request may have ended while it stood in line
            line = self._line()
            try:
                line.send(question)
                if not line.poll(_PATIENCE_SECONDS):
                    raise TimeoutError
                answer = line.recv()
            except (EOFError, OSError):
                self._stop()
                raise ValueError("the pattern takes too much time or memory") from None
        if isinstance(answer, str):
            raise ValueError(answer)
        return answer

    def _line(self) -> Connection:
        if self._running and self._running[0].poll() is not None:  # someone has killed it
            self._stop()
        if not self._running:
            ours, theirs = Pipe()
            with theirs:
                command = [sys.executable, "-Pm", pattern_process.__name__]
                self._running = subprocess.Popen(command, stdin=theirs.fileno()), ours
        return self._running[1]

    def _stop(self) -> None:
        if self._running:
            process, line = self._running
            self._running = None
            line.close()
            process.kill()
            process.wait()


_process = _PatternProcess()
