"""Putting a node's root together.

Pods have had their hands on that folder, and may have left links to `/etc` in it. So nothing in it is
touched from the machine's side. Whatever is to be mounted is first taken as a detached mount, and is
attached only from inside the new root, where no link can lead out.
"""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

from kubekit.component_helpers import linux
from kubekit.component_helpers.volumes import SHARED_FOLDER
from kubeling.lab.disk import contents, etc, kernel_files
from kubeling.lab.disk.contents import Link
from kubeling.lab.disk.layers import Layers
from kubeling.lab.disk.named_paths import named_paths
from kubeling.lab.errors import LabError
from kubeling.lab.folder.layout import LabFolder
from kubeling.lab.folder.mounts import Mount
from kubeling.lab.folder.spec import LabSpec, NodeSpec
from kubeling.lab.hosts import cgroups
from kubeling.lab.programs import tools

# Folders of their own in `hosts/NODE`. Every program keeps its default paths.
PERSISTENT = {Path("/var/lib"): "var-lib", Path("/var/log"): "var-log"}
_EMPTY_FOLDERS = {
    **dict.fromkeys(["dev", "home", "media", "mnt", "opt", "proc", "run", "srv", "sys", "var"], 0o755),
    "root": 0o700,
    "tmp": 0o1777,
    "var/tmp": 0o1777,
}


class NodeDisk:
    """For one run of a node, from power on to power off."""

    def __init__(self, folder: LabFolder, lab: LabSpec, node: NodeSpec) -> None:
        self._folder = folder
        self._lab = lab
        self._node = node
        self._home = folder.hosts / node.name
        self.layers = Layers(self._home)
        self._cgroup_hierarchies = cgroups.version_1_names()
        inherited = [path for path in lab.inherited_paths if path.exists()]
        self._copied = [*contents.system_folders(), *filter(Path.is_dir, inherited)]
        self._inherited_files = list(filter(Path.is_file, inherited))
        self._copied_folders = contents.outermost(self._copied)
        # By their places in the node: the mounts that are wanted, and the places that we have mounted on.
        self._mounts: dict[Path, Mount] = {}
        self._attached: set[Path] = set()
        self._links: list[Link] = []

    async def prepare(self) -> None:
        """After the node's configuration files have been written."""
        for name in "root", *PERSISTENT.values():
            (self._home / name).mkdir(exist_ok=True)
        resolver = (self._home / "resolv.conf").read_text()
        etc.write_own_etc(self._home / "etc", self._lab.id, self._node.name, self._node.address, resolver)
        self._folder.user_images.mkdir(exist_ok=True)
        self._folder.shared_volumes.mkdir(mode=0o700, exist_ok=True)
        await self.layers.open()

        of_the_lab = [self._home, self._folder.pki / "ca.crt", self._folder.images, self._folder.user_images]
        # Read-only and not copy-on-write, so that an edit to the source shows at the next restart.
        for path in *contents.python_paths(), *of_the_lab:
            self._want(Mount(host=path, node=path, read_only=True))
        self._want_unless_copied(
            Mount(host=path, node=path, read_only=True) for path in contents.program_paths()
        )
        shared = Path(SHARED_FOLDER)
        self._mounts[shared] = Mount(host=self._folder.shared_volumes, node=shared, read_only=False)
        for mount in *self._lab.settings.mounts, *self._node.mounts:
            mount.require_source()
            self._require_nothing_covered(mount)
        for file in self._inherited_files:
            self._mounts[file] = Mount(host=self._own_copy_of(file), node=file, read_only=False)
        for mount in *self._lab.settings.mounts, *self._node.mounts:
            self._mounts[mount.node] = mount

    def _require_nothing_covered(self, mount: Mount) -> None:
        """We would have to make places for our own mounts inside the user's folder."""
        for needed in self._mounts:
            if needed.is_relative_to(mount.node) and mount.host.resolve() != mount.node:
                raise LabError(
                    f"--mount: {mount.node} would cover {needed}, which the node needs; choose another place"
                )

    def _own_copy_of(self, file: Path) -> Path:
        """An overlay is only for folders."""
        copy = self._home / "inherited" / file.relative_to("/")
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            unfinished = self._home / "inherited.new"
            shutil.copy2(file, unfinished)
            os.chown(unfinished, file.stat().st_uid, file.stat().st_gid)
            unfinished.replace(copy)
        return copy

    def enter(self) -> None:
        """Runs as the node's first process, and leaves it in the new root."""
        self.layers.attach()
        trees = {place: linux.detached_copy(self._home / name) for place, name in PERSISTENT.items()}
        trees[Path("/etc")] = self.layers.overlay(Path("/etc"), [self._home / "etc", self._folder.common_etc])
        for folder in self._copied_folders:
            trees[folder] = self.layers.overlay(folder, [folder])
        links = [link for folder in self._copied for link in contents.links_on_the_way(folder)]
        devices = kernel_files.harmless_devices()
        runc = Path(tools.find("runc") or "").resolve()
        lone_runc = runc.open("rb") if runc in self._mounts and runc.is_file() else None

        linux.change_root(self._home / "root")
        for name, mode in _EMPTY_FOLDERS.items():
            with contextlib.suppress(FileExistsError):
                os.mkdir(name)
                os.chmod(name, mode)
        linux.mount("tmpfs", "/run", "tmpfs", options="mode=755")
        for place in sorted(trees):
            _attach(trees[place], place)
        if contents.is_within(self._folder.path, self._copied_folders):
            _hide(self._folder.path)
        _make_links([*links, Link(Path("/var/run"), "../run")])
        if lone_runc:
            lay_copy(lone_runc, runc)
        kernel_files.mount_dev(devices)
        kernel_files.mount_proc_and_sys(self._cgroup_hierarchies)
        linux.mount("", "/", flags=linux.MS_SHARED | linux.MS_REC)  # for volumes with mount propagation

    def show(self, node_pid: int, argv: Sequence[str] = ()) -> None:
        """Mounts in the running node all that it should see of the machine, with what a command line names.

        It is done before each start of a program, because an editor saves a file by replacing it.
        """
        try:
            self._want_unless_copied(named_paths(argv, self._folder.path))
            with contextlib.ExitStack() as opened, ThreadPoolExecutor(1) as thread:
                namespace = opened.enter_context(open(f"/proc/{node_pid}/ns/mnt", "rb"))
                trees = []
                for _, mount in sorted(self._mounts.items()):
                    with contextlib.suppress(FileNotFoundError):  # the user has since removed it
                        trees.append((mount, linux.detached_copy(mount.host, read_only=mount.read_only)))
                        opened.callback(os.close, trees[-1][1])
                thread.submit(self._attach_inside, namespace.fileno(), trees).result()
        except OSError as error:
            raise LabError(f"cannot show {self._node.name} the machine's files: {error}") from None

    def _want(self, mount: Mount) -> None:
        """For a path that keeps its name. It is mounted where it really lies, and the links to there are copied."""
        real = mount.host.resolve()
        self._links += [link for link in contents.links_on_the_way(mount.host) if link not in self._links]
        if real not in self._mounts or not mount.read_only:
            self._mounts[real] = Mount(host=real, node=real, read_only=mount.read_only)

    def _want_unless_copied(self, mounts: Iterable[Mount]) -> None:
        for mount in mounts:
            if mount.read_only and contents.is_within(mount.host.resolve(), self._copied_folders):
                self._links += [
                    link for link in contents.links_on_the_way(mount.host) if link not in self._links
                ]
            else:
                self._want(mount)

    def _attach_inside(self, namespace: int, trees: list[tuple[Mount, int]]) -> None:
        """In a thread of its own, which never comes back out of the node."""
        linux.unshare("fs")
        linux.set_namespace(namespace)
        for mount, tree in trees:
            if _is_showing(mount, tree):
                continue
            if mount.node in self._attached:
                with contextlib.suppress(OSError):  # a later mount may have covered it
                    linux.unmount(mount.node)
            _attach(tree, mount.node)
            self._attached.add(mount.node)
            if mount.host in self._folder.path.parents:
                _hide(mount.node / self._folder.path.relative_to(mount.host))
        _make_links(self._links)


def lay_copy(program: BinaryIO, place: Path) -> None:
    """For a runc that is mounted as a single file, which would otherwise lie over an empty one.

    Since 1.2, runc runs itself again through an overlay of its folder, and an overlay sees what is under a mount.
    """
    place.parent.mkdir(parents=True, exist_ok=True)
    place.unlink(missing_ok=True)
    with program, place.open("xb") as copy:
        shutil.copyfileobj(program, copy)
    place.chmod(0o755)


def _hide(lab_folder: Path) -> None:
    """The lab's keys, etcd and the other nodes are in there."""
    linux.mount("tmpfs", lab_folder, "tmpfs", options="mode=755")


def _is_showing(mount: Mount, tree: int) -> bool:
    """It may also be through the mount of a folder above."""
    try:
        is_same = os.path.samestat(mount.node.stat(), os.fstat(tree))
        is_read_only = bool(os.statvfs(mount.node).f_flag & os.ST_RDONLY)
    except OSError:
        return False
    return is_same and is_read_only == mount.read_only


def _attach(tree: int, place: Path) -> None:
    if stat.S_ISDIR(os.fstat(tree).st_mode):
        place.mkdir(parents=True, exist_ok=True)
    elif not place.exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        place.touch()
    linux.attach(tree, place)


def _make_links(links: Iterable[Link]) -> None:
    for path, text in links:
        if path.is_symlink() and os.readlink(path) != text:
            path.unlink()
        if not os.path.lexists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(text)
