"""The user on whose behalf a lab runs, who is not root just because they typed sudo."""

import contextlib
import os
import pwd
from pathlib import Path

# Where Docker and Podman find an engine that is not the default one, such as a rootless Docker.
ENGINE_VARIABLES = ("DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST")
# sudo drops these, though whoever has set them means them for the lab too.
_WANTED_VARIABLES = (
    "KUBECONFIG",
    "KUBELING_DIR",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    *ENGINE_VARIABLES,
)


def invoking_user() -> pwd.struct_passwd | None:
    """The user who ran sudo, if that is how we became root."""
    try:
        return pwd.getpwuid(int(os.environ["SUDO_UID"])) if os.geteuid() == 0 else None
    except (KeyError, ValueError):
        return None


def home() -> Path:
    user = invoking_user()
    return Path(user.pw_dir) if user else Path.home()


def state_directory() -> Path:
    return home() / ".local/state/kubeling"


def hand_to_user(path: Path) -> None:
    if os.geteuid() == 0 and os.environ.get("SUDO_UID", "").isdigit():
        group = os.environ.get("SUDO_GID", "")
        os.chown(
            path, int(os.environ["SUDO_UID"]), int(group) if group.isdigit() else -1, follow_symlinks=False
        )


def make_users_folder(folder: Path) -> bool:
    """With those above it. Returns whether it was missing."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    for path in reversed(missing):
        path.mkdir(exist_ok=True)
        hand_to_user(path)
    return bool(missing)


def recover_variables_from_sudo() -> None:
    """Sets those that sudo has dropped, from the environment of the sudo that started us.

    After `sudo -i` or `sudo -s` there is a shell between, whose user may have unset them on purpose.
    """
    if invoking_user() is None:
        return
    with contextlib.suppress(OSError):
        parent = Path("/proc", str(os.getppid()))
        if (parent / "comm").read_text().strip() != "sudo":
            return
        for entry in os.fsdecode((parent / "environ").read_bytes()).split("\0"):
            name, _, value = entry.partition("=")
            if name in _WANTED_VARIABLES:
                os.environ.setdefault(name, value)
