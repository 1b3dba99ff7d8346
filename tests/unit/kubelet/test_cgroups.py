"""The systemd cgroup driver, on a systemctl that only keeps its units' properties."""

import pytest

from kubeling.kubelet.config import ResourceSettings
from kubeling.kubelet.resources import cgroup_files, cgroups
from kubeling.kubelet.resources.cgroup_files import Limits

UID = "403f7436-584f-4422-b181-6c013f19d2e8"
POD = {"metadata": {"uid": UID}, "spec": {"containers": [{"name": "c", "resources": {}}]}}
SLICE = f"kubepods-besteffort-pod{UID.replace('-', '_')}.slice"


@pytest.fixture
def units(monkeypatch, tmp_path):
    properties = {}

    async def systemctl(_, verb, *arguments):
        unit, *settings = (each for each in arguments if not each.startswith("--"))
        if verb == "set-property":
            properties.setdefault(unit, {}).update(each.split("=") for each in settings)
        elif verb == "revert":
            del properties[unit]

    monkeypatch.setattr(cgroups, "run_command", systemctl)
    monkeypatch.setattr(cgroup_files, "ROOT", tmp_path)
    monkeypatch.setattr(cgroup_files, "is_version_2", lambda: True)
    return properties


@pytest.fixture
def tree():
    return cgroups.Cgroups(ResourceSettings(), "systemd")


@pytest.mark.parametrize(
    ("quota", "percent"), [(25_400, "26%"), (7_000, "7%"), (200_100, "201%"), (None, "")]
)
async def test_a_slice_s_quota_is_never_below_its_container_s(units, tree, quota, percent):
    await tree.limit_pod(POD, Limits(1024, quota, 1 << 26))
    assert units == {
        SLICE: {"CPUWeight": "100", "CPUQuota": percent, "MemoryMax": "67108864", "TasksMax": "infinity"}
    }


async def test_version_1_gets_shares_in_place_of_a_weight(units, tree, monkeypatch):
    monkeypatch.setattr(cgroup_files, "is_version_2", lambda: False)
    await tree.limit_pod(POD, Limits(102))
    assert (units[SLICE]["CPUShares"], units[SLICE]["CPUWeight"]) == ("102", "")


async def test_a_slice_goes_once_its_pod_is_unknown(units, tree, tmp_path):
    folder = tmp_path / "kubepods.slice/kubepods-besteffort.slice" / SLICE
    folder.mkdir(parents=True)
    assert tmp_path / tree.name_of(POD).lstrip("/") == folder
    await tree.limit_pod(POD, Limits(2))
    await tree.remove_unknown([UID])
    assert SLICE in units and folder.exists()
    await tree.remove_unknown([])
    assert not units and not folder.exists()
