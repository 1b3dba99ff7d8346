"""Static pods from a URL that redirects."""

import json

import httpx
import pytest

from kubekit.client.http import HttpClient
from kubeling.kubelet.config import SourceSettings
from kubeling.kubelet.sources import static
from kubeling.kubelet.sources.merge import PodSources

POD = {"kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{"name": "c", "image": "i"}]}}


@pytest.fixture
def read(monkeypatch):
    """Reads https://a/first, given where each URL leads. Returns the pods, the faults, and each request's token."""

    async def read(redirects):
        pods, faults, tokens = [], [], []

        def serve(request):
            tokens.append(request.headers.get("x-token"))
            if target := redirects.get(str(request.url)):
                return httpx.Response(302, headers={"location": target})
            return httpx.Response(200, stream=httpx.ByteStream(json.dumps(POD).encode()))

        transport = httpx.MockTransport(serve)
        monkeypatch.setattr(static, "HttpClient", lambda tls: HttpClient(tls, transport=transport))
        settings = SourceSettings(manifest_url="https://a/first", manifest_url_header={"X-Token": "secret"})
        source = static.UrlSource(settings, "node", lambda _, fault: faults.append(fault))
        await source.read_into(
            PodSources(["http"], lambda update: pods.append(update.pod["metadata"]["name"]))
        )
        return pods, faults, tokens

    return read


@pytest.mark.parametrize("elsewhere", ["https://b/third", "https://a:8443/third"])
async def test_redirects_are_followed_and_the_headers_stay_with_their_server(read, elsewhere):
    pods, faults, tokens = await read({"https://a/first": "second", "https://a/second": elsewhere})
    assert (pods, faults) == (["p-node"], [])
    assert tokens == ["secret", "secret", None]


@pytest.mark.parametrize(
    ("target", "fault"),
    [
        ("/first", "stopped after 10 redirects"),
        ("http://a/second", "a redirect leads from HTTPS to http://a/second"),
        ("https://a:port/", "Invalid port"),
    ],
)
async def test_a_redirect_that_cannot_be_followed_is_reported(read, target, fault):
    pods, faults, _ = await read({"https://a/first": target})
    assert pods == []
    assert fault in faults[0]
