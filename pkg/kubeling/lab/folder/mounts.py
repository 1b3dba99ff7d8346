"""`--mount HOST:NODE[:ro]`: a folder or a file of the machine that is shared with nodes on purpose."""

import os
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from kubeling.lab.errors import LabError

# A node cannot run without its own.
_RESERVED = (
    "/bin",
    "/dev",
    "/etc",
    "/lib",
    "/proc",
    "/run",
    "/sbin",
    "/sys",
    "/usr/bin",
    "/usr/lib",
    "/var/lib",
)


class Mount(BaseModel, frozen=True):
    host: Path
    node: Path
    read_only: bool = False

    def require_source(self) -> None:
        if not os.path.exists(self.host):
            raise LabError(
                f"--mount: {self.host} does not exist; make it, or start the lab with other mounts"
                " (--mount '' gives none)"
            )


def parse_mounts(texts: Iterable[str]) -> list[Mount]:
    mounts = [_parse(text) for text in ([texts] if isinstance(texts, str) else texts) if text]
    places = [mount.node for mount in mounts]
    for place in places:
        if places.count(place) > 1:
            raise LabError(f"--mount: {place} is given twice")
    return mounts


def _parse(text: str) -> Mount:
    paths, _, mode = text.rpartition(":")
    if mode not in ("ro", "rw"):
        paths = text
    host, _, node = paths.rpartition(":")
    if not host or not node.startswith("/") or "\0" in text:
        raise LabError(
            f"--mount {text!r} is not of the form HOST:NODE or HOST:NODE:ro, where NODE begins with /"
        )
    place = Path(os.path.normpath("/" + node.lstrip("/")))
    if any(Path(reserved).is_relative_to(place) for reserved in _RESERVED):
        raise LabError(f"--mount {text!r}: a node needs its own {place}; choose a folder below it")
    mount = Mount(host=Path(os.path.realpath(os.path.expanduser(host))), node=place, read_only=mode == "ro")
    mount.require_source()
    return mount
