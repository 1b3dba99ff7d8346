"""A node's disk is its own, and of the machine it sees only what it needs and what it is given."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from tests.deep_trees import make_deep
from tests.e2e.lab.command import failure_of, kubeling
from tests.manifests import core, pod

from kubeling.testing import Cluster

WRITTEN = ["/etc/left-by-a-pod", "/usr/bin/left-by-a-pod", "/left-by-a-pod", "/root/left-by-a-pod"]


def on_node(cluster, node, script):
    """Runs it in a pod that has the node's root at /host, as `kubectl debug node/NAME` gives one."""
    name = f"debug-{os.urandom(4).hex()}"
    main = {"volumeMounts": [{"name": "root", "mountPath": "/host"}]}
    volumes = [{"name": "root", "hostPath": {"path": "/"}}]
    cluster.create(pod(name, f"{script}; true", main, nodeName=node, volumes=volumes, restartPolicy="Never"))
    cluster.wait("pods", name, lambda it: it["status"]["phase"] == "Succeeded")
    return cluster.logs(name).splitlines()


def those_present(cluster, node, paths):
    return on_node(cluster, node, "; ".join(f"test -e '/host{path}' && echo '{path}'" for path in paths))


@pytest.fixture
def directory(tmp_path):
    yield tmp_path / "a lab, with: punctuation"
    kubeling("down", "--dir", tmp_path / "a lab, with: punctuation")


def test_a_node_sees_nothing_private_and_cannot_set_the_kernel(cluster):
    lab = cluster.directory
    private = [
        lab / "pki/ca.key",
        lab / "pki/sa.key",
        lab / "kubeconfig",
        lab / "hosts/control",
        lab / "hosts/node2",
    ]
    private += [
        Path("pyproject.toml").absolute(),
        Path("/etc/shadow"),
        Path("/etc/ssl/private"),
        Path("/usr/src"),
    ]
    assert all(path.exists() for path in private[:7])
    assert those_present(cluster, "node1", [*private, "/usr/bin/env"]) == ["/usr/bin/env"]
    assert on_node(cluster, "node1", "find /host/home /host/mnt /host/media /host/srv -type f") == []
    assert on_node(cluster, "node1", "find /host/dev -type b") == []
    # Each of these writes would change nothing, if it were let through.
    settings = ["proc/sys/kernel/core_pattern", "proc/sys/vm/swappiness"]
    script = "; ".join(f"(cat /host/{it} | tee /host/{it}) 2>&1 >/dev/null" for it in settings)
    assert ["Read-only" in line for line in on_node(cluster, "node1", script)] == [True, True]
    assert on_node(cluster, "node1", "grep -c ' /host/sys sysfs ro' /proc/mounts") == ["1"]


def test_what_a_pod_writes_stays_on_its_node_for_as_long_as_that_exists(directory, tmp_path):
    (victim := tmp_path / "victim").mkdir()
    kubeling("up", "--dir", directory, "--isolated")
    with Cluster(directory / "kubeconfig") as cluster:
        on_node(cluster, "node1", "; ".join(f"echo mine > /host{path}" for path in WRITTEN))
        # Where the next start makes folders and mounts on them, it finds links to the machine's files.
        traps = f"mv /host/usr/local /host/usr/moved; ln -s {victim} /host/usr/local; mkdir -p /host{victim}"
        on_node(cluster, "node1", f"rm /host/usr/bin/yes; {traps}")
        assert those_present(cluster, "node2", [*WRITTEN, "/usr/bin/yes"]) == ["/usr/bin/yes"]
    kubeling("stop", "--dir", directory)
    kubeling("up", "--dir", directory)
    with Cluster(directory / "kubeconfig") as cluster:
        assert those_present(cluster, "node1", [*WRITTEN, "/usr/bin/yes"]) == WRITTEN
        make_deep(directory / "hosts/node1/root/tmp", 3000)
        kubeling("node", "remove", "node1", "--dir", directory)
        kubeling("node", "add", "--dir", directory)
        assert those_present(cluster, "node1", WRITTEN) == []
    make_deep(directory / "hosts/node1/root/tmp", 3000)
    kubeling("down", "--dir", directory)
    assert not directory.exists() and Path("/usr/bin/yes").exists()
    assert not any(map(os.path.exists, WRITTEN)) and not list(victim.iterdir())


def test_mounts_and_the_paths_in_flags_are_shared(directory, tmp_path):
    for name in "data", "extra", "pods":
        (tmp_path / name).mkdir()
    flags = [
        f"--flag=kubelet:--pod-manifest-path={tmp_path}/pods",
        "--flag=kubelet:--file-check-frequency=1s",
    ]
    flags += [f"--flag=kube-proxy:--log-dir={tmp_path}/logs", "--flag=kube-proxy:--logtostderr=false"]
    mounts = ["--mount=data:/data", f"--mount={tmp_path}:/all:ro"]
    kubeling("up", "--dir", directory, "--isolated", "--nodes=1", *mounts, *flags, cwd=tmp_path)
    kubeling("node", "add", "--dir", directory, f"--mount={tmp_path}/extra:/mnt/extra")
    (tmp_path / "pods/static.json").write_text(json.dumps(pod("static")))
    with Cluster(directory / "kubeconfig") as cluster:
        on_node(cluster, "node1", "touch /host/data/a /host/all/b /host/mnt/extra/c")
        on_node(cluster, "node2", "touch /host/mnt/extra/d")
        assert sorted(str(it.relative_to(tmp_path)) for it in tmp_path.glob("[de]*/*")) == [
            "data/a",
            "extra/d",
        ]
        hidden = f"/all/{directory.name}/pki/ca.key"
        assert those_present(cluster, "node2", ["/all/data/a", "/all/b", hidden]) == ["/all/data/a"]
        cluster.wait("pods", "static-node1", "Ready")
    assert (tmp_path / "logs/kube-proxy.INFO").exists()
    kubeling("down", "--dir", directory)
    assert (tmp_path / "data/a").exists()


@pytest.mark.long
def test_a_config_file_that_an_editor_replaced_is_read_at_the_next_restart(tmp_path):
    with Cluster.start(nodes=1) as cluster:
        original = (cluster.directory / "hosts/node1/kubelet.yaml").read_text()
        for count in "17", "18":
            (tmp_path / "new").write_text(f"{original}maxPods: {count}\n")
            (tmp_path / "new").replace(tmp_path / "kubelet.yaml")
            cluster.restart("kubelet", [f"--config={tmp_path}/kubelet.yaml"])
            cluster.wait(
                "nodes", "node1", lambda node, count=count: node["status"]["capacity"]["pods"] == count
            )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--mount=/tmp"], "is not of the form HOST:NODE"),
        (["--mount=/tmp:data"], "where NODE begins with /"),
        (["--mount=/no/such:/data"], "/no/such does not exist"),
        (["--mount=/tmp:/usr"], "a node needs its own /usr"),
        (["--mount=/tmp:/a", "--mount=/opt:/a/"], "/a is given twice"),
        (["--mount=/tmp:/data", "--nodes=0"], "needs real nodes"),
        (["--max-memory=lots"], "--max-memory: "),
        (["--max-processes=3"], "--max-processes must be"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_made(directory, options, cause):
    assert cause in failure_of("up", "--dir", directory, "--isolated", *options)
    assert not directory.exists()


def test_a_mount_that_would_cover_the_lab_is_refused_and_left_untouched(directory, tmp_path):
    (data := tmp_path / "data").mkdir()
    options = ["--isolated", "--nodes=1", f"--mount={data}:{tmp_path}"]
    assert f"{tmp_path} would cover" in failure_of("up", "--dir", directory, *options)
    assert not list(data.iterdir())


@pytest.mark.long
def test_a_lab_on_an_overlay_keeps_its_nodes_changes_too(tmp_path):
    for name in "lower", "upper", "work", "merged":
        (tmp_path / name).mkdir()
    layers = f"lowerdir={tmp_path}/lower,upperdir={tmp_path}/upper,workdir={tmp_path}/work"
    subprocess.run(["mount", "-t", "overlay", "overlay", "-o", layers, tmp_path / "merged"], check=True)
    lab = tmp_path / "merged/lab"
    try:
        kubeling("up", "--dir", lab, "--isolated", "--nodes=1")
        with Cluster(lab / "kubeconfig") as cluster:
            on_node(
                cluster, "node1", "rm /host/usr/bin/yes; " + "; ".join(f"touch /host{it}" for it in WRITTEN)
            )
        kubeling("stop", "--dir", lab)
        kubeling("up", "--dir", lab)
        with Cluster(lab / "kubeconfig") as cluster:
            assert those_present(cluster, "node1", [*WRITTEN, "/usr/bin/yes"]) == WRITTEN
    finally:
        kubeling("down", "--dir", lab)
        subprocess.run(["umount", tmp_path / "merged"], check=True)


def test_the_volumes_of_a_lab_of_format_1_open_whole(directory, tmp_path):
    """Its nodes kept a claim's folder in var-lib, and a hostPath volume among the machine's files."""
    for name in "of-a-volume", "of-nobody":
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text("old")
    (single := tmp_path / "single").write_text("old")
    kubeling("up", "--dir", directory, "--isolated", "--nodes=1", "--without=kubelet")
    with Cluster(directory / "kubeconfig") as cluster:
        paths = {"data": tmp_path / "of-a-volume", "file": single, "everything": "/", "settings": "/etc"}
        for name, path in paths.items():
            spec = {
                "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "1"},
                "hostPath": {"path": str(path)},
            }
            cluster.create(core("PersistentVolume", name, spec=spec))
    kubeling("stop", "--dir", directory)
    stored = json.loads((directory / "lab.json").read_text())
    (directory / "lab.json").write_text(json.dumps(stored | {"format": 1, "settings": {"isolated": True}}))
    (claimed := directory / "hosts/node1/var-lib/kubeling/volumes/pvc-1").mkdir(parents=True)
    (claimed / "file").write_text("claimed")

    kubeling("up", "--dir", directory)
    with Cluster(directory / "kubeconfig") as cluster:
        file = f"/host{tmp_path}/of-a-volume/file"
        script = f"cat /host/var/lib/kubeling/volumes/pvc-1/file; echo ' new' >> {file}; cat {file}"
        assert on_node(cluster, "node1", script) == ["claimedold new"]
        assert on_node(cluster, "node1", f"echo er >> /host{single}; cat /host{single}") == ["older"]
        assert those_present(cluster, "node1", [tmp_path / "of-nobody", "/etc/shadow"]) == []
    assert (tmp_path / "of-a-volume/file").read_text() == single.read_text() == "old"
    assert json.loads((directory / "lab.json").read_text())["format"] == 2
