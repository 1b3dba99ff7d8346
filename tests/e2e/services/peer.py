"""Runs inside a node, for what BusyBox cannot do.

`serve NAME ADDRESS` answers every TCP line and UDP datagram on port 7777 with its name. `tcp ADDRESS PORT` and
`udp ADDRESS PORT` keep one flow, and for each line of their input print what it answers.
"""

import socket
import socketserver
import sys
import threading

PORT = 7777


def serve(name, host):
    class Lines(socketserver.StreamRequestHandler):
        def handle(self):
            for _ in self.rfile:
                self.wfile.write(name.encode())

    class Datagrams(socketserver.BaseRequestHandler):
        def handle(self):
            self.request[1].sendto(name.encode(), self.client_address)

    socketserver.ThreadingTCPServer.allow_reuse_address = socketserver.ThreadingTCPServer.daemon_threads = (
        True
    )
    address = host, PORT
    for server in socketserver.ThreadingTCPServer(address, Lines), socketserver.UDPServer(address, Datagrams):
        threading.Thread(target=server.serve_forever, daemon=True).start()
    for _ in sys.stdin:
        print("serving", flush=True)


def ask(kind, address, port):
    with socket.socket(type=kind) as flow:
        flow.settimeout(10 if kind == socket.SOCK_STREAM else 0.5)
        flow.connect((address, int(port)))
        for _ in sys.stdin:
            try:
                flow.send(b"\n")
                print(flow.recv(100).decode(), flush=True)
            except OSError as error:
                print(type(error).__name__, flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve(*sys.argv[2:])
    else:
        ask(socket.SOCK_STREAM if sys.argv[1] == "tcp" else socket.SOCK_DGRAM, *sys.argv[2:])
