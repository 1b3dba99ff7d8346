"""The proxy, with a small HTTPS server in a kubelet's place. tests/e2e has it with real pods."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from tests.integration.apiserver.servers import free_port
from tests.integration.apiserver.wire import idle_pod, named, ok, refused, service

from kubekit.pki.certificates import self_signed
from kubekit.pki.tls import server_context


class Backend(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("Location", "/there")
        self.send_header("Content-Type", "text/html" if self.path == "/page" else "application/json")
        for value in self.headers.get_all("X-Echo", ()):
            self.send_header("X-Echoed", value)
        self.end_headers()
        seen = {"path": self.path, "headers": {name.lower(): value for name, value in self.headers.items()}}
        self.wfile.write(b'<a href="/x">/y</a>' if self.path == "/page" else json.dumps(seen).encode())

    def do_POST(self):
        """Echoes each line as it comes."""
        self.send_response(200)
        self.end_headers()
        for _ in range(2):
            self.wfile.write(self.rfile.readline().upper())


@pytest.fixture
def node(servers):
    pair = self_signed(["127.0.0.1"])
    with ThreadingHTTPServer(("127.0.0.1", 0), Backend) as backend:
        backend.socket = server_context(pair.certificate_pem, pair.key_pem).wrap_socket(
            backend.socket, server_side=True
        )
        threading.Thread(target=backend.serve_forever, args=[0.01], daemon=True).start()
        api = servers.start()
        api.backend_port = backend.server_port
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": backend.server_port}},
        }
        ok(api.post("nodes", named(status=status)))
        yield api
        backend.shutdown()


def test_both_spellings_pass_on_the_path_but_no_credentials(node):
    headers = {
        "Authorization": "Bearer secret",
        "Impersonate-User": "jane",
        "Impersonate-Group": "system:masters",
        "X-Remote-User": "me",
        "X-Kept": "yes",
    }
    for root in "/api/v1/nodes/x/proxy", "/api/v1/proxy/nodes/x":
        seen = ok(node.http.get(f"{root}/a%2Fb/c/?q=1%202&q=&watch=1", headers=headers))
        assert seen["path"] == "/a%2Fb/c/?q=1%202&q=&watch=1"
        assert seen["headers"].keys() & {name.lower() for name in headers} == {"x-kept"}
        assert node.http.get(root).headers["location"] == f"{root}/"
        assert node.http.get(f"{root}/moved").headers["location"] == f"{root}/there"
        assert node.http.get(f"{root}/page").text == f'<a href="{root}/x">/y</a>'


def test_headers_pass_byte_for_byte_and_repeated(node):
    values = [b"one", b"two, three", "grüße".encode(), "grüße".encode("latin-1")]
    response = node.http.get("/api/v1/nodes/x/proxy/", headers=[(b"X-Echo", value) for value in values])
    assert [value for name, value in response.headers.raw if name.lower() == b"x-echoed"] == values


def test_the_answer_streams_while_the_request_still_does(node):
    with socket.create_connection(("127.0.0.1", node.port), timeout=30) as client:
        client.sendall(
            b"POST /api/v1/nodes/x/proxy/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 8\r\n\r\n"
        )
        received = b""
        for line in b"one\n", b"two\n":
            client.sendall(line)
            while line.upper() not in received:
                chunk = client.recv(1000)
                assert chunk, received
                received += chunk


def test_loopback_pods_and_other_node_ports_are_refused(node):
    ok(node.post("pods", idle_pod()))
    refused(node.get("pods/x/proxy/"), 400)
    ok(node.patch("pods/x/status", {"status": {"podIP": "127.0.0.1"}}))
    assert (
        "address not allowed" in refused(node.get(f"pods/https:x:{node.backend_port}/proxy/"), 400)["message"]
    )
    refused(node.get(f"nodes/x:{free_port()}/proxy/"), 400)
    assert "no endpoints" in refused(node.get("services/https:kubernetes:443/proxy/"), 503)["message"]


def test_a_service_without_endpoints_is_unavailable(api):
    ok(api.post("services", service()))
    ok(api.post("endpoints", {"metadata": {"name": "x"}}))
    assert "no endpoints available" in refused(api.get("services/x/proxy/"), 503)["message"]
    assert "no service port 9" in refused(api.get("services/x:9/proxy/"), 503)["message"]
    refused(api.get("services/ftp:x:80/proxy/"), 400)
