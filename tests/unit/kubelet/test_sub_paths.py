import pytest

from kubeling.kubelet.paths import PodPaths
from kubeling.kubelet.problems import Problem
from kubeling.kubelet.volumes.manager import NodeMounter, PodVolumes
from kubeling.kubelet.volumes.plugin import VolumeHost


@pytest.mark.parametrize("expression", ["$(EMPTY)", "logs/$(EMPTY)/x", "pod-$(EMPTY)", "$(UNSET)"])
async def test_a_variable_without_a_value_mounts_nothing(tmp_path, expression):
    container = {
        "name": "main",
        "volumeMounts": [{"name": "v", "mountPath": "/v", "subPathExpr": expression}],
    }
    volumes = PodVolumes(
        VolumeHost(PodPaths(tmp_path, tmp_path, tmp_path), objects=None, node=None), NodeMounter()
    )
    assert (
        await volumes.set_up(
            {"spec": {"containers": [container], "volumes": [{"name": "v", "emptyDir": {}}]}}
        )
        == []
    )
    with pytest.raises(Problem, match=r"missing value for (EMPTY|UNSET)"):
        await volumes.mounts_of(container, {"EMPTY": ""})
