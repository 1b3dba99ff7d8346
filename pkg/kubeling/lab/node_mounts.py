"""The file systems that make a set of namespaces look like a machine of its own."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from kubekit.component_helpers import linux
from kubeling.lab import cgroups, tools

# Private copies of these let every program keep its default paths.
_PERSISTENT = {Path("/var/lib"): "var-lib", Path("/var/log"): "var-log"}
_RUN = Path("/run")
# These hold for the whole machine, and upstream's kubelet and kube-proxy write them. A node gets plain files.
_SHIELDED = (
    "/proc/sys/vm/overcommit_memory",
    "/proc/sys/vm/panic_on_oom",
    "/proc/sys/kernel/panic",
    "/proc/sys/kernel/panic_on_oops",
    "/proc/sys/kernel/keys/root_maxkeys",
    "/proc/sys/kernel/keys/root_maxbytes",
    "/proc/sys/net/netfilter/nf_conntrack_max",
    "/sys/module/nf_conntrack/parameters/hashsize",
)


def set_up_node_mounts(home: Path, folders: Iterable[Path], cgroup_hierarchies: list[str]) -> None:
    """Runs as the node's first process. `home` holds what survives a restart, and its resolv.conf.

    The machine's `folders` stay visible.
    """
    linux.unmount("/sys")
    linux.mount("sysfs", "/sys", "sysfs")  # one that shows this network namespace
    cgroups.mount_own_view(cgroup_hierarchies)
    needed = [*folders, tools.PRIVATE, Path(sys.prefix), Path(sys.base_prefix), *map(Path, sys.path)]
    hidden = _open_if_hidden(needed)
    sources = {target: os.open(home / name, os.O_PATH) for target, name in _PERSISTENT.items()}
    resolver = Path("/etc/resolv.conf").resolve()
    linux.mount("tmpfs", _RUN, "tmpfs", options="mode=755")
    for target, descriptor in [*sources.items(), *hidden.items()]:
        target.mkdir(parents=True, exist_ok=True)
        linux.mount(f"/proc/self/fd/{descriptor}", target, flags=linux.MS_BIND)
    _shield_machine_settings()
    if resolver.is_relative_to(_RUN):  # as with systemd-resolved
        resolver.parent.mkdir(parents=True, exist_ok=True)
        resolver.touch()
    if resolver.exists():
        linux.bind(home / "resolv.conf", resolver)
    linux.mount("", "/", flags=linux.MS_SHARED | linux.MS_REC)  # for volumes with mount propagation


def bind_node_directories(home: Path) -> None:
    """The same for a node in a container, which has the rest of its own already."""
    for target, name in _PERSISTENT.items():
        linux.bind(home / name, target)
    linux.mount("", "/", flags=linux.MS_SHARED | linux.MS_REC)


def make_node_directories(home: Path) -> None:
    for name in _PERSISTENT.values():
        (home / name).mkdir(parents=True, exist_ok=True)


def _shield_machine_settings() -> None:
    stand_ins = _RUN / "machine-settings"
    stand_ins.mkdir()
    for setting in filter(Path.exists, map(Path, _SHIELDED)):
        (stand_ins / setting.name).write_text(setting.read_text())
        linux.bind(stand_ins / setting.name, setting)


def _open_if_hidden(paths: Iterable[Path]) -> dict[Path, int]:
    """The folders that the node needs from the machine, and that its private ones would cover."""
    covering = (_RUN, *_PERSISTENT)
    existing = sorted({path.resolve() for path in paths if path.is_dir()})
    return {
        path: os.open(path, os.O_PATH)
        for path in existing
        if any(parent in covering for parent in path.parents)
    }
