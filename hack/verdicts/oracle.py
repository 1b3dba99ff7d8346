"""Upstream's answers. They are kept in a file, and upstream starts only for a case that is not in it."""

import contextlib
import sqlite3
from pathlib import Path

import orjson

from . import servers
from .answers import Answer
from .cases import Case
from .sending import Sender


class Oracle(contextlib.ExitStack):
    def __init__(self, binaries: Path, file: Path) -> None:
        super().__init__()
        self._binaries = binaries
        self._sender: Sender | None = None
        self._known = self.enter_context(contextlib.closing(sqlite3.connect(file)))
        self._known.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer BLOB)")
        self.callback(self._known.commit)

    async def answer(self, case: Case) -> Answer:
        key = case.key
        if row := self._known.execute("SELECT answer FROM answers WHERE key = ?", [key]).fetchone():
            return Answer(**orjson.loads(row[0]))
        if self._sender is None:
            self._sender = Sender(self.enter_context(servers.upstream(self._binaries)))
        answer = await self._sender.answer(case)
        self._known.execute("INSERT INTO answers VALUES (?, ?)", [key, orjson.dumps(answer)])
        return answer
