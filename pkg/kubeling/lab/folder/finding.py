"""Which lab a command means when it is given no folder: the one that kubectl would talk to."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kubekit.apimachinery import yaml_codec
from kubeling.lab.folder.layout import LabFolder, default_directory
from kubeling.lab.folder.user import home

# In a context that `kubeling kubeconfig --merge` has written, this extension names the lab's folder.
LAB_EXTENSION = "kubeling.io/lab"


def listed_kubeconfigs() -> list[Path]:
    return [Path(path) for path in os.environ.get("KUBECONFIG", "").split(os.pathsep) if path]


def find_lab() -> Path:
    """The default folder, unless kubectl's current context is a lab's."""
    listed = listed_kubeconfigs()
    if len(listed) == 1 and listed[0].name == "kubeconfig" and not listed[0].exists():
        # That lab has been removed. A second `down` must not turn to another.
        return listed[0].parent
    if not listed and LabFolder(default_directory()).exists():
        return default_directory()
    return _lab_of_current_context(listed or [home() / ".kube/config"]) or default_directory()


def lab_note_of(context: Any) -> Mapping[str, Any]:
    """Empty for a context that is no lab's."""
    with contextlib.suppress(LookupError, TypeError):
        for extension in context["context"]["extensions"]:
            if extension["name"] == LAB_EXTENSION:
                return dict(extension["extension"])
    return {}


def _lab_of_current_context(files: list[Path]) -> Path | None:
    """As for kubectl, the first file that says anything counts."""
    configs = {file: _read(file) for file in files}
    current = next(
        (config["current-context"] for config in configs.values() if config.get("current-context")), None
    )
    for file, config in configs.items():
        folder = LabFolder(file.resolve().parent)
        if file.resolve() == folder.kubeconfig and folder.exists() and (current is None or not config):
            return folder.path  # it is starting, or is another user's
        for context in config.get("contexts") or ():
            if isinstance(context, dict) and context.get("name") == current:
                if file.resolve() == folder.kubeconfig and folder.exists():
                    return folder.path
                directory = lab_note_of(context).get("directory")
                return Path(directory) if isinstance(directory, str) else None
    return None


def _read(file: Path) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        config = yaml_codec.load_file(file)
        if isinstance(config, dict) and isinstance(config.get("contexts") or [], list):
            return config
    return {}
