"""An address and a certificate for a webhook that runs in the test's process, and a small server for it."""

import base64
import contextlib
import http.server
import json
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubekit.apimachinery.objects import Object
from kubekit.pki.certificates import issue, new_authority
from kubekit.pki.tls import server_context

Handler = Callable[[Object], Object]
_LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class WebhookAddress:
    """Serve HTTPS on `host` and `port` with the two files. The API server then finds you at `url`."""

    host: str
    port: int
    certificate_file: Path
    key_file: Path
    url: str
    ca_bundle: str  # in base64

    def client_config(self, path: str = "/") -> Object:
        """For a webhook configuration, or a CustomResourceDefinition's conversion."""
        return {"url": self.url + path, "caBundle": self.ca_bundle}


def new_address(
    folder: Path,
    expose: Callable[[int], tuple[str, int]],
    port: int = 0,
    names: Sequence[str] = (),
) -> WebhookAddress:
    """The certificate is for `names` too. Its files are named as in a TLS Secret, in a folder of their own."""
    if not port:
        with socket.create_server((_LOOPBACK, 0)) as probe:
            port = probe.getsockname()[1]
    seen_host, seen_port = expose(port)
    authority = new_authority("kubeling-webhooks")
    home = Path(tempfile.mkdtemp(prefix="webhook-", dir=folder))
    issue(authority, "webhook", hosts={_LOOPBACK, seen_host, *names}).write(home, "tls")
    return WebhookAddress(
        _LOOPBACK,
        port,
        home / "tls.crt",
        home / "tls.key",
        f"https://{seen_host}:{seen_port}",
        base64.b64encode(authority.certificate_pem).decode(),
    )


@contextlib.contextmanager
def serve(handler: Handler, address_for: Callable[[int], WebhookAddress]) -> Iterator[WebhookAddress]:
    with _Server(handler) as server:
        address = address_for(server.server_address[1])
        tls = server_context(address.certificate_file.read_bytes(), address.key_file.read_bytes(), b"")
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        thread = threading.Thread(target=server.serve_forever, args=[0.02], daemon=True)
        thread.start()
        try:
            yield address
        finally:
            server.shutdown()
            thread.join()


class _Server(http.server.ThreadingHTTPServer):
    def __init__(self, handler: Handler) -> None:
        super().__init__((_LOOPBACK, 0), _Exchange)
        self.answer = handler


class _Exchange(http.server.BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["content-length"])))
        response = {"uid": review["request"]["uid"], **self.server.answer(review["request"])}
        if isinstance(response.get("patch"), list):
            response |= {
                "patchType": "JSONPatch",
                "patch": base64.b64encode(_json(response["patch"])).decode(),
            }
        body = _json({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response})
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _json(value: object) -> bytes:
    return json.dumps(value).encode()
