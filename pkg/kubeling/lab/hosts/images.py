"""The two images that every node has, built from a static busybox so that no registry is needed."""

import asyncio
import hashlib
import io
import json
import subprocess
import tarfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path

from kubekit.component_base.version import architecture

BUSYBOX = "localhost/busybox:lab"
PAUSE = "localhost/pause:lab"
LAB_IMAGES = (BUSYBOX, PAUSE)
# Garbage collection leaves an image with this label alone. Ours come from no registry.
_PINNED = "io.cri-containerd.pinned=pinned"
# As a pod's first process, the shell also reaps the orphans of a shared process namespace.
_PAUSE_COMMAND = ["sh", "-c", "trap exit TERM INT; while :; do sleep 1000000 & wait; done"]
_ACCOUNTS = {
    "etc/passwd": b"root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "etc/group": b"root:x:0:\nnobody:x:65534:\n",
}


def build_lab_images(busybox: Path, archive: Path) -> None:
    write_archive(archive, _busybox_layer(busybox), {BUSYBOX: ["sh"], PAUSE: _PAUSE_COMMAND})


async def import_images(
    run: Callable[..., Awaitable[object]], node_root: Path, home: Path, archive: Path, names: Sequence[str]
) -> None:
    """Into a node's containerd, once that is up. `run` runs a command on the node."""
    while not (node_root / "run/containerd/containerd.sock").exists():
        await asyncio.sleep(0.02)
    snapshotter = "native" if '"native"' in (home / "containerd.toml").read_text() else "overlayfs"
    ctr = "ctr", "-n", "k8s.io", "images"
    await run(*ctr, "import", "--snapshotter", snapshotter, str(archive))
    for name in names:
        await run(*ctr, "label", name, _PINNED)


def write_archive(archive: Path, layer: bytes, commands: Mapping[str, list[str]]) -> None:
    """In the format of `docker save`: images that share one layer, each with its default command."""
    root = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    manifest = []
    with tarfile.open(archive, "w") as tar:
        add_entry(tar, "layer.tar", layer)
        for index, (name, command) in enumerate(commands.items()):
            config = {"Env": ["PATH=/bin"], "Cmd": command}
            image = {"architecture": architecture(), "os": "linux", "config": config, "rootfs": root}
            add_entry(tar, f"{index}.json", json.dumps(image).encode())
            manifest.append({"Config": f"{index}.json", "RepoTags": [name], "Layers": ["layer.tar"]})
        add_entry(tar, "manifest.json", json.dumps(manifest).encode())


def _busybox_layer(busybox: Path) -> bytes:
    applets = subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True).stdout.split()
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        for directory, mode in ("bin", 0o755), ("etc", 0o755), ("tmp", 0o1777):
            add_entry(tar, directory, mode=mode, entry_type=tarfile.DIRTYPE)
        for name, content in _ACCOUNTS.items():
            add_entry(tar, name, content)
        add_entry(tar, "bin/busybox", busybox.read_bytes(), 0o755)
        for applet in sorted(set(applets) - {"busybox"}):
            add_entry(tar, f"bin/{applet}", mode=0o755, entry_type=tarfile.LNKTYPE, link="bin/busybox")
    return layer.getvalue()


def add_entry(
    tar: tarfile.TarFile,
    name: str,
    content: bytes = b"",
    mode: int = 0o644,
    entry_type: bytes = tarfile.REGTYPE,
    link: str = "",
) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = len(content)
    entry.mode = mode
    entry.type = entry_type
    entry.linkname = link
    tar.addfile(entry, io.BytesIO(content))
