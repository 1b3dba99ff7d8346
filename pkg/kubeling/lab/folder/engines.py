"""Taking an image out of Docker or Podman."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from typing import IO

from kubeling.lab.errors import LabError
from kubeling.lab.folder.user import ENGINE_VARIABLES, invoking_user

_ENGINES = ("docker", "podman")


@contextlib.contextmanager
def saved_image(name: str, scratch: os.PathLike[str]) -> Iterator[IO[bytes]]:
    """An archive of the image, from the first engine that has it."""
    complaints = []
    for command in _save_commands(name):
        with tempfile.TemporaryFile(dir=scratch) as archive:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=archive, stderr=subprocess.PIPE, cwd="/"
            )
            if done.returncode == 0:
                archive.seek(0)
                yield archive
                return
        complaints.append(f"`{' '.join(command)}` said: {done.stderr.decode(errors='replace').strip()}")
    why = "\n".join(complaints) or "Neither docker nor podman is installed."
    raise LabError(f"{name} is no file, and no image that we can get.\n{why}")


def _save_commands(name: str) -> Iterator[list[str]]:
    """Under sudo the user's own engine comes first, since a rootless one has other images than root's."""
    user = invoking_user()
    for engine in filter(None, map(shutil.which, _ENGINES)):
        if user and shutil.which("sudo"):
            kept = [f"--preserve-env={variable}" for variable in ENGINE_VARIABLES if variable in os.environ]
            as_user = ["sudo", "--non-interactive", "--set-home", *kept, "--user", user.pw_name]
            yield [*as_user, engine, "save", name]
        yield [engine, "save", name]
