"""The lab's context in a user's kubeconfig, and finding a lab through it."""

import json
import os

import pytest
import yaml
from click.testing import CliRunner

from kubekit.apimachinery.errors import Unreachable
from kubekit.client.config import load_kubeconfig
from kubeling.lab.errors import LabError
from kubeling.lab.folder import merged_contexts
from kubeling.lab.folder.finding import find_lab
from kubeling.lab.folder.layout import LabFolder, default_directory
from kubeling.lab.folder.spec import LabSpec
from kubeling.lab.hosts.node_files import write_node_files
from kubeling.lab.programs.credentials import Credentials
from kubeling_cli.cluster import Cluster
from kubeling_cli.labs import kubeconfig

MINE = """\
# Ask before you touch this one.
apiVersion: v1
kind: Config
current-context: work
clusters:
- name: work
  cluster: {server: "https://127.0.0.1:1"}
users:
- name: work
  user:
    token: "0123"  # until March
contexts:
- name: work
  context: {cluster: work, user: work}
unknown: kept
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in "KUBECONFIG", "SUDO_UID":
        monkeypatch.delenv(name, raising=False)


def lab_in(path, port=6443):
    folder = LabFolder(path)
    if not folder.exists():
        folder.create(LabSpec())
    folder.make_directories()
    Credentials(folder.pki).write_admin_kubeconfig(folder.kubeconfig, f"https://127.0.0.1:{port}")
    return folder


def test_a_merge_and_its_undoing_lose_nothing(tmp_path):
    real, link = tmp_path / "real", tmp_path / "config"
    real.write_text(MINE)
    real.chmod(0o640)
    link.symlink_to(real)
    owner = 65534 if os.geteuid() == 0 else os.geteuid()
    os.chown(real, owner, -1)
    folder = lab_in(tmp_path / "my lab")

    for _ in range(2):
        assert merged_contexts.merge(folder, link) == "kubeling-my-lab"
    assert load_kubeconfig(link).key_pem and "key-data" not in real.read_text()
    merged_contexts.refresh(lab_in(folder.path, port=7443))
    assert load_kubeconfig(link).server == "https://127.0.0.1:7443"

    assert "The current context is work" in next(merged_contexts.unmerge(folder))
    assert real.read_text() == MINE
    assert (link.is_symlink(), real.stat().st_mode & 0o777, real.stat().st_uid) == (True, 0o640, owner)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        json.dumps(yaml.safe_load(MINE)).encode(),
        MINE.replace("\n", "\r\n").encode("utf-8-sig"),
        b"contexts: null",
    ],
)
def test_a_file_is_merged_however_it_was_saved(tmp_path, content):
    (tmp_path / "config").write_bytes(content)
    merged_contexts.merge(lab_in(tmp_path / "lab"), tmp_path / "config")
    assert load_kubeconfig(tmp_path / "config").server == "https://127.0.0.1:6443"


COMMENTED = "# Mine.\n---\n" + MINE.replace("users:", "# Who I am.\nusers:").replace(
    "unknown: kept", "# The end."
)


@pytest.mark.parametrize(
    "content",
    [
        COMMENTED.encode(),
        COMMENTED.replace("\n", "\r\n").encode("utf-8-sig"),
        COMMENTED.replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_comments_and_line_ends_stay_as_they_were(tmp_path, content):
    (tmp_path / "config").write_bytes(content)
    folder = lab_in(tmp_path / "lab")
    merged_contexts.merge(folder, tmp_path / "config")
    list(merged_contexts.unmerge(folder))
    assert (tmp_path / "config").read_bytes() == content


def test_a_file_of_comments_alone_keeps_them(tmp_path):
    (tmp_path / "config").write_text("# Nothing yet.")
    merged_contexts.merge(lab_in(tmp_path / "lab"), tmp_path / "config")
    assert (tmp_path / "config").read_text().startswith("# Nothing yet.\napiVersion: v1\n")


def test_a_comment_on_a_later_entry_outlives_the_lab(tmp_path):
    file = tmp_path / "config"
    file.write_text(MINE)
    folder = lab_in(tmp_path / "lab")
    merged_contexts.merge(folder, file)
    added = "# Production!\n- name: live\n  cluster: {server: live}\nusers:"
    file.write_text(file.read_text().replace("users:", added))
    merged_contexts.refresh(folder)
    list(merged_contexts.unmerge(folder))
    assert file.read_text() == MINE.replace("users:", added)


def test_another_users_file_is_not_taken_over(tmp_path, monkeypatch):
    (tmp_path / "config").write_text(MINE)
    folder = lab_in(tmp_path / "lab")
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(LabError, match="belongs to another user"):
        merged_contexts.merge(folder, tmp_path / "config")
    assert (tmp_path / "config").read_text() == MINE


@pytest.mark.parametrize("before", [MINE, None])
def test_labs_may_go_in_the_order_in_which_they_came(tmp_path, before):
    file = tmp_path / "config"
    if before:
        file.write_text(before)
    labs = [lab_in(tmp_path / "a"), lab_in(tmp_path / "b")]
    for lab in labs:
        merged_contexts.merge(lab, file)
    for lab in labs:
        list(merged_contexts.unmerge(lab))
    assert (file.read_text() if file.exists() else None) == before


def test_a_merge_says_when_kubectl_will_not_follow_it(tmp_path, monkeypatch):
    first, second = lab_in(tmp_path / "a"), lab_in(tmp_path / "b")
    for listed, is_in_the_way in (
        (first.kubeconfig, True),
        (f"{tmp_path}/.kube/config:{first.kubeconfig}", False),
    ):
        monkeypatch.setenv("KUBECONFIG", str(listed))
        said = CliRunner().invoke(kubeconfig, ["--merge", "--dir", str(second.path)]).output
        assert "is now the current context" in said
        assert (f"kubectl goes by {first.kubeconfig}" in said) == is_in_the_way


def test_why_and_the_exercises_find_the_lab_of_a_merged_context(tmp_path, monkeypatch):
    folder = lab_in(tmp_path / "lab")
    file = merged_contexts.file_that_kubectl_uses()
    merged_contexts.merge(folder, file)
    file.write_text(file.read_text().replace("    extensions:", "    namespace: shop\n    extensions:"))
    (tmp_path / "empty").write_text("kind: Config")
    (tmp_path / "choice").write_text("current-context: kubeling-lab")
    (tmp_path / "work").write_text(MINE)
    for listed in "", f"{tmp_path}/empty:{file}", f"{tmp_path}/choice:{tmp_path}/work:{file}":
        monkeypatch.setenv("KUBECONFIG", listed)
        cluster = Cluster.chosen(None, None)
        assert (cluster.lab.folder.path, cluster.namespace) == (folder.path, "shop")

    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/empty:{tmp_path}/work:{file}")
    cluster = Cluster.chosen(None, None)
    assert (cluster.lab, cluster.kubeconfig) == (None, tmp_path / "work")


def test_why_says_that_a_lab_is_stopped(tmp_path):
    async def refused(_):
        raise Unreachable("connection refused")

    with pytest.raises(LabError, match="is not running; `kubeling up` starts it"):
        Cluster(lab_in(tmp_path / "lab").kubeconfig).run(refused)


@pytest.mark.parametrize("content", ["a: [", "- 1", "kind: Pod", "users: 3"])
def test_what_is_no_kubeconfig_is_left_alone(tmp_path, content):
    (tmp_path / "config").write_text(content)
    with pytest.raises(LabError, match="cannot edit"):
        merged_contexts.merge(lab_in(tmp_path / "lab"), tmp_path / "config")
    assert (tmp_path / "config").read_text() == content


def test_two_labs_of_one_name_have_a_context_each(tmp_path):
    file = merged_contexts.file_that_kubectl_uses()
    first, second = lab_in(tmp_path / "a/lab"), lab_in(tmp_path / "b/lab")
    assert merged_contexts.merge(first, file) != merged_contexts.merge(second, file)
    assert find_lab() == second.path
    list(merged_contexts.unmerge(second))
    assert find_lab() == first.path
    list(merged_contexts.unmerge(first))
    assert not file.exists()


def test_a_lab_is_found_through_kubeconfig(tmp_path, monkeypatch):
    folder = lab_in(tmp_path / "lab")
    lab_in(default_directory())
    (tmp_path / "other").write_text(MINE)
    for listed, found in {
        f"{folder.kubeconfig}": folder.path,
        f"{tmp_path}/absent:{folder.kubeconfig}:{tmp_path}/other": folder.path,
        f"{tmp_path}/other:{folder.kubeconfig}": default_directory(),
        f"{tmp_path}/removed/kubeconfig": tmp_path / "removed",
    }.items():
        monkeypatch.setenv("KUBECONFIG", listed)
        assert find_lab() == found


def test_an_edit_to_a_kubelets_configuration_is_kept(tmp_path):
    def start(fast):
        write_node_files(tmp_path, tmp_path, tmp_path / "ca.crt", None, 100, fast)
        return yaml.safe_load(file.read_text())

    file = tmp_path / "kubelet.yaml"
    start(fast=False)
    edited = file.read_text() + "maxPods: 7 # few\n"
    file.write_text(edited)
    start(fast=False)
    assert file.read_text() == edited
    config = start(fast=True)
    assert (config["maxPods"], config["nodeLeaseDurationSeconds"]) == (7, 4)
    assert "nodeLeaseDurationSeconds" not in start(fast=False)
