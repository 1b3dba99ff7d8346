import errno
import os

import pytest

from kubeling.lab.errors import LabError
from kubeling.lab.hosts import cgroups


@pytest.mark.parametrize("code", [errno.EROFS, errno.EBUSY])
def test_a_container_whose_cgroup_cannot_be_vacated_is_told_what_a_lab_needs(tmp_path, monkeypatch, code):
    def refuse():
        raise OSError(code, os.strerror(code))

    (tmp_path / "cgroup.type").write_text("domain\n")
    (tmp_path / "cgroup.procs").write_text("1\n")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "vacate_root", refuse)

    with pytest.raises(LabError, match=f"{os.strerror(code)}. A lab needs a privileged container"):
        cgroups.make_room_in_container()
