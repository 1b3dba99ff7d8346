"""The kubelet's work on trees that a pod has shaped."""

import asyncio
import os
import threading

import pytest
from tests.deep_trees import make_deep

from kubekit.apimachinery import trees
from kubeling.kubelet.resources.disk_usage import DiskUsage
from kubeling.kubelet.volumes import atomic_writer, host


async def test_a_deep_volume_is_measured_given_to_a_group_and_removed(tmp_path):
    (volume := tmp_path / "volume").mkdir()
    (outside := tmp_path / "outside").touch(0o600)
    (volume / "link").symlink_to(outside)
    make_deep(volume, 3000)
    async with asyncio.TaskGroup() as tasks:
        assert (await DiskUsage(tasks).of([volume], patience=60))[volume].inodes == 3003
    await trees.in_thread(host.giving_to_group(volume, os.getgid()))
    assert host.belongs_to_group(volume, os.getgid())
    await host.unmount_and_remove(volume)
    assert list(tmp_path.iterdir()) == [outside] and outside.stat().st_mode & 0o777 == 0o600


async def test_a_folder_that_takes_long_to_count_holds_up_no_other(tmp_path, monkeypatch):
    endless, small, may_end = tmp_path / "endless", tmp_path / "small", threading.Event()
    for folder in endless, small:
        folder.mkdir()

    def counting(folder):
        yield trees.Usage(1, 1)
        while folder == endless and not may_end.is_set():
            yield trees.Usage(7, 7)

    monkeypatch.setattr(trees, "counting", counting)
    async with asyncio.TaskGroup() as tasks:
        usage = DiskUsage(tasks)
        while await usage.of([endless, small], patience=0.01) != {endless: (7, 7), small: (1, 1)}:
            pass
        may_end.set()


def test_a_projected_path_may_be_deep_but_not_endless(tmp_path):
    file = atomic_writer.File(b"x", 0o644)
    atomic_writer.write_files(tmp_path, {"d/" * 1200 + "file": file})
    atomic_writer.write_files(tmp_path, {"file": file})
    assert trees.disk_usage(tmp_path).inodes == 5
    with pytest.raises(ValueError, match="no longer than 4096"):
        atomic_writer.write_files(tmp_path, {"d/" * 500_000 + "file": file})


def test_a_sub_path_through_a_long_chain_of_links_is_refused(tmp_path):
    for number in range(1500):
        (tmp_path / str(number)).symlink_to(str(number + 1))
    with pytest.raises(ValueError, match="too many links"):
        host.bind_sub_path(tmp_path, "0", tmp_path / "target")
