"""Cgroups, CPUs, devices, eviction, shutdown, and what the node reports."""

import os
import subprocess
import sys
from pathlib import Path

from tests.e2e.kubelet.node import in_phase, shell
from tests.manifests import IDLE, deployment, pod, pod_spec
from tests.polling import eventually

HERE = Path(__file__).parent
OPEN_BUS = """<busconfig><listen>unix:path=/run/dbus/system_bus_socket</listen><policy context="default">
<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""


def start(node, name, script=IDLE, main=None, **fields):
    node.ns.create(pod(name, script, main, **fields))
    return node.ns.wait("pods", name, "Ready")


def memory_limit(node, cgroup):
    files = f"/sys/fs/cgroup/{cgroup}/memory.max /sys/fs/cgroup/memory/{cgroup}/memory.limit_in_bytes"
    return int(node.run("sh", "-c", f"cat {files} 2>/dev/null; true"))


def test_memory_pressure_evicts_the_pod_furthest_above_its_request(node):
    capacity = (
        int(node.cluster.get("nodes", "node1")["status"]["capacity"]["memory"].removesuffix("Ki")) << 10
    )
    node.configure(
        systemReserved={"memory": str(capacity - (400 << 20))}, evictionHard={"memory.available": "200Mi"}
    )
    node.cluster.wait("nodes", "node1", lambda n: n["status"]["allocatable"]["memory"] == "200Mi")
    assert memory_limit(node, "kubepods") == 400 << 20

    def holding(megabytes):
        return f"trap exit TERM; dd if=/dev/zero bs={megabytes}M count=1 | sleep 1000 & wait"

    uid = start(
        node,
        "modest",
        holding(120),
        {"resources": {"requests": {"memory": "150Mi"}, "limits": {"memory": "160Mi"}}},
    )["metadata"]["uid"]
    assert memory_limit(node, f"kubepods/burstable/pod{uid}") == 160 << 20
    node.ns.create(pod("greedy", holding(100)))
    evicted = node.ns.wait("pods", "greedy", in_phase("Failed"))["status"]
    assert evicted["reason"] == "Evicted" and "low on resource: memory" in evicted["message"]
    assert "DisruptionTarget" in [condition["type"] for condition in evicted["conditions"]]
    node.cluster.wait("nodes", "node1", "MemoryPressure")
    node.ns.create(pod("late", nodeName="node1"))
    assert "MemoryPressure" in node.ns.wait("pods", "late", in_phase("Failed"))["status"]["message"]
    assert node.ns.get("pods", "modest")["status"]["phase"] == "Running"


def test_a_shortage_of_process_ids_evicts(node):
    start(node, "p")
    node.configure(evictionHard={"pid.available": "99.999%"})
    assert "low on resource: pids" in node.ns.wait("pods", "p", in_phase("Failed"))["status"]["message"]
    node.cluster.wait("nodes", "node1", "PIDPressure")


def test_an_empty_dir_over_its_size_limit_evicts_its_pod(node):
    deep = "p=/v; for i in $(seq 1200); do p=$p/d; done; mkdir -p $p"
    volumes = [{"name": "v", "emptyDir": {"sizeLimit": "7Mi"}}]
    node.ns.create(
        pod(
            "p",
            f"{deep}; dd if=/dev/urandom of=$p/f bs=1M count=8; {IDLE}",
            {"volumeMounts": [{"name": "v", "mountPath": "/v"}]},
            volumes=volumes,
        )
    )
    assert 'EmptyDir volume "v" exceeds' in node.ns.wait("pods", "p", in_phase("Failed"))["status"]["message"]
    home = node.home / "var-lib/kubelet/pods" / node.ns.get("pods", "p")["metadata"]["uid"]
    eventually(lambda: not home.exists())


def test_the_static_policy_takes_a_whole_cpu_from_the_shared_pool_and_gives_it_back(node):
    def cpus_of(name):
        return int(shell(node.ns, name, "nproc"))

    everything = len(os.sched_getaffinity(0))
    node.configure(cpuManagerPolicy="static", kubeReserved={"cpu": "100m"})
    start(node, "shared")
    start(node, "own", main={"resources": {"limits": {"cpu": "1", "memory": "32Mi"}}})
    assert cpus_of("own") == 1
    eventually(lambda: cpus_of("shared") == everything - 1)
    allowed = "grep Cpus_allowed_list /proc/1/status"
    assert shell(node.ns, "own", allowed) != shell(node.ns, "shared", allowed)
    node.ns.delete("pods", "own")
    eventually(lambda: cpus_of("shared") == everything)


def test_a_device_plugin_advertises_devices_that_pods_then_get_for_themselves(node):
    def widgets(kind, count):
        return lambda n: n["status"][kind]["example.com/widget"] == count

    plugin = node.spawn(sys.executable, HERE / "device_plugin.py")
    assert widgets("capacity", "3")(node.cluster.wait("nodes", "node1", widgets("allocatable", "2")))
    one = {"resources": {"limits": {"example.com/widget": "1"}}}
    for name in "a", "b":
        start(node, name, main=one)
    assert {shell(node.ns, name, "head -c1 /dev/widget >/dev/null && echo $WIDGETS") for name in "ab"} == {
        "w1",
        "w2",
    }
    node.ns.create(pod("c", main=one, nodeName="node1"))
    assert node.ns.wait("pods", "c", in_phase("Failed"))["status"]["reason"] == "OutOfexample.com/widget"
    start(node, "critical", main=one, nodeName="node1", priorityClassName="system-node-critical")
    everyone = node.ns.wait_all("pods", lambda pods: sum(map(in_phase("Failed"), pods)) == 2)
    (victim,) = (p for p in everyone if in_phase("Failed")(p) and p["metadata"]["name"] != "c")
    assert victim["status"]["reason"] == "Preempting"
    assert "DisruptionTarget" in [condition["type"] for condition in victim["status"]["conditions"]]
    assert shell(node.ns, "critical", "echo $WIDGETS") in ("w1", "w2")
    plugin.stdin.close()
    node.cluster.wait("nodes", "node1", widgets("allocatable", "0"))


def test_a_shutdown_is_held_up_until_the_pods_have_ended(node, tmp_path):
    start(node, "p", terminationGracePeriodSeconds=300)
    (tmp_path / "bus.conf").write_text(OPEN_BUS)
    node.run("mkdir", "-p", "/run/dbus")
    node.spawn(
        "dbus-daemon",
        "--nofork",
        "--print-address",
        f"--config-file={tmp_path}/bus.conf",
        stdout=subprocess.PIPE,
    ).stdout.readline()
    logind = node.spawn(sys.executable, HERE / "logind.py", stdout=subprocess.PIPE)
    assert logind.stdout.readline() == "listening\n"
    node.configure(shutdownGracePeriod="30s", shutdownGracePeriodCriticalPods="10s")
    assert logind.stdout.readline() == "released\n"
    assert not node.containers_of("p") & node.running()
    assert node.ns.wait("pods", "p", in_phase("Failed"))["status"]["reason"] == "Terminated"
    node.cluster.wait(
        "nodes", "node1", lambda n: any("shutting down" in c["message"] for c in n["status"]["conditions"])
    )


def test_the_kubelets_chains_come_back_after_a_flush(node):
    node.configure(syncFrequency="1s")
    eventually(lambda: "-A INPUT -j KUBE-FIREWALL" in node.run("iptables-save"))
    node.run("sh", "-c", "iptables -F INPUT; iptables -F KUBE-FIREWALL")
    eventually(
        lambda: (
            "-A INPUT -j KUBE-FIREWALL" in node.run("iptables-save")
            and "DROP" in node.run("iptables", "-S", "KUBE-FIREWALL")
        )
    )


def test_the_kubelet_reports_its_pods_usage_machine_and_config(node):
    start(node, "p")
    assert [p["status"]["phase"] for p in node.ask("/pods")["items"] if p["metadata"]["name"] == "p"] == [
        "Running"
    ]
    assert node.ask("/spec/")["num_cores"] == len(os.sched_getaffinity(0))
    assert node.ask("/configz")["kubeletconfig"]["evictionHard"] == {"memory.available": "100Mi"}
    assert node.ask("/stats")["node"]["fs"]["capacityBytes"] > 0
    series = node.cluster.kubectl("get", "--raw", "/api/v1/nodes/node1/proxy/metrics/resource").stdout
    assert (
        f'container_memory_working_set_bytes{{container="main",namespace="{node.ns.namespace}",pod="p"}}'
        in series
    )
    assert node.cluster.kubectl("top", "nodes", "--no-headers").stdout.split()[0] == "node1"
    assert (
        eventually(lambda: node.ns.kubectl("top", "pods", "--no-headers", check=False).stdout.split())[0]
        == "p"
    )


def test_a_deployment_under_load_is_scaled_up(ns):
    resources = {"requests": {"cpu": "20m"}, "limits": {"cpu": "100m"}}
    ns.create(deployment("busy", pod_spec("trap exit TERM; while :; do :; done", {"resources": resources})))
    ns.wait("deployments", "busy", "Available")
    ns.kubectl("autoscale", "deployment", "busy", "--cpu=50%", "--max=3")
    ns.wait("deployments", "busy", lambda d: d["status"]["readyReplicas"] == 3, timeout=120)
