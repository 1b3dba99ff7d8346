"""Running a user's command against a test cluster, so that it reaches no other and leaves no process behind."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

# Ends its whole process group when its input closes, which it does when we end, however that happens.
_GUARD = ["/bin/sh", "-c", "read -r _; kill -s KILL 0"]
# In a CI job that runs in a pod, these would lead a client to that pod's cluster.
_IN_CLUSTER = ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT")
_TAIL_BYTES = 4000


def environment_for(kubeconfig: Path) -> dict[str, str]:
    """Ours, with that kubeconfig."""
    kept = {name: value for name, value in os.environ.items() if name not in _IN_CLUSTER}
    return {**kept, "KUBECONFIG": str(kubeconfig)}


class GuardedProcess:
    """A command and whatever it starts. Its output is added to a file."""

    def __init__(self, command: Sequence[str], kubeconfig: Path, log: Path) -> None:
        """Raises OSError."""
        self._guard = subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0)
        try:
            with log.open("ab") as output:
                self._process = subprocess.Popen(
                    command,
                    env=environment_for(kubeconfig),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    process_group=self._guard.pid,
                )
        except BaseException:
            self._guard.communicate()
            raise

    def exit_code(self) -> int | None:
        return self._process.poll()

    def kill(self) -> None:
        if self._guard.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS's answer for a dead group
                os.killpg(self._guard.pid, signal.SIGKILL)
            self._guard.communicate()
        self._process.kill()  # it may have left the group
        self._process.wait()


def tail_of(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        return file.read().decode(errors="replace").rstrip()
