"""Bare API servers on one etcd, reached through their insecure ports."""

import contextlib
import socket
import ssl
import subprocess
import sys
import time

import httpx
from tests.integration.apiserver.forked import ForkedServer
from tests.integration.apiserver.wire import Wire

# For httpx, which would read all of its authorities for every client, even for one that speaks no TLS.
PLAIN_HTTP = {"trust_env": False, "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


class Servers(contextlib.ExitStack):
    def __init__(self, directory):
        super().__init__()
        self.directory, self.etcd_url = directory, f"http://127.0.0.1:{free_port()}"
        self.start_etcd()

    def start_etcd(self, *flags):
        self.etcd = self._spawn(
            "etcd",
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            "--heartbeat-interval=20",
            "--election-timeout=100",
            *flags,
        )

    def etcd_answers(self):
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{self.etcd_url}/health", **PLAIN_HTTP).is_success

    def command(self, *flags):
        return [sys.executable, "-m", "kube_apiserver", *self._own_flags(), *flags]

    def start(self, *flags, ready="/readyz"):
        """Returns the `default` namespace; its `process` is the server's."""
        port = free_port()
        ports = f"--secure-port={free_port()}", f"--insecure-port={port}"
        process = self._end_later(ForkedServer([*self._own_flags(), *ports, *flags], self.directory / "log"))
        http = self.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, **PLAIN_HTTP))

        def answers():
            assert process.poll() is None, (self.directory / "log").read_text()[-2000:]
            with contextlib.suppress(httpx.TransportError):
                return http.get(ready).is_success

        eventually(answers)
        api = Wire(http, "default")
        api.process, api.port = process, port
        return api

    def _own_flags(self):
        return f"--etcd-servers={self.etcd_url}", "--bind-address=127.0.0.1"

    def _spawn(self, *command):
        with (self.directory / "log").open("ab") as log:
            return self._end_later(subprocess.Popen(command, stdout=log, stderr=log))

    def _end_later(self, process):
        self.callback(process.wait)
        self.callback(process.kill)
        return process
