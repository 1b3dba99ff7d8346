"""`kubeling up --swap`: upstream's own binary in the place of one of our five programs."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from kubeling.lab.errors import LabError

SWAPPABLE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy")


def swaps_by_program(texts: Iterable[str]) -> dict[str, str]:
    """Reads COMPONENT=PATH and all=FOLDER. An empty path stands for our own program."""
    swaps: dict[str, str] = {}
    for text in sorted(texts, key=lambda text: not text.startswith("all=")):  # a single one outweighs `all`
        program, equals, path = text.partition("=")
        if not equals:
            raise LabError(f"--swap {text!r} is not of the form COMPONENT=PATH or all=FOLDER")
        path = path and os.path.abspath(os.path.expanduser(path))
        if program == "all":
            swaps |= {name: path and os.path.join(path, name) for name in SWAPPABLE}
        else:
            swaps[program] = path
    return swaps


def check_swaps(swaps: Mapping[str, str], proxy_mode: str) -> None:
    for program, path in swaps.items():
        if program not in SWAPPABLE:
            raise LabError(
                f"--swap: {program!r} cannot be swapped; choose from {', '.join(SWAPPABLE)} and all"
            )
        if path and not (os.path.isfile(path) and os.access(path, os.X_OK)):
            raise LabError(
                f"--swap: {path} is not a program that can be run; hack/install-upstream.sh gets upstream's"
            )
    if swaps.get("kube-proxy") and proxy_mode == "userspace":
        raise LabError("upstream's kube-proxy has no userspace mode")


def flags_of_twin(program: str, home: Path) -> dict[str, object]:
    """They keep it from creating folders on the machine."""
    if program == "kube-controller-manager":
        return {"flex-volume-plugin-dir": home / "control" / "volume-plugins"}
    return {}
