"""The doctor's advice works when it is followed."""

import os
import subprocess

from kubeling.lab.control import doctor
from kubeling.lab.programs import tools

CONTROL = "Package: etcd-server\nVersion: 1\nArchitecture: all\nMaintainer: tests\nDescription: a stand-in\n"


def test_etcd_can_be_had_without_root_in_an_empty_home(tmp_path, monkeypatch):
    home, package, programs = tmp_path / "home", tmp_path / "package", tmp_path / "bin"
    for folder in home, programs, package / "DEBIAN", package / "usr/bin":
        folder.mkdir(parents=True)
    (package / "DEBIAN").chmod(0o755)
    (package / "DEBIAN/control").write_text(CONTROL)
    (package / "usr/bin/etcd").write_text("unpacked")
    (programs / "apt-get").write_text(f'#!/bin/sh\ndpkg-deb --build "{package}" "$2"_1_all.deb\n')
    (programs / "apt-get").chmod(0o755)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    monkeypatch.setattr(tools, "find", lambda program: None)

    (lack,) = doctor.examine()["kubeling up --nodes 0 --hollow-nodes 2"]
    subprocess.run(["sh", "-c", lack.remedy.split("`")[1]], cwd=home, check=True, timeout=60)
    assert (home / tools.PERSONAL / "usr/bin/etcd").read_text() == "unpacked"


def test_a_lab_with_nodes_is_told_that_it_lacks_haproxy(monkeypatch):
    find = tools.find
    monkeypatch.setattr(tools, "find", lambda program: None if program == "haproxy" else find(program))
    assert any("haproxy" in lack.what for lack in doctor.examine()["sudo kubeling up"])
