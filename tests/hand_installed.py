"""The sample files of a hand-installed kubelet."""

import re
import shlex
from pathlib import Path

SAMPLES = Path(__file__).with_name("samples")


def install_kubelet_files(folder):
    """Writes the config, and returns the flags. Both look in `folder` for their settings and logs."""

    def moved(name):
        return re.sub("/(etc|var/log)/kubernetes(/pki)?", str(folder), (SAMPLES / name).read_text())

    (folder / "kubelet-config.yaml").write_text(moved("kubelet-config.yaml"))
    return shlex.split(moved("kubelet.env").split('"')[1].replace("\\\n", ""))
