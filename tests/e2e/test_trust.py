"""Joining, renewing, and what a pod or a stranger can reach on a real node."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from cryptography import x509

from kubekit.client.config import ClientConfig, load_kubeconfig, render_kubeconfig
from kubekit.pki.requests import KUBELET_CLIENT_SIGNER, KUBELET_SERVING_SIGNER
from kubeling.lab.network import addresses
from kubeling.testing import Cluster
from tests.integration.trust.callers import account_token, binding, bootstrap_secret, role, rule
from tests.manifests import pod
from tests.polling import eventually

REQUESTS = "certificatesigningrequests"
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
KUBELET_PATHS = """
    / /pods /runningpods/ /configz /healthz /metrics /metrics/resource /stats/summary /spec /logs/ /nowhere
    /containerLogs/default/x/main /exec/default/x/main /attach/default/x/main /portForward/default/x /run/default/x/main
"""
# Asks the kubelet from inside the node, and prints the status of each answer.
ASK = """
import http.client, ssl, sys
token, *paths = sys.argv[1:]
kubelet = http.client.HTTPSConnection("127.0.0.1", 10250, context=ssl._create_unverified_context())
for path in paths:
    for method in "GET", "POST":
        kubelet.request(method, path, headers={"Authorization": f"Bearer {token}"} if token else {})
        answer = kubelet.getresponse()
        answer.read()
        print(answer.status)
"""


def ask_kubelet(cluster, token, *paths):
    pid = cluster.status()["nodes"][0]["pid"]
    command = ["nsenter", f"--net=/proc/{pid}/ns/net", sys.executable, "-c", ASK, token, *paths]
    return subprocess.run(command, capture_output=True, check=True, text=True, timeout=60).stdout.split()


def test_every_route_of_the_kubelet_needs_credentials_and_a_right(cluster, ns):
    paths = KUBELET_PATHS.split()
    assert (
        ask_kubelet(cluster, "", *paths)
        == ask_kubelet(cluster, "nonsense", *paths)
        == ["401"] * 2 * len(paths)
    )
    assert ask_kubelet(cluster, account_token(ns), *paths) == ["403"] * 2 * len(paths)

    name, user = ns.namespace, f"system:serviceaccount:{ns.namespace}:default"
    cluster.create(role(name, rule("get", "nodes/stats nodes/pods"), kind="ClusterRole"))
    cluster.create(binding(name, name, user, "ClusterRoleBinding"))
    answers = ask_kubelet(
        cluster, account_token(ns), "/stats/summary", "/pods", "/metrics", "/exec/default/x/main"
    )
    cluster.delete("clusterrolebindings", name)
    cluster.delete("clusterroles", name)
    assert answers[::2] == ["200", "200", "403", "403"]


def test_a_pod_has_its_token_and_reaches_the_api_server_but_not_etcd(cluster, ns):
    ns.create(pod("x"))
    ns.wait("pods", "x", "Ready")

    def run(*command):
        return ns.kubectl("exec", "x", "--", *command, check=False)

    assert run("cat", f"{ACCOUNT}/namespace").stdout == ns.namespace
    assert run("cat", f"{ACCOUNT}/ca.crt").stdout == (cluster.directory / "pki/ca.crt").read_text()
    review = {"spec": {"token": run("cat", f"{ACCOUNT}/token").stdout}}
    user = ns.request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review)["status"]["user"]
    assert user["extra"]["authentication.kubernetes.io/pod-name"] == ["x"]
    reached = [
        run("nc", "-w", "2", addresses.CONTROL_PLANE, port, "-e", "true").returncode == 0
        for port in ("6443", "2379", "2380")
    ]
    assert reached == [True, False, False]


def test_no_pod_reaches_the_etcd_of_several_control_planes():
    probe = "for port in 6443 2379 2380; do nc -w 2 $0 $port -e true && echo $port; done; true"
    with Cluster.start(nodes=1, control_planes=3) as cluster:
        cluster.wait("serviceaccounts", "default")
        cluster.create(pod("x"))
        cluster.wait("pods", "x", "Ready")
        for address in map(addresses.control_plane_address, (1, 2, 3)):
            assert cluster.kubectl("exec", "x", "--", "sh", "-c", probe, address).stdout == "6443\n"


@pytest.fixture(scope="module")
def hurried():
    """One node, whose certificates last ten seconds."""
    with Cluster.start(
        nodes=1, flags={"kube-controller-manager": ["--cluster-signing-duration=10s"]}
    ) as started:
        yield started


def issued(requests, signer, user="system:node:node1"):
    return [
        r
        for r in requests
        if (r["spec"]["signerName"], r["spec"]["username"]) == (signer, user)
        and "certificate" in r.get("status", {})
    ]


@pytest.mark.long
def test_two_rotations_of_both_certificates_disturb_no_pod(hurried):
    hurried.create(pod("steady"))
    before = hurried.wait("pods", "steady", "Ready")
    for signer, count in [
        (signer, len(issued(hurried.list(REQUESTS), signer)))
        for signer in (KUBELET_CLIENT_SIGNER, KUBELET_SERVING_SIGNER)
    ]:
        hurried.wait_all(
            REQUESTS, lambda found, signer=signer, count=count: len(issued(found, signer)) >= count + 2
        )
    # The certificates with which it began have expired, and both directions still work.
    assert hurried.kubectl("exec", "steady", "--", "echo", "alive").stdout == "alive\n"
    hurried.create(pod("later"))
    hurried.wait("pods", "later", "Ready")
    assert hurried.get("pods", "steady")["status"] == before["status"]


@pytest.mark.long
def test_a_node_that_was_off_while_its_certificate_expired_joins_with_the_token_again(hurried):
    def by_token():
        return {
            r["metadata"]["name"]
            for r in hurried.list(REQUESTS)
            if "system:bootstrappers" in r["spec"]["groups"] and "certificate" in r.get("status", {})
        }

    hurried.stop_node("node1")
    held = hurried.directory / "hosts/node1/var-lib/kubelet/pki/kubelet-client-current.pem"
    expiry = x509.load_pem_x509_certificate(held.read_bytes()).not_valid_after_utc
    eventually(lambda: datetime.now(UTC) > expiry)
    before = by_token()
    hurried.start_node("node1")
    assert by_token() > before
    assert x509.load_pem_x509_certificate(held.read_bytes()).not_valid_after_utc > expiry


def test_a_node_joins_by_hand(hurried):
    hurried.stop_node("node1")
    hurried.delete("nodes", "node1")
    home, server = (
        hurried.directory / "hosts/node1",
        load_kubeconfig(hurried.directory / "pki/bootstrap-kubelet.conf"),
    )
    shutil.rmtree(home / "var-lib/kubelet/pki")
    (home / "var-lib/kubelet/kubeconfig").unlink()
    token, user, secret = bootstrap_secret()
    hurried.within("kube-system").create(secret)
    hurried.create(binding("join", "system:node-bootstrapper", user, "ClusterRoleBinding"))
    joining = ClientConfig(server.server, server.ca_pem, token=token)
    (hurried.directory / "pki/bootstrap-kubelet.conf").write_text(render_kubeconfig(joining, "joining"))

    def pending():
        asked = [r for r in hurried.list(REQUESTS) if r["spec"]["username"] == user and not r.get("status")]
        return asked and asked[0]["metadata"]["name"]

    with ThreadPoolExecutor() as pool:
        started = pool.submit(hurried.start_node, "node1")
        denied = eventually(pending)
        hurried.kubectl("certificate", "deny", denied)
        eventually(
            lambda: f"{denied} was denied" in (hurried.directory / "logs/node1-kubelet.log").read_text()
        )
        request = eventually(pending)
        assert not hurried.list("nodes") and not (home / "var-lib/kubelet/kubeconfig").exists()
        hurried.kubectl("certificate", "approve", request)
        started.result()
    hurried.wait("nodes", "node1", "Ready")
    assert (
        "/var/lib/kubelet/pki/kubelet-client-current.pem" in (home / "var-lib/kubelet/kubeconfig").read_text()
    )
    assert (home / "var-lib/kubelet/pki/kubelet-client-current.pem").stat().st_mode & 0o777 == 0o600
    assert not any(token[7:] in log.read_text() for log in (hurried.directory / "logs").iterdir())
