"""A log file that is set aside when it is full, as `NAME-TIME.SUFFIX`."""

import glob
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from kubekit.apimachinery.klog import get_logger

log = get_logger(__name__)


class LogFile:
    """A limit of 0 is no limit. The path `-` is standard output."""

    def __init__(self, path: Path, max_bytes: int, max_backups: int, max_age_seconds: float) -> None:
        """Raises OSError."""
        self._path = path
        self._max_backups = max_backups
        self._max_age = max_age_seconds
        self._file = self._open()
        self._max_bytes = max_bytes if str(path) != "-" and path.is_file() else 0
        self._size = self._file.tell() if self._max_bytes else 0
        self._failing = False

    def write(self, line: bytes) -> None:
        """A full disk is reported, and does not stop the server."""
        try:
            if self._max_bytes and self._size and self._size + len(line) > self._max_bytes:
                self._rotate()
            self._size += self._file.write(line)
            self._failing = False
        except OSError as error:
            if not self._failing:
                log.error("Could not write to the audit log", error)
            self._failing = True

    def _open(self) -> BinaryIO:
        if str(self._path) == "-":
            return open(sys.stdout.fileno(), "wb", buffering=0, closefd=False)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if not self._path.exists():
            self._path.touch(0o600)
        return self._path.open("ab", buffering=0)

    def _rotate(self) -> None:
        path = self._path
        if path.exists():
            path.rename(path.with_stem(f"{path.stem}-{datetime.now(UTC):%Y-%m-%dT%H-%M-%S.%f}"))
        full = self._file
        self._file = self._open()
        self._size = 0
        full.close()
        pattern = f"{glob.escape(path.stem)}-????-??-??T??-??-??.*{glob.escape(path.suffix)}"
        for newer, backup in enumerate(sorted(path.parent.glob(pattern), reverse=True)):
            if 0 < self._max_backups <= newer or 0 < self._max_age < time.time() - backup.stat().st_mtime:
                backup.unlink()
