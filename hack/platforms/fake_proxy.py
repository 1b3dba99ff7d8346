"""Stands in for a proxy on the loopback: prints what it is asked for, and refuses it."""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Refusing(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_error(403)

    def do_CONNECT(self) -> None:
        self.send_error(403)


HTTPServer(("127.0.0.1", int(sys.argv[1])), Refusing).serve_forever()
