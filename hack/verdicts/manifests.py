"""Reads folders of public manifests. A folder with a Chart.yaml is rendered by `helm template` first."""

import contextlib
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.objects import Object

_LARGEST_BYTES = 100_000


def manifests_in(folder: Path) -> list[Object]:
    """Objects that differ in name alone count once."""
    distinct: dict[bytes, Object] = {}
    for text in _texts(folder):
        for obj in _objects(text):
            obj["metadata"].pop("namespace", None)
            nameless = orjson.dumps(obj | {"metadata": obj["metadata"] | {"name": ""}})
            if len(nameless) <= _LARGEST_BYTES:
                distinct.setdefault(nameless, obj)
    return list(distinct.values())


def _texts(folder: Path) -> Iterator[bytes]:
    if (folder / "Chart.yaml").exists():
        if helm := shutil.which("helm"):
            command = [helm, "template", "release", str(folder), "--kube-version=1.34.3"]
            yield subprocess.run(command, capture_output=True, check=False).stdout
        return
    for path in sorted(folder.iterdir()):
        if path.is_symlink() or path.name.startswith("."):
            continue
        if path.is_dir():
            yield from _texts(path)
        elif path.suffix in (".yaml", ".yml", ".json"):
            yield path.read_bytes()


def _objects(text: bytes) -> Iterator[Object]:
    documents: list[Any] = []
    with contextlib.suppress(ValueError):  # a template, say
        documents = yaml_codec.load_all(text) if b"apiVersion" in text else []
    for document in documents:
        if isinstance(document, dict):
            yield from filter(_is_object, document.get("items") or [document])


def _is_object(value: Any) -> bool:
    wanted = {"apiVersion": str, "kind": str, "metadata": dict}
    return isinstance(value, dict) and all(isinstance(value.get(key), kind) for key, kind in wanted.items())
