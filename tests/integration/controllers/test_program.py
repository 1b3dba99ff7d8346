"""The program as a process: its flags, and the election between two copies."""

import subprocess
import sys

import pytest

PROGRAM = [sys.executable, "-m", "kube_controller_manager", "--secure-port=0"]


def test_every_bad_flag_is_named_at_once():
    flags = ["--controllers=*,-jobs", "--allocate-node-cidrs", "--feature-gates=Nope=true"]
    done = subprocess.run([*PROGRAM, *flags], capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert all(word in done.stderr for word in ('"-jobs"', "--cluster-cidr", "Nope", "--kubeconfig"))


@pytest.fixture
def candidate(ns, cluster):
    started = []

    def start():
        flags = [f"--kubeconfig={cluster.kubeconfig}", f"--leader-elect-resource-namespace={ns.namespace}"]
        flags += ["--controllers=ttl-after-finished", "--leader-elect-retry-period=100ms"]
        started.append(subprocess.Popen([*PROGRAM, *flags]))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_the_lease_is_handed_over_and_a_leader_that_loses_it_exits(ns, candidate):
    first = candidate()
    holder = ns.wait("leases", "kube-controller-manager")["spec"]["holderIdentity"]
    second = candidate()
    first.terminate()
    assert first.wait(10) == 0
    ns.wait(
        "leases", "kube-controller-manager", lambda lease: lease["spec"]["holderIdentity"] not in ("", holder)
    )
    ns.patch("leases", "kube-controller-manager", {"spec": {"holderIdentity": "usurper"}})
    assert second.wait(10) == 1
