"""`kubeling up --swap`: upstream's own binary in the place of one of our five programs."""

import os
from collections.abc import Iterable, Mapping

from kubeling.lab.errors import LabError
from kubeling.lab.programs.table import TABLE

SWAPPABLE = tuple(program.name for program in TABLE if program.has_twin)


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
