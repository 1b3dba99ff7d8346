"""Bare API servers on one etcd, reached through their insecure ports."""

import contextlib
import socket
import subprocess
import sys
import time

import httpx
from tests.integration.apiserver.wire import Wire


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
            return httpx.get(f"{self.etcd_url}/health", trust_env=False).is_success

    def command(self, *flags):
        own = [f"--etcd-servers={self.etcd_url}", "--bind-address=127.0.0.1"]
        return [sys.executable, "-m", "kube_apiserver", *own, *flags]

    def start(self, *flags, ready="/readyz"):
        """Returns the `default` namespace; its `process` is the server's."""
        port = free_port()
        process = self._spawn(
            *self.command(f"--secure-port={free_port()}", f"--insecure-port={port}", *flags)
        )
        http = self.enter_context(
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, trust_env=False)
        )

        def answers():
            assert process.poll() is None, (self.directory / "log").read_text()[-2000:]
            with contextlib.suppress(httpx.TransportError):
                return http.get(ready).is_success

        eventually(answers)
        api = Wire(http, "default")
        api.process, api.port = process, port
        return api

    def _spawn(self, *command):
        with (self.directory / "log").open("ab") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        return process
