"""Runs in a pod. Answers every gRPC call on port 8080 as the health service does: SERVING while /tmp/healthy exists.

It is just enough HTTP/2 for that, because the pod has only Python's standard library.
"""

import os
import socketserver

DATA, HEADERS, SETTINGS = 0, 1, 4
END_STREAM = ACK = 1
END_HEADERS = 4
PREFACE_BYTES = 24


def header(name: bytes, value: bytes) -> bytes:
    return bytes([0, len(name)]) + name + bytes([len(value)]) + value


class Health(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        self.rfile.read(PREFACE_BYTES)
        self.send(SETTINGS, 0, bytes(4))
        while head := self.rfile.read(9):
            self.rfile.read(int.from_bytes(head[:3], "big"))
            kind, flags, stream = head[3], head[4], head[5:]
            if kind == SETTINGS and not flags & ACK:
                self.send(SETTINGS, ACK, stream)
            elif kind == DATA and flags & END_STREAM:
                self.answer(stream)

    def answer(self, stream: bytes) -> None:
        status = 1 if os.path.exists("/tmp/healthy") else 2
        self.send(
            HEADERS,
            END_HEADERS,
            stream,
            header(b":status", b"200") + header(b"content-type", b"application/grpc"),
        )
        # Not compressed, two bytes long, and field 1 has the status.
        self.send(DATA, 0, stream, bytes([0, 0, 0, 0, 2, 8, status]))
        self.send(HEADERS, END_HEADERS | END_STREAM, stream, header(b"grpc-status", b"0"))

    def send(self, kind: int, flags: int, stream: bytes, payload: bytes = b"") -> None:
        self.wfile.write(len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream + payload)


socketserver.ThreadingTCPServer.allow_reuse_address = True
socketserver.ThreadingTCPServer(("", 8080), Health).serve_forever()
