"""A lab that is stopped and resumed keeps its shared data, its Ingress and, from the first packet, its policies."""

import pytest
from tests.e2e.lab.command import kubeling
from tests.e2e.traffic.pods import policy
from tests.e2e.traffic.test_ingress import from_machine, ingress
from tests.manifests import core, pod
from tests.polling import eventually

from kubeling.testing import Cluster

# Each start leaves a line in `starts`. A line in `reached` is a connection that got out.
SCRIPT = """
cd /data; touch reached; httpd -p 0.0.0.0:8080
try() { timeout 1 wget -qO- http://10.200.0.2:10254/livez && hostname >>reached; }
try; hostname >>starts; while true; do try; sleep 0.2; done
"""


@pytest.fixture
def directory(tmp_path):
    yield tmp_path / "lab"
    kubeling("down", "--dir", tmp_path / "lab")


def expect_starts(cluster, count):
    def read(name):
        shown = cluster.get("ingresses", "data")["status"]["loadBalancer"].get("ingress")
        return str(shown and from_machine(shown[0]["ip"], "data.test", f"/{name}")).split()

    eventually(lambda: sorted(read("starts")) == ["free"] * count + ["mute"] * count, timeout=120)
    eventually(lambda: "free" in read("reached"))
    assert "mute" not in read("reached")


@pytest.mark.long
def test_data_an_ingress_and_a_policy_outlive_stop_and_up(directory):
    kubeling("up", "--dir", directory, "--isolated")
    with Cluster(directory / "kubeconfig") as cluster:
        cluster.create(policy("mute", {"name": "mute"}, egress=[]))
        wanted = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
        cluster.create(core("PersistentVolumeClaim", "data", spec=wanted))
        main = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
        for name, node in ("mute", "node1"), ("free", "node2"):
            place = {"kubernetes.io/hostname": node}
            cluster.create(pod(name, SCRIPT, main, {"name": name}, volumes=volumes, nodeSelector=place))
        ports = [{"name": "web", "port": 8080}]
        cluster.create(core("Service", "data", spec={"selector": {"name": "free"}, "ports": ports}))
        cluster.create(ingress("data", "data.test", "data"))
        expect_starts(cluster, 1)
    kubeling("stop", "--dir", directory)
    kubeling("up", "--dir", directory)
    with Cluster(directory / "kubeconfig") as cluster:
        expect_starts(cluster, 2)
