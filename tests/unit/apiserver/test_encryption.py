import base64
import json

import pytest

from kubekit.apimachinery.config_files import ConfigError
from kubekit.apiserver.storage.ciphers import CIPHERS
from kubekit.apiserver.storage.encryption import Encryption, Unreadable

BODY = b'{"kind":"Secret","data":"hunter2"}'


def provider(kind="aesgcm", secret=b"k" * 32):
    return {kind: {"keys": [{"name": "one", "secret": base64.b64encode(secret).decode()}]}}


@pytest.fixture
def encryption(tmp_path):
    def of(*sections):
        resources = [{"resources": names.split(), "providers": [first]} for names, first in sections]
        content = {
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "EncryptionConfiguration",
            "resources": resources,
        }
        (tmp_path / "file").write_text(json.dumps(content))
        return Encryption(tmp_path / "file")

    return of


@pytest.mark.parametrize("kind", CIPHERS)
def test_only_the_same_key_opens_a_value(encryption, kind):
    right, wrong = (encryption(("secrets", provider(kind, letter * 32))) for letter in (b"a", b"b"))
    sealed = right.seal("core/secrets", b"/x", BODY)
    assert b"hunter2" not in sealed and sealed != right.seal("core/secrets", b"/x", BODY)
    assert right.unseal("core/secrets", b"/x", sealed) == (BODY, f"k8s:enc:{kind}:v1:one:".encode())
    for reader, value in (wrong, sealed), (Encryption(), sealed), (right, sealed[:-1]), (right, BODY):
        with pytest.raises(Unreadable):
            reader.unseal("core/secrets", b"/x", value)


def test_the_first_section_that_names_a_resource_decides(encryption):
    chosen = encryption(("events", {"identity": {}}), ("*. jobs.batch", provider()))
    names = "core/events", "core/secrets", "batch/jobs", "batch/cronjobs"
    assert [bool(chosen.prefix_for(name)) for name in names] == [False, True, True, False]


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        (provider(secret=b"short"), "key 'one': must be 16 or 24 or 32 bytes long, and is 5"),
        ({"kms": {}}, "kms is not supported"),
        (provider() | {"identity": {}}, "exactly one provider"),
    ],
)
def test_a_bad_provider_is_refused(encryption, bad, complaint):
    with pytest.raises(ConfigError, match=complaint):
        encryption(("secrets", bad))
