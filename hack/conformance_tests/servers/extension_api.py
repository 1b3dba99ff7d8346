"""Runs in a pod. An API server for one resource, `notes`, which it keeps in memory. Its group is in $GROUP."""

import http.server
import json
import os
import ssl

API_VERSION = f"{os.environ['GROUP']}/v1"
NOTES = {
    "name": "notes",
    "singularName": "note",
    "kind": "Note",
    "namespaced": True,
    "verbs": ["create", "list"],
}
stored = []


class Api(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == f"/apis/{API_VERSION}":
            self.answer(
                200,
                {
                    "kind": "APIResourceList",
                    "apiVersion": "v1",
                    "groupVersion": API_VERSION,
                    "resources": [NOTES],
                },
            )
        elif path.endswith("/notes"):
            self.answer(200, {"kind": "NoteList", "apiVersion": API_VERSION, "metadata": {}, "items": stored})
        else:
            self.answer(404, {})

    def do_POST(self) -> None:
        note = json.loads(self.rfile.read(int(self.headers["content-length"])))
        stored.append(note | {"author": self.headers["x-remote-user"]})
        self.answer(201, stored[-1])

    def answer(self, code: int, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(code)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/files/server.crt", "/files/server.key")
server = http.server.ThreadingHTTPServer(("", 8080), Api)
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
