"""What is sent to the kernel's programs. That it works is for the e2e tests to show."""

import pytest
from tests.unit.proxy.builders import endpoint, port

from kubekit.apimachinery.virtual_time import advance
from kubekit.iptables import restore
from kubeling.proxy.health import ProxyHealth
from kubeling.proxy.iptables.backend import IptablesBackend
from kubeling.proxy.nftables import backend as nftables
from kubeling.proxy.settings import RuleSettings


@pytest.fixture(params=[IptablesBackend, nftables.NftablesBackend])
def write(request, monkeypatch):
    backend, scripts = request.param(RuleSettings("10.0.0.0/16")), []

    async def run_command(*_, stdin="", timeout):
        scripts.append(stdin)

    for module in restore, nftables:
        monkeypatch.setattr(module, "run_command", run_command)

    async def write(*ports):
        scripts.clear()
        backend.record({each.name: each for each in ports})
        await backend.write()
        return "".join(scripts)

    return write


async def test_a_changed_endpoint_rewrites_only_its_own_service(write):
    other = port(endpoint("10.0.9.9"), name="other", cluster_ip="10.96.0.9")
    assert "10.0.9.9" in await write(other, port(endpoint("10.0.0.1")))
    script = await write(port(endpoint("10.0.0.2")))
    assert "10.0.0.2:8080" in script
    assert not any(text in script for text in ("other", "10.0.9.9", "KUBE-SERVICES", "service-ips"))
    assert await write(port(endpoint("10.0.0.2"))) == ""


async def test_the_affinity_timeout_reaches_the_kernel(write):
    config = {"clientIP": {"timeoutSeconds": 77}}
    script = await write(port(endpoint("10.0.0.1"), sessionAffinity="ClientIP", sessionAffinityConfig=config))
    assert "--seconds 77 " in script or "timeout 77s" in script


@pytest.mark.virtual_time
async def test_a_proxy_is_unhealthy_only_while_a_change_has_waited_too_long():
    health = ProxyHealth(60)
    await advance(100)
    health.queued()
    await advance(59)
    assert health.healthy
    await advance(2)
    assert not health.healthy
    health.updated()
    assert health.healthy
