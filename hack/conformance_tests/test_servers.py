"""What needs a server that busybox does not have. The pods run a script from `servers/` with the node's Python."""

import base64
import time
from pathlib import Path

import pytest

from conformance_tests.manifests import IDLE, NODES_PYTHON, manifest, mounted, service
from conformance_tests.space import eventually, status_of
from kubekit.pki.certificates import issue, new_authority

covers = pytest.mark.covers
SERVICES = "apiservices"


def start_server(ns, script, main, files=None):
    data = {"server.py": Path(__file__).with_name("servers").joinpath(script).read_text(), **(files or {})}
    ns.create(manifest("ConfigMap", "files", data=data))
    volumes = mounted(files={"configMap": {"name": "files"}}, **NODES_PYTHON)
    command = f"touch /tmp/healthy; /usr/bin/python3 /files/server.py & {IDLE}"
    ns.start("p", command, volumes["main"] | main, {"app": "web"}, volumes=volumes["volumes"])


@covers(
    "should *not* be restarted with a GRPC liveness probe", "should be restarted with a GRPC liveness probe"
)
def test_a_container_is_restarted_only_when_its_grpc_probe_fails(ns):
    probe = {"grpc": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 10}
    start_server(
        ns, "grpc_health.py", {"startupProbe": probe | {"failureThreshold": 100}, "livenessProbe": probe}
    )
    time.sleep(6)
    assert status_of(ns.get("pods", "p"))["restartCount"] == 0
    ns.shell("p", "rm /tmp/healthy")
    ns.wait("pods", "p", lambda obj: status_of(obj)["restartCount"] == 1)


@covers("Should be able to support the 1.17 Sample API Server using the current Aggregator")
@pytest.mark.alone
def test_a_server_in_a_pod_extends_the_api(ns, tmp_path):
    authority = new_authority("extension")
    issue(authority, "extension", hosts={f"web.{ns.namespace}.svc"}).write(tmp_path, "server")
    main = {"env": [{"name": "GROUP", "value": ns.group}], "readinessProbe": {"tcpSocket": {"port": 8080}}}
    start_server(ns, "extension_api.py", main, {path.name: path.read_text() for path in tmp_path.iterdir()})
    ns.create(service())
    name = f"v1.{ns.group}"
    spec = {"group": ns.group, "version": "v1", "groupPriorityMinimum": 2000, "versionPriority": 200}
    spec["service"] = {"namespace": ns.namespace, "name": "web", "port": 80}
    spec["caBundle"] = base64.b64encode(authority.certificate_pem).decode()
    ns.own(manifest("apiregistration.k8s.io/v1/APIService", name, spec=spec))
    ns.wait(SERVICES, name, "Available")

    notes = f"/apis/{ns.group}/v1/namespaces/{ns.namespace}/notes"
    eventually(lambda: ns.http.get(notes).is_success)
    me = ns.request("POST", ns.path("selfsubjectreviews"), {})["status"]["userInfo"]["username"]
    assert ns.request("POST", notes, manifest(f"{ns.group}/v1/Note", "n"))["author"] == me
    eventually(
        lambda: (
            ns.kubectl("get", f"notes.{ns.group}", "-o", "name", check=False).stdout == f"note.{ns.group}/n\n"
        )
    )
    assert ns.patch(SERVICES, name, {"spec": {"versionPriority": 400}})["spec"]["versionPriority"] == 400
    ns.delete(SERVICES, name)
    eventually(lambda: ns.http.get(notes).status_code == 404)
