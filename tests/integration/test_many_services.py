"""Rule sets large enough for the back ends' bulk paths, in a network namespace with nothing else in it."""

import subprocess
import sys

import pytest

SCRIPT = """
import asyncio, sys
from kubeling.proxy.iptables.backend import IptablesBackend
from kubeling.proxy.model import Endpoint, Frontend, ServicePort, Via
from kubeling.proxy.nftables.backend import NftablesBackend
from kubeling.proxy.settings import RuleSettings

def port(number):
    endpoints = tuple(Endpoint(f"10.244.{index}.{number}", 80) for index in range(3))
    return ServicePort(f"ns/s{number}", "tcp", (Frontend(Via.CLUSTER_IP, f"10.96.0.{number}", 80),), endpoints)

async def main():
    for numbers in range(1, 200), range(190, 250):
        backend = globals()[sys.argv[1]](RuleSettings())
        backend.record({each.name: each for each in map(port, numbers)})
        await backend.rewrite()
        assert await backend.is_intact()

asyncio.run(main())
"""


@pytest.mark.parametrize("backend", ["IptablesBackend", "NftablesBackend"])
def test_a_restart_replaces_all_that_the_last_run_left(backend):
    shell = '"$@" && iptables-save && nft list tables | grep kube-proxy | xargs -r nft list'
    command = ["unshare", "--net", "sh", "-c", shell, "-", sys.executable, "-c", SCRIPT, backend]
    rules = subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout
    assert "10.244.2.249:80" in rules and "10.244.2.189" not in rules and "ns/s189" not in rules
