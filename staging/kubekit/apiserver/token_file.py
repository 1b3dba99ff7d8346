"""The file of --token-auth-file: `token,user,uid[,"group,group"]` on each line."""

import csv
import hashlib
import io
from pathlib import Path

from kubekit.apimachinery.config_files import ConfigError
from kubekit.apiserver.request import User


class TokenFile:
    def __init__(self, path: Path) -> None:
        """Raises ConfigError, which names a line but never quotes it."""
        # By digest, so that how long a look-up takes says nothing about the tokens.
        self._users: dict[bytes, User] = {}
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise ConfigError(f"{path}: line {line}: not UTF-8 text") from None
        rows = csv.reader(io.StringIO(text), strict=True, skipinitialspace=True)
        line = 1
        try:
            for row in rows:
                self._add([field.strip() for field in row])
                line = rows.line_num + 1
        except (csv.Error, ValueError) as error:
            raise ConfigError(f"{path}: line {line}: {error}") from None

    async def holder_of(self, token: str) -> User | None:
        return self._users.get(_digest(token))

    def _add(self, row: list[str]) -> None:
        if not any(row):
            return
        if len(row) < 3:
            raise ValueError(f"needs at least 3 columns (token, user name, uid), and has {len(row)}")
        token, name, uid, groups, *surplus = *row, ""
        if any(surplus):
            raise ValueError('has more than 4 columns: put several groups in quotes, as "dev,qa"')
        if not token or not name:
            raise ValueError("the token and the user name must not be empty")
        if _digest(token) in self._users:
            raise ValueError("repeats the token of an earlier line")
        self._users[_digest(token)] = User(name, tuple(filter(None, map(str.strip, groups.split(",")))), uid)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
