"""Image archives that a user hands to the lab: from `docker save`, or in the OCI layout."""

import gzip
import json
import re
import shutil
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from kubeling.lab.errors import LabError

_GZIP = b"\x1f\x8b"
_LONGEST_INDEX = 4 * 2**20
_NAME = re.compile(r"([a-zA-Z0-9.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]{0,127})?", re.ASCII)
_NOT_AN_ARCHIVE = "this is not an image archive, as `docker save` writes or in the OCI layout"


@dataclass(frozen=True)
class Contents:
    # By the name that containerd's import gives an image: the one that a pod's spec resolves to.
    names: dict[str, str]
    # Set when the archive names no image itself.
    index_name: str = ""


def full_name(name: str) -> str:
    """`app` is `docker.io/library/app:latest`."""
    if len(name) > 255 or not _NAME.fullmatch(name):
        raise LabError(f"{name[:255]!r} is not an image name")
    first, slash, _ = name.partition("/")
    if not (slash and ("." in first or ":" in first or first == "localhost")):
        name = f"docker.io/{name}" if slash else f"docker.io/library/{name}"
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def copy_unpacked(source: IO[bytes], target: IO[bytes]) -> None:
    """containerd takes only plain tar files."""
    head = source.read(len(_GZIP))
    if head != _GZIP:
        target.write(head)
        shutil.copyfileobj(source, target)
        return
    try:
        with gzip.GzipFile(fileobj=_Rejoined(head, source)) as unpacked:  # type: ignore[call-overload]
            shutil.copyfileobj(unpacked, target)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise LabError(f"the archive is damaged: {error}") from None


def contents_of(archive: Path, given_name: str = "") -> Contents:
    try:
        with tarfile.open(archive, "r:") as tar:
            docker, oci = _document(tar, "manifest.json"), _document(tar, "index.json")
        if docker is None and oci is None:
            raise LabError(f"{_NOT_AN_ARCHIVE}: it has neither manifest.json nor index.json")
        if oci is not None:
            names = {name: full_name(name) for name in filter(None, map(_oci_name, oci["manifests"]))}
        else:
            tags = [full_name(tag) for image in docker for tag in image.get("RepoTags") or ()]
            names = {tag: tag for tag in tags}
    except (tarfile.TarError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise LabError(f"{_NOT_AN_ARCHIVE}: {error}") from None
    if given_name:
        name = full_name(given_name)
        return Contents({name: name}, name)
    if not names:
        raise LabError("the archive gives its image no name; choose one with --name")
    return Contents(names)


def _oci_name(manifest: dict[str, Any]) -> str:
    annotations = manifest.get("annotations", {})
    reference = annotations.get("org.opencontainers.image.ref.name", "")  # often only a tag
    return str(
        annotations.get("io.containerd.image.name") or (reference if set(reference) & {"/", ":"} else "")
    )


def _document(tar: tarfile.TarFile, name: str) -> Any:
    for member in tar:
        if member.name.removeprefix("./") == name and (file := tar.extractfile(member)):
            return json.loads(file.read(_LONGEST_INDEX))
    return None


@dataclass
class _Rejoined:
    """A stream that cannot seek, with the bytes that were taken from its start put back."""

    head: bytes
    rest: IO[bytes]

    def read(self, size: int) -> bytes:
        taken, self.head = self.head[:size], self.head[size:]
        return taken + self.rest.read(size - len(taken))
