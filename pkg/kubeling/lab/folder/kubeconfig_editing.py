"""Changing a user's own kubeconfig.

That file may hold the keys to real clusters, and notes about them. So it keeps its comments, its line ends, its owner
and its mode, and is replaced only by a whole new version.
"""

import contextlib
import io
import itertools
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from kubekit.apimachinery.files import write_atomically
from kubeling.lab.errors import LabError
from kubeling.lab.folder.user import hand_to_user, make_users_folder

Config = dict[str, Any]

SECTIONS = {"clusters": "cluster", "users": "user", "contexts": "context"}


@contextlib.contextmanager
def editing(file: Path) -> Iterator[Config]:
    """Raises LabError, and then the file is as it was."""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 2**20
    try:
        make_users_folder(file.parent)
        with _locked(file):
            content = file.read_bytes() if file.exists() else b""
            encoding = json.detect_encoding(content)
            text = content.decode(encoding)
            line_end = "\r\n" if "\r\n" in text else "\n"
            heading, body = _split_heading(text.replace("\r\n", "\n"))
            config = yaml.load("\n" * heading.count("\n") + body)  # so that an error names the right line
            if config is None:
                config = {"apiVersion": "v1", "kind": "Config"}
            _require_kubeconfig(config)
            yield config

            edited = io.StringIO()
            yaml.dump(config, edited)
            text = heading + edited.getvalue().lstrip("\n")
            _replace(file, text.replace("\n", line_end).encode(encoding))
    except (OSError, ValueError, YAMLError) as error:
        raise LabError(f"cannot edit {file}: {' '.join(str(error).split())}") from None


def _split_heading(text: str) -> tuple[str, str]:
    """The comments at the top, and the rest. The library drops those above `---`, or with nothing below them."""
    lines = text.split("\n")
    heading = list(itertools.takewhile(lambda line: line.partition("#")[0].strip() in ("", "---"), lines))
    body = "\n".join(lines[len(heading) :])
    if not body and heading[-1] == "":
        heading.pop()  # what follows the last line's end
    return "".join(f"{line}\n" for line in heading), body


def _replace(file: Path, content: bytes) -> None:
    if not file.exists():
        write_atomically(file, content, 0o600)
        hand_to_user(file)
        return
    before = file.stat()
    if os.geteuid() not in (0, before.st_uid):  # the new version would be ours
        raise ValueError("it belongs to another user; use sudo, or name a file of your own in KUBECONFIG")
    write_atomically(file, content, stat.S_IMODE(before.st_mode))
    with contextlib.suppress(PermissionError):  # its owner is not in its group
        os.chown(file, before.st_uid, before.st_gid)


def _require_kubeconfig(config: object) -> None:
    if not isinstance(config, dict) or config.get("kind", "Config") != "Config":
        raise ValueError("it is not a kubeconfig")
    for section in SECTIONS:
        entries = config.get(section) or []
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise ValueError(f"its `{section}` is not a list of named entries")


@contextlib.contextmanager
def _locked(file: Path) -> Iterator[None]:
    """With the lock that kubectl takes."""
    lock = Path(f"{file}.lock")
    try:
        lock.touch(exist_ok=False)
    except FileExistsError:
        raise ValueError(f"another program is editing it; if none is, remove {lock}") from None
    try:
        yield
    finally:
        lock.unlink()
