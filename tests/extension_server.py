"""A stand-in for a server behind a Service: an aggregated API that echoes its requests, and a webhook that denies."""

import base64
import contextlib
import http.server
import json
import threading

from kubekit.pki.certificates import issue, new_authority
from kubekit.pki.tls import server_context

ECHOES = {
    "name": "echoes",
    "singularName": "echo",
    "namespaced": False,
    "kind": "Echo",
    "verbs": ["get", "create"],
}


class _Exchange(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if protocol := self.headers.get("upgrade"):
            self._greet_over(protocol)
            return
        sent = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        if sent.get("kind") == "AdmissionReview":
            status = {"message": f"asked at {self.path}"}
            answer = sent | {"response": {"uid": sent["request"]["uid"], "allowed": False, "status": status}}
        elif self.path == "/openapi/v3":
            answer = {"paths": {f"apis/{self.server.namespace}.example.com/v1": {}}}
        elif self.path.startswith("/apis/") and self.path.count("/") == 3:
            answer = {
                "kind": "APIResourceList",
                "apiVersion": "v1",
                "groupVersion": self.path[6:],
                "resources": [ECHOES],
            }
        else:
            subject = (self.connection.getpeercert() or {}).get("subject", ())
            headers = {name.lower(): self.headers.get_all(name) for name in self.headers}
            answer = {
                "path": self.path,
                "headers": headers,
                "body": sent,
                "peer": dict(part[0] for part in subject),
            }
        body = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def _greet_over(self, protocol):
        self.wfile.write(
            f"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: {protocol}\r\n\r\n".encode()
        )
        self.wfile.write(f"{self.headers['x-remote-user']} said ".encode() + self.rfile.readline())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def extension_server(namespace, client_authority="", port=0):
    """Its certificate is for the Service `extension`. Yields its port on loopback, and its CA bundle."""
    authority = new_authority("extension")
    pair = issue(authority, "extension", hosts=[f"extension.{namespace}.svc"])
    tls = server_context(pair.certificate_pem, pair.key_pem, client_authority.encode())
    with http.server.ThreadingHTTPServer(("127.0.0.1", port), _Exchange) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.namespace = namespace
        thread = threading.Thread(target=server.serve_forever, args=[0.02])
        thread.start()
        try:
            yield server.server_address[1], base64.b64encode(authority.certificate_pem).decode()
        finally:
            server.shutdown()
            thread.join()


def api_service(namespace, group, port=443, version="v1", **spec):
    service = {"namespace": namespace, "name": "extension", "port": port}
    spec |= {
        "group": group,
        "version": version,
        "service": service,
        "groupPriorityMinimum": 1000,
        "versionPriority": 10,
    }
    return {
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {"name": f"{version}.{group}"},
        "spec": spec,
    }
