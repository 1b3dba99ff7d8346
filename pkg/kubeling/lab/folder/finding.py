"""Which lab a command means when it is given no folder: the one that kubectl would talk to."""

import contextlib
import os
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
    return lab_of_current_context(listed or [home() / ".kube/config"]) or default_directory()


def lab_note_of(context: Any) -> dict[str, Any]:
    """Empty for a context that is no lab's."""
    with contextlib.suppress(LookupError, TypeError):
        for extension in context["context"]["extensions"]:
            if extension["name"] == LAB_EXTENSION and isinstance(note := extension["extension"], dict):
                return note
    return {}


def names_a_context(file: Path) -> bool:
    return bool(_read(file).get("current-context"))


def current_context(files: list[Path]) -> tuple[Path, dict[str, Any]] | None:
    """The file that defines it, and its entry. As for kubectl, the first file that says anything counts."""
    configs = {file: _read(file) for file in files}
    names = [config["current-context"] for config in configs.values() if config.get("current-context")]
    for file, config in configs.items():
        for context in config.get("contexts") or ():
            if names and isinstance(context, dict) and context.get("name") == names[0]:
                return file, context
    return None


def lab_of_current_context(files: list[Path]) -> Path | None:
    defining_file, context = current_context(files) or (None, {})
    for file in files:
        folder = LabFolder(file.resolve().parent)
        is_its_own = file.resolve() == folder.kubeconfig and folder.exists()
        # One that we cannot read is of a lab that is starting, or is another user's.
        if is_its_own and (file == defining_file or not _read(file) or len(files) == 1):
            return folder.path
        if file == defining_file:
            break
    directory = lab_note_of(context).get("directory")
    return Path(directory) if isinstance(directory, str) else None


def _read(file: Path) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        config = yaml_codec.load_file(file)
        if isinstance(config, dict) and isinstance(config.get("contexts") or [], list):
            return config
    return {}
