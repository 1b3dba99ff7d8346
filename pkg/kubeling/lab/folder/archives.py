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
from kubeling.lab.hosts.images import add_entry

_CONTAINERD_NAME = "io.containerd.image.name"
_GZIP = b"\x1f\x8b"
_LONGEST_INDEX = 4 * 2**20
_NAME = re.compile(r"([a-zA-Z0-9.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]{0,127})?", re.ASCII)
_NOT_AN_ARCHIVE = "this is not an image archive, as `docker save` writes or in the OCI layout"


def full_name(name: str) -> str:
    """`app` is `docker.io/library/app:latest`."""
    if len(name) > 255 or not _NAME.fullmatch(name):
        raise LabError(f"{name[:255]!r} is not an image name")
    name = name.removeprefix("index.docker.io/").removeprefix("docker.io/")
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


def name_images(archive: Path, given_name: str = "") -> list[str]:
    """Gives the images the full names by which pods will ask for them, in the archive itself, and returns those."""
    try:
        with tarfile.open(archive, "r:") as tar:
            docker = _document(tar, "manifest.json")
            oci = _document(tar, "index.json")
        if docker is None and oci is None:
            raise LabError(f"{_NOT_AN_ARCHIVE}: it has neither manifest.json nor index.json")
        images = oci["manifests"] if oci else docker
        names = list[str]()
        if given_name and len(images) != 1:
            raise LabError(f"--name needs an archive of one image, and this has {len(images)}")
        for image in images:
            own = [_oci_name(image)] if oci else image.get("RepoTags") or []
            full = [full_name(name) for name in ([given_name] if given_name else own) if name]
            if full:
                image |= {"annotations": {_CONTAINERD_NAME: full[0]}} if oci else {"RepoTags": full}
            names += full
    except (tarfile.TarError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise LabError(f"{_NOT_AN_ARCHIVE}: {error}") from None
    if not names:
        raise LabError("the archive gives its image no name; choose one with --name")
    with tarfile.open(archive, "a") as tar:  # of two entries with one name, the last counts
        add_entry(tar, "index.json" if oci else "manifest.json", json.dumps(oci or docker).encode())
    return sorted(set(names))


def _oci_name(manifest: dict[str, Any]) -> str:
    annotations = manifest.get("annotations", {})
    reference = annotations.get("org.opencontainers.image.ref.name", "")  # often only a tag
    return str(annotations.get(_CONTAINERD_NAME) or (reference if set(reference) & {"/", ":"} else ""))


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
        taken = self.head[:size]
        self.head = self.head[size:]
        return taken + self.rest.read(size - len(taken))
