"""Which of the machine's files a node needs in order to run."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import kubekit
import kubeling
from kubeling.lab.programs import tools

_SYSTEM_PREFIXES = ("/", "/usr", "/usr/local")
_SYSTEM_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "share")
_PYTHON_PARTS = ("bin", "lib", "lib64", "pyvenv.cfg")
# A node has these to itself, so a path below one never means the machine's file.
_NODES_OWN = ("/dev", "/proc", "/sys", "/run", "/var/run", "/var/lib", "/var/log", "/etc/resolv.conf")
_MOST_LINKS = 40


class Link(NamedTuple):
    path: Path
    text: str


def system_folders() -> list[Path]:
    """Programs and libraries. Not all of /usr, where people also keep sources, settings and data."""
    folders = [Path(prefix, part) for prefix in _SYSTEM_PREFIXES for part in _SYSTEM_PARTS]
    folders += [Path("/nix/store"), tools.PRIVATE / "bin", *filter(None, [tools.cni_folder()])]
    return [folder for folder in folders if folder.is_dir()]


def python_paths() -> list[Path]:
    """The interpreter, its packages, and an editable install's sources, but not the project around them."""
    prefixes = {sys.prefix, sys.base_prefix} - set(_SYSTEM_PREFIXES)
    paths = [Path(sys.executable), *(Path(prefix, part) for prefix in prefixes for part in _PYTHON_PARTS)]
    checkout_sources = {Path(package.__path__[0]).parent for package in (kubekit, kubeling)}
    for entry in map(Path, sys.path):
        if (
            entry in checkout_sources
            or (entry / "kubelet/__main__.py").exists()
            or any(entry.glob("*.dist-info"))
        ):
            paths.append(entry)
    return [path for path in paths if path.is_absolute() and path.exists()]


def program_paths() -> Iterator[Path]:
    """The node's programs, wherever on the PATH they were found."""
    unpacked = (path for path in (tools.PRIVATE / "bin").glob("*") if path.is_symlink() and path.exists())
    for program in *unpacked, *tools.node_programs():
        yield program
        # A program from a prefix of its own, such as conda's, loads its libraries from there.
        folder = program.resolve().parent
        if folder.name == "bin" and (folder.parent / "lib").is_dir():
            yield folder.parent / "lib"


def is_nodes_own(path: Path) -> bool:
    """Also true of `/` and `/var`, which hold what is."""
    return is_within(path, map(Path, _NODES_OWN)) or any(Path(own).is_relative_to(path) for own in _NODES_OWN)


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def outermost(folders: Iterable[Path]) -> list[Path]:
    """Where they really lie, without those that are inside another."""
    real = {folder.resolve() for folder in folders}
    return sorted(folder for folder in real if not is_within(folder, real - {folder}))


def links_on_the_way(path: Path) -> list[Link]:
    """The links that are followed to reach a path. A node needs them too, to find it by the same name."""
    links: list[Link] = []
    reached = Path("/")
    ahead = list(path.parts)
    while ahead:
        step = Path(os.path.normpath(reached / ahead.pop(0)))
        if not step.is_symlink():
            reached = step
        elif len(links) == _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path))
        else:
            links.append(Link(step, os.readlink(step)))
            ahead[:0] = Path(links[-1].text).parts
    return links
