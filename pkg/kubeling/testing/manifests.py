"""Reading manifests from a text, a file or a folder, as `kubectl apply -f` reads them."""

import codecs
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.objects import Object

MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")


def read_manifests(source: str | os.PathLike[str]) -> list[Object]:
    """Raises OSError, or a ValueError that names the file and the line."""
    if isinstance(source, str) and not _is_path(source):
        manifests = _manifests_in(source.encode(), "the text")
        where = "the text"
    else:
        path = Path(source).expanduser()
        manifests = [each for file in files_of(path) for each in _manifests_in(file.read_bytes(), str(file))]
        where = str(path)
    if not manifests:
        raise ValueError(f"{where} holds no objects")
    return manifests


def files_of(path: Path) -> list[Path]:
    """A file itself, or a folder's manifests in the order of their names. Subfolders are left out."""
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if file.suffix in MANIFEST_SUFFIXES and not file.is_dir())


def _is_path(text: str) -> bool:
    """A manifest has several lines, or else braces."""
    return bool(text) and "\n" not in text and (not text.lstrip().startswith("{") or os.path.exists(text))


def _manifests_in(content: bytes, where: str) -> list[Object]:
    try:
        documents = _json_documents(content) or yaml_codec.load_all(content)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None
    return [
        manifest
        for number, document in enumerate(documents, 1)
        for manifest in _unpacked(document, f"{where}: document {number}")
    ]


def _json_documents(content: bytes) -> list[object]:
    """JSON objects one after another, as jq prints them, which is not YAML. Empty for anything else."""
    content = content.removeprefix(codecs.BOM_UTF8).strip()
    if not content.startswith(b"{"):
        return []
    documents = []
    try:
        text = content.decode()
        position = 0
        while position < len(text):
            document, position = json.JSONDecoder().raw_decode(text, position)
            documents.append(document)
            while text[position : position + 1].isspace():
                position += 1
    except (ValueError, RecursionError):
        return []
    return documents


def _unpacked(document: Any, where: str) -> Iterator[Object]:
    """The document, or the items of a list."""
    match document:
        case {"kind": str(kind), "items": list() | None as items} if kind.endswith("List"):
            # The items of a PodList need not say that they are pods.
            implied = {} if kind == "List" else {"apiVersion": document.get("apiVersion"), "kind": kind[:-4]}
            for number, item in enumerate(items or (), 1):
                yield from _unpacked(
                    implied | item if isinstance(item, dict) else item, f"{where}, item {number}"
                )
        case {"apiVersion": str(), "kind": str(), "metadata": {"name": str()}}:
            yield dict(document)
        case {"apiVersion": str(), "kind": str(kind)}:
            raise ValueError(f"{where}: this {kind} needs a metadata.name that is text")
        case _:
            raise ValueError(f"{where} is not a manifest: it needs apiVersion and kind")
