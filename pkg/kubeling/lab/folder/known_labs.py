"""Where a user's labs are, for `kubeling list`: a folder with one link for each.

A lab works without its link, so a home that cannot be written is no error.
"""

import contextlib
import hashlib
import os
from pathlib import Path

from kubeling.lab.folder.user import hand_to_user, make_users_folder, state_directory


def remember(lab: Path) -> None:
    link = _link_to(lab)
    with contextlib.suppress(OSError):
        make_users_folder(link.parent)
        link.symlink_to(lab)
        hand_to_user(link)


def forget(lab: Path) -> None:
    with contextlib.suppress(OSError):
        _link_to(lab).unlink()


def remembered() -> list[Path]:
    """Some may have been deleted by other means than `kubeling down`."""
    labs = []
    for link in (state_directory() / "labs").glob("*"):
        with contextlib.suppress(OSError):
            labs.append(link.readlink())
    return labs


def _link_to(lab: Path) -> Path:
    return state_directory() / "labs" / hashlib.sha256(os.fsencode(lab)).hexdigest()[:16]
