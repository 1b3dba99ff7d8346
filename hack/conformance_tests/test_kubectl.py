"""The real kubectl."""

import contextlib
import json
import subprocess

import httpx
import pytest
import yaml

from conformance_tests.manifests import IDLE, IMAGE, pod, pod_spec, service, serving, workload
from conformance_tests.space import eventually, in_phase, names_of, status_of

covers = pytest.mark.covers
OTHER_IMAGE = "localhost/pause:lab"


def create(ns, *manifests):
    ns.kubectl("apply", "-f-", stdin=yaml.safe_dump_all(json.loads(json.dumps(manifests))))


@covers(
    "should check if v1 is in available api versions",
    "should check if Kubernetes control plane services is included in cluster-info",
    "Kubectl version should check is all data is printed",
)
def test_it_tells_about_the_cluster(ns):
    assert "v1" in ns.kubectl("api-versions").stdout.split()
    assert "Kubernetes control plane" in ns.kubectl("cluster-info").stdout
    assert f"Server Version: {ns.request('GET', '/version')['gitVersion']}" in ns.kubectl("version").stdout


@covers(
    "should check if kubectl describe prints relevant information for rc and pods",
    "should create services for rc",
    "should add annotations for pods in rc",
    "should update the label on a resource",
    "should create and stop a replication controller",
    "should scale a replication controller",
)
def test_it_manages_a_replication_controller(ns):
    create(ns, workload("ReplicationController", spec=pod_spec(serving(8080))))
    [made] = ns.live_pods(1)
    name = made["metadata"]["name"]
    ns.kubectl("expose", "rc", "web", "--port=80", "--target-port=8080")
    ns.kubectl("expose", "service", "web", "--name=again", "--port=81", "--target-port=8080")
    for each in "web", "again":
        ns.wait("endpoints", each, lambda obj: obj["subsets"][0]["ports"][0]["port"] == 8080)
    expected = {
        f"pod/{name}": ["Controlled By:", "ReplicationController/web", IMAGE, "Running", "QoS Class:"],
        "rc/web": ["1 current / 1 desired", "Pod Template:"],
        "service/web": [f"{made['status']['podIP']}:8080"],
        f"node/{made['spec']['nodeName']}": ["Conditions:", "Kubelet Version:", name],
        f"namespace/{ns.namespace}": ["Active"],
    }
    for subject, texts in expected.items():
        described = ns.kubectl("describe", subject).stdout
        assert [text for text in texts if text not in described] == []
    ns.kubectl("patch", "pod", name, "-p", '{"metadata":{"annotations":{"x":"y"}}}')
    ns.kubectl("label", "pod", name, "colour=red")
    assert ns.wait_all("pods", bool, labels="colour=red")[0]["metadata"]["annotations"]["x"] == "y"
    ns.kubectl("label", "pod", name, "colour-")
    assert ns.list("pods", labels="colour") == []
    for count in 2, 1:
        ns.kubectl("scale", "rc", "web", f"--replicas={count}")
        ns.live_pods(count)
    ns.kubectl("delete", "rc", "web")
    ns.live_pods(0)


@covers("should check if kubectl diff finds a difference for Deployments")
def test_diff(ns):
    create(ns, workload("Deployment", replicas=0))
    changed = workload("Deployment", spec=pod_spec(main={"image": OTHER_IMAGE}), replicas=0)
    done = ns.kubectl("diff", "-f-", stdin=json.dumps(changed), check=False)
    assert done.returncode == 1 and IMAGE in done.stdout and OTHER_IMAGE in done.stdout


@covers(
    "should create a pod from an image when restart is Never",
    "should check if kubectl can dry-run update Pods",
)
def test_run_and_a_dry_run(ns):
    ns.kubectl("run", "p", f"--image={IMAGE}", "--restart=Never", "--", "true")
    assert ns.wait("pods", "p", in_phase("Succeeded"))["spec"]["restartPolicy"] == "Never"
    patch = json.dumps({"spec": {"containers": [{"name": "p", "image": OTHER_IMAGE}]}})
    assert (
        OTHER_IMAGE in ns.kubectl("patch", "pod", "p", "-p", patch, "--dry-run=server", "-o", "json").stdout
    )
    assert ns.get("pods", "p")["spec"]["containers"][0]["image"] == IMAGE


@covers("should update a single-container pod's image")
def test_replace(ns):
    running = ns.start("p")
    del running["metadata"]["resourceVersion"]
    running["spec"]["containers"][0]["image"] = OTHER_IMAGE
    ns.kubectl("replace", "-f-", stdin=json.dumps(running))
    ns.wait("pods", "p", lambda obj: status_of(obj)["restartCount"] == 1)


@covers("should be able to retrieve and filter logs")
def test_logs(ns):
    ns.start("p", f"seq 3; {IDLE}")
    ns.wait_for_log("p", "3")

    def logs(*options):
        return ns.kubectl("logs", "p", *options).stdout

    assert logs("--since=24h") == "1\n2\n3\n"
    assert (logs("--tail=1"), logs("--limit-bytes=1")) == ("3\n", "1")
    assert logs("--tail=1", "--timestamps").endswith("Z 3\n")
    eventually(lambda: logs("--since=1s") == "")


@covers("should create and stop a working application")
def test_an_application_of_two_tiers(ns):
    relay = "until wget -qO /tmp/index.html http://back; do sleep 1; done; httpd -p 8080 -h /tmp; " + IDLE
    parts = [service("front"), service("back")]
    parts += [
        workload("Deployment", "back", pod_spec(serving(8080))),
        workload("Deployment", "front", pod_spec(relay)),
    ]
    create(ns, *parts)
    [back] = names_of(ns.live_pods(1, "back"))
    eventually(lambda: ns.http.get(f"{ns.path('services', 'front')}:http/proxy/").text.strip() == back)
    ns.kubectl("delete", "-f-", stdin=yaml.safe_dump_all(parts))
    ns.wait_all("pods", lambda pods: not pods)


@covers("should support proxy with --port 0", "should support --unix-socket=/path")
def test_proxy(ns, kubeling_cluster, tmp_path):
    @contextlib.contextmanager
    def proxy(option):
        command = ["kubectl", f"--kubeconfig={kubeling_cluster.kubeconfig}", "proxy", option]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process.stdout.readline().split()[-1]
            finally:
                process.kill()

    ns.create(pod("p"))
    with proxy("--port=0") as address:
        assert (
            httpx.get(f"http://{address}{ns.path('pods', 'p')}", trust_env=False, timeout=60).json()["kind"]
            == "Pod"
        )
    with (
        proxy(f"--unix-socket={tmp_path}/s") as path,
        httpx.Client(transport=httpx.HTTPTransport(uds=path)) as client,
    ):
        assert client.get("http://localhost/api", timeout=60).json()["versions"] == ["v1"]
