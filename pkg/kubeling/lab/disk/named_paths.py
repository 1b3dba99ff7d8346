"""The machine's files that a program's command line names. Its node is shown those, and not their neighbours."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.objects import dig
from kubeling.lab.disk.contents import is_nodes_own
from kubeling.lab.folder.mounts import Mount

# The flags of the kubelet, kube-proxy and containerd that name a folder to write in.
_WRITTEN = frozenset(
    {"cert-dir", "log-dir", "pod-logs-dir", "root-dir", "root", "state", "volume-plugin-dir"}
)
# The fields of their --config files that name a path.
_FIELDS = {
    "authentication.x509.clientCAFile": "",
    "clientConnection.kubeconfig": "kubeconfig",
    "podLogsDir": "log-dir",
    "resolvConf": "",
    "staticPodPath": "",
    "tlsCertFile": "",
    "tlsPrivateKeyFile": "",
}
_KUBECONFIG_FIELDS = {
    "cluster": ["certificate-authority"],
    "user": ["client-certificate", "client-key", "tokenFile", "exec.command"],
}


def named_paths(argv: Sequence[str], lab_folder: Path) -> Iterator[Mount]:
    """Makes the folders that are to be written in."""
    for flag, path in _flags_and_paths(argv):
        if "cgroup" in flag or (is_nodes_own(path) and not path.is_relative_to(lab_folder)):
            continue
        if flag in _WRITTEN:
            path.mkdir(parents=True, exist_ok=True)
        if path.is_dir() or path.is_file():
            yield Mount(host=path, node=path, read_only=flag not in _WRITTEN)


def _flags_and_paths(argv: Sequence[str]) -> Iterator[tuple[str, Path]]:
    flag = ""
    for word in argv:
        value = word
        if word.startswith("-"):
            name, _, value = word.lstrip("-").partition("=")
            flag = name.replace("_", "-")
        if value.startswith("/"):
            path = Path(os.path.normpath(value))
            yield flag, path
            yield from _named_inside(flag, path)


def _named_inside(flag: str, path: Path) -> Iterator[tuple[str, Path]]:
    with contextlib.suppress(OSError, ValueError):  # the program will say what is wrong with the file
        if flag == "config" and path.is_file():
            yield from _in_config_file(path)
        elif flag.endswith("kubeconfig") and path.is_file():
            yield from _in_kubeconfig(path)


def _in_config_file(file: Path) -> Iterator[tuple[str, Path]]:
    config = yaml_codec.load(file.read_bytes())
    for field, flag in _FIELDS.items():
        if path := _path_in(file, dig(config, *field.split("."))):
            yield flag, path
            yield from _named_inside(flag, path)


def _in_kubeconfig(file: Path) -> Iterator[tuple[str, Path]]:
    config = yaml_codec.load(file.read_bytes())
    for section, fields in _KUBECONFIG_FIELDS.items():
        entries = dig(config, f"{section}s")
        for entry in entries if isinstance(entries, list) else ():
            for field in fields:
                if path := _path_in(file, dig(entry, section, *field.split("."))):
                    yield "", path


def _path_in(file: Path, value: object) -> Path | None:
    if value and isinstance(value, str):
        return Path(os.path.normpath(file.parent / value))
    return None
