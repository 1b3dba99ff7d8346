import asyncio
import os
import resource
import subprocess

import pytest
from tests.deep_trees import make_deep

from kubekit.apimachinery.trees import Step, Usage, disk_usage, in_thread, remove_tree, removing, walk
from kubekit.component_helpers import linux

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="mounts need root")


@pytest.fixture
def precious(tmp_path):
    """A folder outside the tree, which must come through whole."""
    folder = tmp_path / "precious"
    (folder / "inner").mkdir(parents=True)
    (folder / "inner" / "file").write_bytes(b"x" * 100_000)
    yield folder
    assert (folder / "inner" / "file").stat().st_size == 100_000


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    return tmp_path / "tree"


def test_a_tree_deeper_than_any_path_is_measured_and_removed_with_few_open_files(tree):
    make_deep(tree, 5000)
    open_before = len(os.listdir("/proc/self/fd"))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_before + 20, limits[1]))
    try:
        assert disk_usage(tree).inodes == 5002
        remove_tree(tree)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert not tree.exists()
    assert len(os.listdir("/proc/self/fd")) == open_before


def test_usage_is_what_du_says(tree, precious):
    (tree / "a" / "b").mkdir(parents=True)
    (tree / "a" / "b" / "file").write_bytes(b"x" * 50_000)
    (tree / "second name").hardlink_to(tree / "a" / "b" / "file")
    (tree / "link").symlink_to(precious)
    os.mkfifo(tree / os.fsdecode(b"pipe\xff"))
    said = subprocess.run(["du", "-sB1", tree], capture_output=True, check=True).stdout
    assert disk_usage(tree) == Usage(int(said.split()[0]), 6)


def test_what_is_missing_takes_nothing_and_is_already_removed(tree):
    assert disk_usage(tree / "no" / "such") == Usage(0, 0)
    remove_tree(tree / "no" / "such")
    remove_tree(tree / "none")


def test_links_are_removed_and_not_followed(tree, precious):
    (tree / "top").symlink_to(precious)
    (tree / "inside").symlink_to(precious)
    remove_tree(tree / "top")
    assert os.listdir(tree) == ["inside"]
    remove_tree(tree)
    assert not tree.exists()


def test_a_folder_swapped_for_a_link_after_it_was_listed_is_not_followed(tree, precious):
    for name in "a", "b":
        (tree / name).mkdir()
    steps = removing(tree)
    next(steps)  # the top
    next(steps)  # one of the two; the other has been listed as a folder
    for name in "a", "b":
        (tree / name).rmdir()
        (tree / name).symlink_to(precious)
    with pytest.raises(OSError, match="cannot remove all of"):
        list(steps)
    remove_tree(tree)
    assert not tree.exists()


def test_a_folder_moved_during_the_walk_does_not_lead_it_out_of_the_tree(tree, precious):
    for name in "a/b/c/file", "a/b/precious/file", "a/precious/file", "z/file":
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).touch()
    seen = []
    for entry in walk(tree):
        folder = os.readlink(f"/proc/self/fd/{entry.parent}")
        seen.append(f"{folder}/{entry.name}")
        if entry.step is Step.FILE and folder.endswith("a/b/c"):
            (tree / "a/b/c").rename(tree / "c")
            (tree / "a").rename(tree / "elsewhere")
    assert all(path.startswith(str(tree)) for path in seen)
    assert f"{tree}/z/file" in seen


@needs_root
def test_a_bind_mount_of_the_same_disk_is_neither_counted_nor_emptied(tree, precious):
    (tree / "mounted").mkdir()
    (tree / "other").mkdir()
    linux.bind(precious, tree / "mounted")
    try:
        assert disk_usage(tree).inodes == 2
        assert disk_usage(tree / "mounted").inodes == 3
        for path in tree, tree / "mounted":
            with pytest.raises(OSError, match="Something is mounted there: 'mounted'"):
                remove_tree(path)
        assert os.listdir(tree) == ["mounted"]
    finally:
        linux.unmount(tree / "mounted")


async def test_a_walk_in_turns_finishes_and_can_be_cancelled(tree):
    make_deep(tree, 3000)
    await in_thread(removing(tree))
    assert not tree.exists()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(in_thread(iter(int, 1)), 0.01)
