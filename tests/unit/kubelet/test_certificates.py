import asyncio
import base64
import contextlib
from dataclasses import replace
from datetime import timedelta

import pytest
from tests.hand_installed import install_kubelet_files

from kubekit.api.resources import CERTIFICATE_SIGNING_REQUESTS as REQUESTS
from kubekit.apimachinery import clock
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.tasks import background
from kubekit.apimachinery.virtual_time import advance
from kubekit.client.config import ClientConfig, load_kubeconfig, render_kubeconfig
from kubekit.component_base.flags import parse_flags
from kubekit.component_helpers.signing_requests import with_condition
from kubekit.pki.certificates import issue, new_authority
from kubekit.pki.requests import Authority, SigningRequest
from kubelet.app.options import KubeletOptions
from kubeling.kubelet.certificates import client
from kubeling.kubelet.certificates.serving import ServingIdentity
from kubeling.kubelet.certificates.store import Certificate, Store
from kubeling.kubelet.config import KubeletConfig
from kubeling.kubelet.server.settings import CertificateSettings

pytestmark = pytest.mark.virtual_time

CA = new_authority("test")
CLUSTER = ClientConfig("https://api:6443", CA.certificate_pem)


class Node:
    """A kubelet's identity. `asked_as` has the credential with which each signing request was sent."""

    def __init__(self, folder, api):
        self.api, self.asked_as = api, []
        _, self.link = api.linked()
        self.link.intercept = self._let_in
        self.kubeconfig, self.bootstrap = folder / "kubelet.conf", folder / "bootstrap.conf"
        self.bootstrap.write_text(render_kubeconfig(replace(CLUSTER, token="join"), "joining"))
        self.store = Store(folder, "kubelet-client")
        self._settings = {"bootstrap_kubeconfig": self.bootstrap, "cert_dir": folder}

    async def _let_in(self, request, send):
        """No TLS lies between, so no certificate can speak for the kubelet."""
        if request.method == "POST":
            self.asked_as.append(request.headers.get("authorization", "certificate").removeprefix("Bearer "))
        request.headers["authorization"] = "Bearer admin"
        return await send(request)

    def identity(self, name="a", **settings):
        return client.ClientIdentity(
            self.kubeconfig, CertificateSettings(**self._settings | settings), name, self.link
        )

    @contextlib.asynccontextmanager
    async def running(self, name="a"):
        async with background(self.identity(name, rotate_certificates=True).run()):
            await advance(0)
            yield

    async def open_requests(self):
        return [csr for csr in (await self.api.list(REQUESTS)).items if not csr.get("status")]

    async def answer(self, denial=""):
        (csr,) = await self.open_requests()
        spec = csr["spec"]
        pem = Authority(CA.certificate_pem, CA.key_pem).sign(
            SigningRequest.from_api(spec), spec["usages"], clock.now(), 100
        )
        verdict = with_condition(csr, "Denied" if denial else "Approved", "No", denial)
        csr = await self.api.update(REQUESTS, verdict, "approval")
        if not denial:
            csr["status"]["certificate"] = base64.b64encode(pem).decode()
            await self.api.update(REQUESTS, csr, "status")
        await advance(0)


@pytest.fixture
def node(tmp_path, api):
    return Node(tmp_path, api)


async def test_it_joins_with_the_token_and_renews_with_its_certificate(node, tmp_path):
    async with node.running():
        assert not node.kubeconfig.exists()
        await node.answer()
        first = node.store.load()
        assert load_kubeconfig(node.kubeconfig).key_pem == first.pair.key_pem
        for _ in range(3):
            await advance(69)
            assert not await node.open_requests()
            await advance(22)
            await node.answer()
    assert node.asked_as == ["join", "certificate", "certificate", "certificate"]
    assert node.store.load().ends == first.ends + 3 * 91
    assert len(list(tmp_path.glob("kubelet-client-2*.pem"))) == 2


async def test_a_restart_goes_on_with_its_open_request_and_then_with_its_certificate(node):
    async with node.running():
        pass
    async with node.running():
        await node.answer()
    node.bootstrap.unlink()
    async with node.running():
        assert len((await node.api.list(REQUESTS)).items) == 1


@pytest.mark.parametrize(("name", "seconds"), [("a", 101), ("renamed", 0)])
async def test_after_a_restart_an_unfit_certificate_gives_way_to_the_token(node, name, seconds):
    async with node.running():
        await node.answer()
    await advance(seconds)
    async with node.running(name):
        await node.answer()
    assert node.asked_as == ["join", "join"]


async def test_a_renewal_that_nobody_approves_in_time_goes_on_with_the_token(node):
    async with node.running():
        await node.answer()
        await advance(101)
    assert node.asked_as == ["join", "certificate", "join"]


async def test_a_denial_is_reported_with_its_reason(node):
    joining = asyncio.create_task(node.identity().run())
    await advance(0)
    await node.answer(denial="unknown machine")
    with pytest.raises(ConfigError, match=r"request node-csr-\w+ was denied: No: unknown machine"):
        await joining


async def test_an_expired_certificate_without_a_token_is_an_error(node):
    pair = issue(CA, "system:node:a", client=True, lifetime=timedelta(seconds=-5))
    node.kubeconfig.write_text(
        render_kubeconfig(replace(CLUSTER, certificate_pem=pair.certificate_pem, key_pem=pair.key_pem), "a")
    )
    with pytest.raises(ConfigError, match="expired at"):
        node.identity(bootstrap_kubeconfig=None)


async def test_a_self_signed_serving_certificate_is_made_once(tmp_path):
    config = KubeletConfig(hostname_override="a", certificates={"cert_dir": tmp_path})
    files = []
    for _ in range(2):
        ServingIdentity(config, "10.0.0.1", None)
        files.append([(tmp_path / f"kubelet.{suffix}").read_bytes() for suffix in ("crt", "key")])
    assert files[0] == files[1]
    assert Certificate.of(*files[0]).hosts == {"a", "10.0.0.1"}
    assert (tmp_path / "kubelet.key").stat().st_mode & 0o777 == 0o600


def test_the_files_of_a_hand_installed_node_load(tmp_path):
    CA.write(tmp_path, "ca")
    options = parse_flags(KubeletOptions, "kubelet", "", install_kubelet_files(tmp_path))
    assert options.fields_without_effect == []
    assert options.certificates.rotate_certificates and options.certificates.bootstrap_kubeconfig
    assert (options.access.authorization_mode, options.access.authentication_token_webhook_cache_ttl) == (
        "Webhook",
        120,
    )
