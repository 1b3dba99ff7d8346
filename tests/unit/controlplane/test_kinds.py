import pytest

from kubeling.controlplane import kinds
from kubeling.controlplane.context import KindRules
from kubeling.testing.in_process import InProcessCluster

pytestmark = pytest.mark.virtual_time


@pytest.mark.parametrize("part", ["checks", "defaults"])
async def test_a_rule_for_a_misspelt_type_keeps_the_server_from_starting(monkeypatch, part):
    misspelt = KindRules(lambda _: {}, **{part: {"storage.k8s.io.v1.CSIDriver": print}})
    monkeypatch.setattr(kinds, "KINDS", [*kinds.KINDS, misspelt])
    with pytest.raises(LookupError, match=r"no type of the schema table.*storage\.v1\.CSIDriver"):
        async with InProcessCluster([]).running():
            pass
