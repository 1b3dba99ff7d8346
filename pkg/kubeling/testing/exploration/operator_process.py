"""The operator of one run, kept running as a Deployment would keep it."""

import time
from collections.abc import Sequence
from pathlib import Path

from kubeling.testing.commands import GuardedProcess, tail_of
from kubeling.testing.exploration.findings import ExplorationError

_RESTART_PAUSE = 0.2


class OperatorProcess:
    def __init__(self, command: Sequence[str], kubeconfig: Path) -> None:
        self._command = command
        self._kubeconfig = kubeconfig
        self._log = kubeconfig.with_suffix(".log")
        self._log.touch()
        self._process: GuardedProcess | None = None
        self._restart_at: float | None = None
        # Of the times that it ended by itself.
        self.exit_codes: list[int] = []

    def start(self) -> None:
        self._restart_at = None
        try:
            self._process = GuardedProcess(self._command, self._kubeconfig, self._log)
        except OSError as error:
            raise ExplorationError(f"cannot start {self._command[0]}: {error.strerror}") from None

    def kill(self) -> None:
        self._restart_at = None
        if self._process:
            self._process.kill()
            self._process = None

    def keep_running(self) -> None:
        if self._process and (code := self._process.exit_code()) is not None:
            self.kill()
            self.exit_codes.append(code)
            self._restart_at = time.monotonic() + _RESTART_PAUSE
        elif self._restart_at and time.monotonic() >= self._restart_at:
            self.start()

    @property
    def failures(self) -> int:
        return sum(code != 0 for code in self.exit_codes)

    def output(self) -> str:
        return tail_of(self._log)

    def close(self) -> None:
        self.kill()
        self._log.unlink()
