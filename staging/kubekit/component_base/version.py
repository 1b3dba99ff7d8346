"""The Kubernetes release that we answer to, and our own."""

import platform
import sys
from functools import cache
from importlib.metadata import version

KUBERNETES_VERSION = "v1.34.3"


@cache
def git_version() -> str:
    """Ours is build metadata, which version constraints such as helm's `kubeVersion` ignore."""
    return f"{KUBERNETES_VERSION}+kubeling.{version('kubeling')}"


def architecture() -> str:
    """In Go's spelling, as images and node labels have it."""
    return {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm"}.get(
        platform.machine(), platform.machine()
    )


def user_agent(program: str) -> str:
    return f"{program}/{git_version()} ({sys.platform}/{architecture()})"


def version_info() -> dict[str, str]:
    major, minor, _ = KUBERNETES_VERSION.removeprefix("v").split(".")
    return {
        "major": major,
        "minor": minor,
        "emulationMajor": major,
        "emulationMinor": minor,
        "minCompatibilityMajor": major,
        "minCompatibilityMinor": str(int(minor) - 1),
        "gitVersion": git_version(),
        "gitCommit": "",
        "gitTreeState": "",
        "buildDate": "1970-01-01T00:00:00Z",
        "goVersion": f"python{platform.python_version()}",
        "compiler": platform.python_implementation(),
        "platform": f"{sys.platform}/{architecture()}",
    }
