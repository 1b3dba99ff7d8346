"""Each of the five programs in turn gives way to upstream's, which shows that they talk only through the API."""

import re
import subprocess
import urllib.request
from pathlib import Path

import pytest

from kubekit.api.schema import facts, schema_of
from kubeling.lab.programs import tools
from kubeling.lab.programs.swaps import SWAPPABLE
from kubeling.testing import Cluster
from tests.manifests import deployment, pod_spec

UPSTREAM = tools.PRIVATE / "upstream/bin"
MACHINE_SETTINGS = (
    "vm/overcommit_memory",
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
)
SERVE = "mkdir /site; hostname >/site/index.html; httpd -p 80 -h /site; trap exit TERM; sleep 100000 & wait"
JSON_TYPES = {
    "struct": "object",
    "map": "object",
    "list": "array",
    "bool": "boolean",
    "int32": "integer",
    "int64": "integer",
    "string": "string",
}

pytestmark = pytest.mark.skipif(
    not all((UPSTREAM / program).exists() for program in SWAPPABLE),
    reason="upstream's binaries are not installed; hack/install-upstream.sh gets them from conda-forge",
)


def machine_settings():
    return [Path("/proc/sys", name).read_text() for name in MACHINE_SETTINGS]


def ready_pod(cluster, other_than=""):
    def is_ready(pods):
        return (
            len(pods) == 1
            and pods[0]["metadata"]["name"] != other_than
            and pods[0]["status"]["containerStatuses"][0]["ready"]
        )

    return cluster.wait_all("pods", is_ready, labels="app=web")[0]["metadata"]["name"]


# The kubelet is the one that would change the machine's settings, so it is in every run.
@pytest.mark.parametrize(
    "program", [pytest.param(each, marks=() if each == "kubelet" else pytest.mark.long) for each in SWAPPABLE]
)
def test_a_cluster_works_with_upstreams(program, tmp_path):
    before = machine_settings()
    with Cluster.start(nodes=1, swap={program: UPSTREAM / program}) as cluster:
        [process] = [each for each in cluster.status()["processes"] if each["name"].endswith(program)]
        assert Path(f"/proc/{process['pid']}/exe").samefile(UPSTREAM / program)
        cluster.create(deployment("web", pod_spec(SERVE)))
        cluster.kubectl("expose", "deployment", "web", "--port=80")
        first = ready_pod(cluster)
        cluster.kubectl("set", "env", "deployment/web", "VERSION=2")
        name = ready_pod(cluster, other_than=first)
        asking = "until timeout 2 wget -qO- http://web; do sleep 0.1; done"
        assert cluster.kubectl("exec", name, "--", "sh", "-c", asking).stdout == f"{name}\n"
        check_streams(cluster, name, tmp_path)
        cluster.delete("deployments", "web")
        cluster.wait_all("pods", lambda pods: not pods)
        assert [each["name"] for each in cluster.status()["processes"] if each["restarts"]] == []
    assert machine_settings() == before


def check_streams(cluster, name, tmp_path):
    echoed = cluster.kubectl("exec", "-i", name, "--", "sh", "-c", "cat; exit 3", stdin="typed", check=False)
    assert (echoed.stdout, echoed.returncode) == ("typed", 3)
    (tmp_path / "sent").write_bytes(content := bytes(range(256)) * 1000)
    cluster.kubectl("cp", str(tmp_path / "sent"), f"{name}:/tmp/file")
    cluster.kubectl("cp", f"{name}:/tmp/file", str(tmp_path / "returned"))
    assert (tmp_path / "returned").read_bytes() == content
    command = [
        tools.find("kubectl"),
        f"--kubeconfig={cluster.kubeconfig}",
        "--cache-dir=",
        "port-forward",
        name,
        ":80",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as forwarder:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", forwarder.stdout.readline())[0]
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://{address}", timeout=30
            ) as page:
                assert page.read().decode() == f"{name}\n"
        finally:
            forwarder.kill()


@pytest.fixture(scope="module")
def upstream():
    without = ["kube-controller-manager", "kube-scheduler"]
    with Cluster.start(swap={"kube-apiserver": UPSTREAM / "kube-apiserver"}, without=without) as cluster:
        yield cluster


def group_versions(cluster):
    groups = cluster.request("GET", "/apis")["groups"]
    return [
        "api/v1",
        *(f"apis/{version['groupVersion']}" for group in groups for version in group["versions"]),
    ]


def discovery(cluster):
    return {
        (path, row["name"]): {
            key: sorted(row[key]) if key == "verbs" else row[key]
            for key in row.keys() - {"storageVersionHash"}
        }
        for path in group_versions(cluster)
        for row in cluster.request("GET", f"/{path}")["resources"]
        if "metrics.k8s.io" not in path and "example.com" not in path
    }


def test_discovery_has_not_drifted_from_upstreams(cluster, upstream):
    assert discovery(cluster) == discovery(upstream)


def test_the_schema_table_has_not_drifted_from_upstreams_openapi(upstream):
    theirs = {}
    for path in group_versions(upstream):
        theirs |= upstream.request("GET", f"/openapi/v3/{path}")["components"]["schemas"]
    ours = {
        f"{facts()['packages'][name.rpartition('.')[0]]}.{name.rpartition('.')[2]}": name
        for name in facts()["types"]
    }
    structs = {name: each for name, each in theirs.items() if "properties" in each}
    assert structs.keys() <= ours.keys()
    for name, struct in structs.items():
        fields = schema_of(ours[name]).fields
        assert fields.keys() == struct["properties"].keys(), name
        for key, described in struct["properties"].items():
            schema = fields[key].schema
            stated = {
                "type": JSON_TYPES.get(schema.kind),
                "x-kubernetes-patch-merge-key": schema.merge_key,
                "x-kubernetes-list-type": schema.list_type if schema.kind == "list" else None,
                "x-kubernetes-list-map-keys": list(schema.list_keys),
                "enum": sorted(fields[key].enum),
            }
            differing = {
                word
                for word in stated.keys() & described.keys()
                if stated[word] not in (None, described[word])
            }
            assert not differing, (name, key)
