import sys

import pytest

from kubeling.lab.errors import LabError
from kubeling.lab.folder.spec import Settings
from kubeling.lab.programs.swaps import swaps_by_program


def test_a_single_swap_outweighs_all_and_an_empty_path_is_our_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    swaps = swaps_by_program(["kubelet=", "kube-proxy=a=b", "all=/bin"])
    assert (swaps["kubelet"], swaps["kube-proxy"]) == ("", str(tmp_path / "a=b"))
    assert swaps["kube-scheduler"] == "/bin/kube-scheduler"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kubelet", "not of the form"),
        (f"etcd={sys.executable}", "cannot be swapped"),
        ("kubelet=/no/such/file", "/no/such/file is not a program"),
        ("kubelet=/", "is not a program"),
        (f"kube-proxy={sys.executable}", "no userspace mode"),
    ],
)
def test_a_swap_that_cannot_work_is_refused_with_its_cause(text, cause):
    with pytest.raises(LabError, match=cause):
        Settings(swaps=swaps_by_program([text]), proxy_mode="userspace").check()
