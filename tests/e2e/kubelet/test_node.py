"""What a kubelet says of its node: at registration, and in events."""

import shutil
import sys
from pathlib import Path

from kubeling.testing import Cluster
from tests.e2e.kubelet.node import Node
from tests.hand_installed import install_kubelet_files
from tests.manifests import pod

SYSTEM_OOM = "6,1,1,-;oom-kill:constraint=CONSTRAINT_NONE,nodemask=(null),global_oom,task=hog,pid=42,uid=0"


def warning_of(cluster, reason):
    events = cluster.wait_all("events", lambda found: any(event["reason"] == reason for event in found))
    event = next(event for event in events if event["reason"] == reason)
    assert (event["type"], event["involvedObject"]["kind"]) == ("Warning", "Node")
    return event["message"]


def test_a_resolv_conf_past_its_limits_is_reported(node, tmp_path):
    crowded = tmp_path / "resolv.conf"
    crowded.write_text("".join(f"nameserver 127.0.0.{last}\n" for last in (1, 2, 3, 4)))
    node.configure(resolvConf=str(crowded))
    assert "127.0.0.3" in warning_of(node.cluster, "CheckLimitsForResolvConf")


def test_a_kill_for_want_of_the_machines_memory_is_reported(node, tmp_path):
    # A pipe stands in for the kernel's log, which is the whole machine's.
    pipe = tmp_path / "kmsg"
    node.run("sh", "-c", 'mkfifo "$0" && mount --bind "$0" /dev/kmsg', pipe)
    with pipe.open("r+b", buffering=0) as kernel:
        try:
            node.cluster.restart("kubelet")
            kernel.write(SYSTEM_OOM.encode())
            assert "hog, pid: 42" in warning_of(node.cluster, "SystemOOM")
        finally:
            node.run("umount", "--lazy", "/dev/kmsg")
            node.cluster.restart("kubelet")


def test_a_hand_installed_node_joins_with_its_labels_and_taints(tmp_path, mounts):
    with Cluster.start(nodes=1, without=["kubelet", "kube-proxy"], mounts=mounts) as cluster:
        node = Node(cluster)
        for name in "ca.crt", "bootstrap-kubelet.conf":
            shutil.copy(cluster.directory / "pki" / name, tmp_path)
        node.spawn(
            sys.executable,
            Path(sys.executable).with_name("kubelet"),
            *install_kubelet_files(tmp_path),
            "--cgroup-driver=cgroupfs",  # a lab's node has no systemd
            "--fail-swap-on=false",
            "--eviction-hard=",
            "--oom-score-adj=0",
            "--pod-cidr=10.244.9.0/24",
            "--node-labels=rack=a",
            "--register-with-taints=team=blue:NoSchedule",
        )
        joined = cluster.wait("nodes", "worker-1", "Ready")
        assert joined["metadata"]["labels"]["rack"] == "a"
        assert {"key": "team", "value": "blue", "effect": "NoSchedule"} in joined["spec"]["taints"]
        files = node.run("ls", "/var/lib/kubelet/pki").split()
        assert {"kubelet-client-current.pem", "kubelet.crt", "kubelet.key"} <= set(files)

        cluster.wait("serviceaccounts", "default")
        cluster.create(pod("welcome", tolerations=[{"key": "team", "operator": "Exists"}]))
        assert cluster.wait("pods", "welcome", "Ready")["spec"]["nodeName"] == "worker-1"
