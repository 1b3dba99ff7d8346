"""docs/by-hand.md, run on two empty hosts, and the units that it offers."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tests.e2e.lab.command import failure_of, kubeling
from tests.e2e.traffic.pods import policy
from tests.pages import blocks_of

from kubeling.lab.programs.table import PROGRAMS
from kubeling.testing import Cluster

BLOCKS = blocks_of("docs/by-hand.md")
UNITS = Path("hack/systemd")


def run_on(hosts, name, folder, script):
    """The programs that it leaves in the background end with their host."""
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(folder),
    }
    with (folder / "output").open("w") as output:
        argv = hosts.command_on(name, "bash", "-ec", f"cd {shlex.quote(str(folder))}\n{script}")
        code = subprocess.run(argv, stdout=output, stderr=output, env=environment, timeout=240).returncode
    logs = {log.name: log.read_text()[-600:] for log in folder.glob("*.log")}
    assert code == 0, ((folder / "output").read_text(), logs)
    return (folder / "output").read_text()


@pytest.mark.long
def test_the_page_builds_a_cluster_of_two_machines(tmp_path, mounts):
    first, second = tmp_path / "first", tmp_path / "second"
    (second / "pki").mkdir(parents=True)
    first.mkdir()
    with Cluster.start(nodes=2, without=PROGRAMS, mounts=mounts) as hosts:
        output = run_on(hosts, "node1", first, "".join(code for kind, code in BLOCKS if kind != "routes"))
        assert re.search(r"^(web-\w+-\w+)\ningress.* created\n\1\n\Z", output, re.MULTILINE)

        for name in "ca.crt", "bootstrap-kubelet.conf", "kube-proxy.conf", "kube-network-policy.conf":
            shutil.copy(first / "pki" / name, second / "pki")
        run_on(
            hosts, "node2", second, BLOCKS[0][1] + "".join(code for kind, code in BLOCKS if kind == "node")
        )
        as_admin = f"{BLOCKS[0][1]}export KUBECONFIG=pki/admin.conf\n"
        run_on(hosts, "node1", first, f"{as_admin}retry kubectl wait --for=condition=Ready node/node2")
        routes = run_on(hosts, "node1", first, as_admin + dict(BLOCKS)["routes"]).splitlines()
        run_on(hosts, "node1", first, routes[1])
        run_on(hosts, "node2", second, routes[0])
        far = """--image=localhost/busybox:lab --restart=OnFailure --overrides='{"spec": {"nodeName": "node2"}}'"""
        ask = f"kubectl run far {far} -- wget -qO- http://web\n"
        wait = "kubectl wait --for=jsonpath={.status.phase}=Succeeded --timeout=100s pod/far"
        assert "condition met" in run_on(hosts, "node1", first, as_admin + ask + wait)

        deny = json.dumps(policy("deny", {}, ingress=[]))
        run_on(hosts, "node1", first, f"{as_admin}echo '{deny}' | kubectl apply -f -")
        web = run_on(hosts, "node1", first, as_admin + "kubectl get pod -l app=web -o jsonpath={..podIP}")
        blocked = f"blocked() {{ ! timeout 2 busybox wget -Y off -qO- http://{web}; }}; retry blocked"
        run_on(hosts, "node2", second, BLOCKS[0][1] + blocked)


def test_certs_keeps_its_authorities_and_refuses_what_is_no_address(tmp_path):
    kubeling("certs", "--dir", tmp_path)
    authority, issued = ((tmp_path / name).read_text() for name in ("ca.key", "apiserver.crt"))
    kubeling("certs", "--dir", tmp_path, "--host", "api.example.com")
    assert (tmp_path / "ca.key").read_text() == authority and (
        tmp_path / "apiserver.crt"
    ).read_text() != issued
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir() if path.suffix != ".crt"} == {0o600}
    assert "is not a URL" in failure_of("certs", "--dir", tmp_path, "--server", "10.0.0.1:6443")
    assert "neither an IP address nor" in failure_of("certs", "--dir", tmp_path, "--host", "a b")


def test_the_units_are_valid():
    done = subprocess.run(
        ["systemd-analyze", "verify", *UNITS.resolve().glob("*.service")], capture_output=True, text=True
    )
    assert done.returncode == 0 and str(UNITS) not in done.stderr, done.stderr


@pytest.mark.parametrize("source", [*sorted(map(str, UNITS.glob("default/kube-*"))), "docker-compose.yml"])
def test_the_shipped_flags_exist(source):
    known = set(re.findall(r"^\| `(?:-v, )?--([\w-]+)", Path("docs/flags.md").read_text(), re.MULTILINE))
    texts = re.findall(r'(?:ARGS="|command: (?:>-\s+)?kube-)((?:.|\n(?=\s*--))*)', Path(source).read_text())
    used = set(re.findall(r"--([\w-]+)", " ".join(texts)))
    assert used and used <= known
