"""A node's /etc: what programs need from the machine's, and accounts and names of its own."""

import hashlib
import os
import shutil
import stat
from pathlib import Path

from kubekit.apimachinery.trees import remove_tree

_MACHINE = Path("/etc")
_COPIED = (
    # Finding programs and libraries
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "ld-musl-*.path", "python3*"),
    # Trusting registries. Private keys lie beside these, in ssl/private and pki/tls/private.
    *("ssl/certs", "ssl/cert.pem", "ssl/ca-bundle.pem", "ca-certificates/extracted"),
    *("pki/ca-trust/extracted", "pki/tls/certs", "crypto-policies/back-ends"),
    # Tables of well-known names
    *("ethertypes", "iproute2", "mime.types", "protocols", "services", "terminfo"),
    *("debian_version", "localtime", "os-release", "timezone"),
)
_ALIKE_ON_EVERY_NODE = {
    "passwd": "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n",
    "group": "root:x:0:\nnogroup:x:65534:\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}


def write_common_etc(folder: Path) -> None:
    remove_tree(folder)
    folder.mkdir()
    for pattern in _COPIED:
        for source in _MACHINE.glob(pattern):
            _copy_public(source, folder / source.relative_to(_MACHINE))
    for name, text in _ALIKE_ON_EVERY_NODE.items():
        (folder / name).write_text(text)
    (folder / "mtab").symlink_to("../proc/self/mounts")


def write_own_etc(folder: Path, lab_id: str, name: str, address: str, resolver: str) -> None:
    files = {
        "hostname": f"{name}\n",
        "hosts": f"127.0.0.1\tlocalhost\n::1\tlocalhost\n{address}\t{name}\n",
        "machine-id": hashlib.sha256(f"{lab_id}/{name}".encode()).hexdigest()[:32] + "\n",
        "resolv.conf": resolver,
    }
    folder.mkdir(exist_ok=True)
    for file_name, text in files.items():
        (folder / file_name).write_text(text)


def _copy_public(source: Path, copy: Path) -> None:
    """Leaves out what not everybody may read, and any key that has been put among the certificates."""
    mode = source.lstat().st_mode
    copy.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISLNK(mode):
        copy.symlink_to(os.readlink(source))
    elif not mode & stat.S_IROTH:
        return
    elif stat.S_ISDIR(mode):
        for inner in source.iterdir():
            _copy_public(inner, copy / inner.name)
    elif stat.S_ISREG(mode) and b"PRIVATE KEY-----" not in source.read_bytes():
        shutil.copyfile(source, copy)
