from pathlib import Path
from types import SimpleNamespace

import pytest
from tests.unit.client.test_config import VARIATIONS

from kubekit.apimachinery import clock
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.errors import InternalError, Unauthorized, Unreachable
from kubekit.apimachinery.virtual_time import advance
from kubekit.apiserver.authentication import (
    Authentication,
    BearerTokens,
    client_certificate,
    for_own_audiences,
)
from kubekit.apiserver.delegation import AccessReviews
from kubekit.apiserver.request import ANONYMOUS, Target, User
from kubekit.apiserver.token_file import TokenFile

SAMPLE_FILE = Path(__file__).parents[2] / "samples/token.csv"
SAMPLE = SAMPLE_FILE.read_bytes()


@pytest.mark.parametrize("vary", VARIATIONS)
async def test_the_token_file_reads_the_same_in_every_spelling(tmp_path, vary):
    (tmp_path / "tokens").write_bytes(vary(SAMPLE))
    tokens = TokenFile(tmp_path / "tokens")
    assert [await tokens.holder_of(f"sample-token-not-a-secret-{number}") for number in range(1, 5)] == [
        User("kubelet-bootstrap", ("system:node-bootstrapper",), "10001"),
        User("developer", ("dev", "qa"), "10002"),
        User("viewer", (), "10003"),
        None,
    ]


@pytest.mark.parametrize(
    "line",
    [b"hunter2,joe", b",joe,1", b'hunter2,joe,1,"dev', b"hunter2,joe,1,dev,qa", b"hunter2,\xff,1", SAMPLE],
)
def test_a_broken_line_is_named_but_not_quoted(tmp_path, line):
    (tmp_path / "tokens").write_bytes(SAMPLE + b"\n" + line)
    with pytest.raises(ConfigError, match="tokens: line 5: ") as failure:
        TokenFile(tmp_path / "tokens")
    assert "hunter2" not in str(failure.value) and "sample-token" not in str(failure.value)


async def test_a_certificate_expires_in_the_middle_of_its_connection():
    peer = {"subject": ((("commonName", "jane"),),), "notAfter": "Jan  1 00:01:00 1970 GMT", "sha256": "00"}
    request = SimpleNamespace(scope={"state": {"connection": SimpleNamespace(certificate=peer)}})
    with clock.using(lambda: 59):
        assert (await client_certificate(request)).name == "jane"
    with clock.using(lambda: 61), pytest.raises(Unauthorized):
        await client_certificate(request)


async def test_a_token_makes_up_for_an_expired_or_nameless_certificate():
    tokens = BearerTokens([for_own_audiences(TokenFile(SAMPLE_FILE).holder_of, ())])
    authenticate = Authentication([client_certificate, tokens], allow_anonymous=True)
    expired = {
        "subject": ((("commonName", "jane"),),),
        "notAfter": "Jan  1 00:01:00 1970 GMT",
        "sha256": "00",
    }
    nameless = {"subject": (), "notAfter": "Jan  1 00:01:00 2999 GMT", "sha256": "01"}

    def ask(peer, **headers):
        return authenticate(
            SimpleNamespace(
                scope={"state": {"connection": SimpleNamespace(certificate=peer)}}, headers=headers
            )
        )

    for peer in expired, nameless:
        assert (await ask(peer, authorization="Bearer sample-token-not-a-secret-3")).name == "viewer"
    assert await ask(nameless) == ANONYMOUS
    with pytest.raises(Unauthorized):
        await ask(expired)


@pytest.mark.virtual_time
async def test_a_yes_and_a_no_are_each_kept_for_their_time_and_silence_is_no_yes():
    answers = [False, True]

    async def create(*_):
        if not answers:
            raise Unreachable("down")
        return {"status": {"allowed": answers.pop(0)}}

    review = AccessReviews(SimpleNamespace(create=create), 300, 30)
    for seconds, allowed in (0, False), (29, False), (1, True), (299, True):
        await advance(seconds)
        assert (await review(User("jane"), Target("get", "/metrics"))).allowed == allowed
    await advance(1)
    with pytest.raises(InternalError):
        await review(User("jane"), Target("get", "/metrics"))
