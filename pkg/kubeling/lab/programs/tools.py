"""Finding the programs that a lab runs."""

import os
import shutil
import struct
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from kubeling.lab.errors import LabError
from kubeling.lab.folder.spec import LabSpec

# Where hack/setup.sh unpacks the packages that must not be installed for the whole machine.
PRIVATE = Path(os.environ.get("KUBELING_TOOLS", "/opt/kubeling"))
# Under a user's home: where `kubeling doctor` suggests unpacking programs without root.
PERSONAL = Path(".local/share/kubeling")
_CNI_FOLDERS = (PRIVATE / "cni", Path("/usr/lib/cni"), Path("/opt/cni/bin"), Path("/usr/libexec/cni"))
_CNI_PLUGINS = ("ptp", "host-local", "portmap", "loopback")
# By program: the Debian package that has it.
_FOR_NODES = {
    "containerd": "containerd",
    "containerd-shim-runc-v2": "containerd",
    "ctr": "containerd",
    "runc": "runc",
    "iptables-restore": "iptables",
    "nft": "nftables",
    "conntrack": "conntrack",
    "ip": "iproute2",
    "nsenter": "util-linux",
}
_PT_INTERP = 3


def search_path() -> str:
    personal = [Path.home() / PERSONAL / "usr/bin"] if os.geteuid() else []
    folders = [PRIVATE / "bin", os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin", *personal]
    return os.pathsep.join(map(str, folders))


def find(program: str) -> str | None:
    return shutil.which(program, path=search_path())


def node_programs() -> list[Path]:
    """Those that the machine has, of the programs that run inside a node."""
    names = [*_FOR_NODES, "iptables", "iptables-save", "mount", "umount"]
    return [Path(found).absolute() for found in map(find, names) if found]


def own_program(name: str) -> list[str]:
    """The command for one of our programs from this installation, whatever is on the PATH."""
    script = Path(sysconfig.get_path("scripts"), name)
    return (
        [sys.executable, str(script)] if script.exists() else [sys.executable, "-Pm", name.replace("-", "_")]
    )


def main_module(name: str) -> str:
    """Where one of our programs has its `main`."""
    return f"{name.replace('-', '_')}.__main__"


def cni_folder() -> Path | None:
    return next((f for f in _CNI_FOLDERS if all((f / plugin).exists() for plugin in _CNI_PLUGINS)), None)


def static_busybox() -> Path | None:
    candidates = (Path(folder, "busybox") for folder in search_path().split(os.pathsep))
    return next((path for path in candidates if path.is_file() and _is_static(path)), None)


def missing_for(spec: LabSpec) -> Iterator[tuple[str, str]]:
    """What this lab needs and the machine lacks, each with its Debian package."""
    programs = {"etcd": "etcd-server"}
    if spec.namespaced:
        programs |= _FOR_NODES | ({} if spec.settings.isolated else {"slirp4netns": "slirp4netns"})
        programs |= {"docker-registry": "docker-registry"} if spec.settings.registry else {}
        if not cni_folder():
            yield "the CNI plugins", "containernetworking-plugins"
        if not static_busybox():
            yield "a static busybox", "busybox-static"
    yield from ((program, package) for program, package in programs.items() if not find(program))


def require_for(spec: LabSpec) -> None:
    if spec.namespaced and (sys.platform != "linux" or os.geteuid() != 0):
        raise LabError("a lab with nodes needs root on Linux: run it with sudo, or use --nodes 0")
    if missing := dict(missing_for(spec)):
        raise LabError(
            f"this machine lacks {', '.join(missing)}: run `sudo hack/setup.sh` in a Kubeling checkout,"
            f" or install the packages {' '.join(dict.fromkeys(missing.values()))}; `kubeling doctor` says more"
        )


def require_etcdctl() -> str:
    if found := find("etcdctl"):
        return found
    raise LabError("snapshots need etcdctl: run `sudo hack/setup.sh`, or install the package etcd-client")


def _is_static(program: Path) -> bool:
    """Whether a 64-bit little-endian ELF file names no dynamic loader."""
    with program.open("rb") as file:
        head = file.read(4096)
    if not head.startswith(b"\x7fELF\x02\x01"):
        return False
    table, size, count = struct.unpack_from("<Q14xHH", head, 32)
    return all(head[table + index * size] != _PT_INTERP for index in range(count))
