"""Exec, attach, cp, port-forward and debug, in each protocol that clients speak."""

import fcntl
import json
import os
import pty
import random
import re
import select
import signal
import struct
import subprocess
import termios

import httpx
import kubernetes
import kubernetes.stream
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from kubekit.client.config import load_kubeconfig
from tests.e2e.kubelet.node import container_status, shell
from tests.manifests import IMAGE, pod

SERVE = "echo hello >/tmp/index.html; trap exit TERM; httpd -f -p 127.0.0.1:8080 -h /tmp & wait"


@pytest.fixture(scope="module")
def ns(cluster):
    with cluster.temporary_namespace() as objects:
        probe = {"exec": {"command": ["wget", "-qO-", "http://127.0.0.1:8080/"]}}
        objects.create(pod("p", SERVE, {"readinessProbe": probe}))
        objects.wait("pods", "p", "Ready")
        yield objects


@pytest.fixture(params=["websocket", "spdy"])
def kubectl(request, cluster, ns, monkeypatch):
    """The start of a kubectl command line; `ns.kubectl` speaks the same protocol."""
    for variable in "KUBECTL_REMOTE_COMMAND_WEBSOCKETS", "KUBECTL_PORT_FORWARD_WEBSOCKETS":
        monkeypatch.setenv(variable, str(request.param == "websocket").lower())
    return ["kubectl", f"--kubeconfig={cluster.kubeconfig}", "-n", ns.namespace]


@pytest.fixture
def official(cluster):
    with kubernetes.config.new_client_from_config(str(cluster.kubeconfig)) as client:
        yield kubernetes.client.CoreV1Api(client)


def test_exec_has_input_both_outputs_and_an_exit_code(ns, kubectl):
    done = ns.kubectl(
        "exec", "-i", "p", "-v=6", "--", "sh", "-c", "rev; echo oops >&2; exit 5", stdin="abc\n", check=False
    )
    assert (done.returncode, done.stdout) == (5, "cba\n")
    assert "oops\n" in done.stderr and "fallback" not in done.stderr


def test_cp_carries_a_large_binary_file_both_ways(ns, kubectl, tmp_path):
    content = random.Random(1).randbytes(8_000_000)
    (tmp_path / "sent").write_bytes(content)
    ns.kubectl("cp", str(tmp_path / "sent"), "p:/tmp/file")
    ns.kubectl("cp", "p:/tmp/file", str(tmp_path / "received"))
    assert (tmp_path / "received").read_bytes() == content


def test_a_terminal_gets_its_size_and_each_change_of_it(kubectl):
    ours, theirs = pty.openpty()

    def show_size(rows, columns, process=None):
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        if process:
            process.send_signal(signal.SIGWINCH)
            seen = b""
            while f"{rows} {columns}".encode() not in seen:
                assert select.select([ours], [], [], 30)[0], seen
                seen += os.read(ours, 1024)

    show_size(30, 100)
    script = "while ! read -t 1 word; do stty size; done; exit 7"
    with subprocess.Popen(
        [*kubectl, "exec", "-it", "p", "--", "sh", "-c", script], stdin=theirs, stdout=theirs
    ) as process:
        try:
            show_size(30, 100, process)
            show_size(41, 123, process)
            os.write(ours, b"done\r")
            assert process.wait(30) == 7
        finally:
            process.kill()


def test_attach_feeds_a_running_container(ns, kubectl):
    name = f"reader-{random.randrange(10**6)}"
    ns.create(
        pod(
            name,
            "read word; echo got $word; sleep 1",
            {"stdin": True, "stdinOnce": True},
            restartPolicy="Never",
        )
    )
    ns.wait("pods", name, "Ready")
    assert ns.kubectl("attach", "-iq", name, stdin="it\n").stdout == "got it\n"


def test_port_forward_serves_one_connection_after_another(kubectl):
    command = [*kubectl, "port-forward", "--address=127.0.0.1", "pod/p", ":8080"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as forwarder:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", forwarder.stdout.readline())[0]
            assert [httpx.get(f"http://{address}/", trust_env=False).text for _ in range(3)] == [
                "hello\n"
            ] * 3
        finally:
            forwarder.kill()


def test_debug_adds_a_container_that_sees_its_targets_processes(ns):
    ns.kubectl(
        "debug",
        "p",
        "--profile=general",
        f"--image={IMAGE}",
        "--target=main",
        "-c",
        "look",
        "--",
        "ps",
        "-o",
        "comm",
    )
    ns.wait("pods", "p", lambda p: container_status(p, "look")["state"]["terminated"])
    assert "httpd" in ns.logs("p", "look")


def test_a_refusal_reaches_the_client_with_its_cause(ns, kubectl):
    assert "nonsense" in ns.kubectl("exec", "p", "--", "nonsense", check=False).stderr
    assert (
        "Upgrade request required"
        in ns.kubectl("get", "--raw", f"/api/v1/namespaces/{ns.namespace}/pods/p/exec", check=False).stderr
    )
    assert shell(ns, "p", "echo still here") == "still here"


def test_the_official_python_client_runs_a_command(ns, official):
    command = ["sh", "-c", "read word; echo $word; echo oops >&2; exit 4"]
    streams = {"stdin": True, "stdout": True, "stderr": True, "_preload_content": False}
    session = kubernetes.stream.stream(
        official.connect_get_namespaced_pod_exec,
        "p",
        ns.namespace,
        container="main",
        command=command,
        **streams,
    )
    session.write_stdin("hi\n")
    session.run_forever(timeout=30)
    assert (session.read_stdout(), session.read_stderr(), session.returncode) == ("hi\n", "oops\n", 4)


def test_the_official_python_client_forwards_a_port(ns, official):
    forward = kubernetes.stream.portforward(
        official.connect_get_namespaced_pod_portforward, "p", ns.namespace, ports="8080"
    )
    connection = forward.socket(8080)
    connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
    assert connection.makefile("rb").read().endswith(b"hello\n")
    assert forward.error(8080) is None


def test_the_kubelet_itself_takes_websockets_through_the_node_proxy(cluster, ns):
    config, node = load_kubeconfig(cluster.kubeconfig), ns.get("pods", "p")["spec"]["nodeName"]
    path = f"/api/v1/nodes/{node}/proxy/exec/{ns.namespace}/p/main?output=1&command=echo&command=hi"
    url = config.server.replace("https", "wss") + path
    with connect(
        url, ssl=config.tls_context(), subprotocols=["v4.base64.channel.k8s.io"], proxy=None
    ) as socket:
        assert "1aGkK" in list(socket)


def websocket_to(cluster, path, **options):
    config = load_kubeconfig(cluster.kubeconfig)
    return connect(
        config.server.replace("https", "wss") + path, ssl=config.tls_context(), proxy=None, **options
    )


def test_a_log_comes_over_a_websocket(cluster, ns):
    ns.create(pod("talker", "echo hi", restartPolicy="Never"))
    ns.wait_for_log("talker", "hi")
    for protocol, messages in {"binary.k8s.io": [b"", b"hi\n"], "base64.binary.k8s.io": ["", "aGkK"]}.items():
        with websocket_to(
            cluster, f"/api/v1/namespaces/{ns.namespace}/pods/talker/log", subprotocols=[protocol]
        ) as socket:
            assert list(socket) == messages


def test_a_watch_over_a_websocket_has_one_event_in_each_message(cluster, ns):
    path = f"/api/v1/namespaces/{ns.namespace}/configmaps?watch=1&labelSelector=seen"
    for name in "ab":
        ns.create(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"seen": ""}}}
        )
    with websocket_to(cluster, path, origin="https://example.test", subprotocols=["any"]) as socket:
        ns.delete("configmaps", "a")
        assert [json.loads(socket.recv(60))["type"] for _ in range(3)] == ["ADDED", "ADDED", "DELETED"]
    with pytest.raises(InvalidStatus, match="403"):
        websocket_to(cluster, path)


@pytest.mark.parametrize("protocol", ["v4.channel.k8s.io", "v5.channel.k8s.io"])
def test_an_exec_stream_ends_with_its_status_and_a_normal_close(cluster, ns, protocol):
    path = f"/api/v1/namespaces/{ns.namespace}/pods/p/exec?stdout=1&command=true"
    with websocket_to(cluster, path, subprotocols=[protocol]) as socket:
        *_, last = socket
        assert (last[0], json.loads(last[1:])["status"]) == (3, "Success")
        assert socket.close_code == 1000
