"""Plays a machine with a local resolver, a loopback proxy and Docker's firewall, and starts a lab on it.

Runs in network and mount namespaces of its own, and prints what the lab could reach as JSON.
"""

import json
import os
import socketserver
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import dns.message
import dns.rrset
from tests.manifests import pod

from kubeling.testing import Cluster

OUTSIDE = "198.18.0.1"
LAB_RANGES = ("10.96.0.0/16", "10.244.0.0/16", "10.200.0.0/16")
proxied = []


class Web(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"from outside")

    def do_CONNECT(self):
        proxied.append(self.path)
        self.send_error(502)

    def log_message(self, *_):
        pass


class Resolver(socketserver.BaseRequestHandler):
    def handle(self):
        query = dns.message.from_wire(self.request[0])
        answer, question = dns.message.make_response(query), query.question[0]
        if question.rdtype == dns.rdatatype.A and str(question.name) == "outside.test.":
            answer.answer.append(dns.rrset.from_text(question.name, 5, "IN", "A", OUTSIDE))
        self.request[1].sendto(answer.to_wire(), self.client_address)


def set_up_machine(scratch):
    (scratch / "resolv.conf").write_text("nameserver 127.0.0.53\n")
    commands = [
        "ip link set lo up",
        f"ip address add {OUTSIDE}/32 dev lo",
        f"mount --bind {scratch}/resolv.conf /etc/resolv.conf",
        "iptables -P FORWARD DROP",
        # Were a packet for the lab's ranges to come out, it would be delivered here, and counted.
        *(f"ip route add local {own} dev lo" for own in LAB_RANGES),
        *(f"iptables -A OUTPUT -d {own}" for own in LAB_RANGES),
    ]
    for command in commands:
        subprocess.run(command.split(), check=True)
    servers = [
        ThreadingHTTPServer((OUTSIDE, 80), Web),
        ThreadingHTTPServer(("127.0.0.1", 3128), Web),
        socketserver.UDPServer(("127.0.0.53", 53), Resolver),
    ]
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ["https_proxy"] = "http://127.0.0.1:3128"


def main(scratch, isolated):
    set_up_machine(scratch)
    targets = {
        "by address": OUTSIDE,
        "by name": "outside.test",
        "the machine's loopback": "10.200.255.2:3128",
        "no Service": "10.96.77.1",
        "no pod": "10.244.77.1",
        "no host": "10.200.77.1",
    }
    with Cluster.start(nodes=1, isolated=isolated) as cluster:
        cluster.create(pod("p"))
        cluster.create(pod("pull", main={"image": "registry.outside.test/app:1"}))
        cluster.wait("pods", "p", "Ready")
        fetch = ["exec", "p", "--", "timeout", "3", "wget", "-qO-"]
        with ThreadPoolExecutor(len(targets)) as pool:  # most of them wait out their time
            pages = pool.map(
                lambda to: cluster.kubectl(*fetch, f"http://{to}/", check=False), targets.values()
            )
        reached = [name for name, page in zip(targets, pages, strict=True) if page.stdout]
        cluster.wait(
            "pods",
            "pull",
            lambda p: "Pull" in p["status"]["containerStatuses"][0]["state"]["waiting"]["reason"],
        )
    counters = subprocess.check_output(["iptables", "-nvxL", "OUTPUT"], text=True).splitlines()[2:]
    print(
        json.dumps(
            {
                "reached": reached,
                "proxied": sorted(set(proxied)),
                "leaked": sum(int(row.split()[0]) for row in counters),
            }
        )
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] == "isolated")
