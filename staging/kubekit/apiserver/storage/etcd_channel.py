"""How to reach etcd."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from kubekit.pki.tls import client_context
from kubekit.rpc.channel import GrpcChannel

TIMEOUT = 5
# Without this a member that is cut off from its cluster keeps requests and watches hanging.
_REQUIRE_LEADER = {"hasleader": "true"}


@dataclass(frozen=True)
class EtcdConfig:
    servers: Sequence[str]
    ca_pem: bytes = b""
    certificate_pem: bytes = b""
    key_pem: bytes = field(default=b"", repr=False)


def open_channel(config: EtcdConfig, timeout: float = TIMEOUT) -> GrpcChannel:
    """Raises ValueError if a certificate or key is not one."""
    urls = [urlsplit(server) for server in config.servers]
    tls = None
    if urls[0].scheme == "https":
        tls = client_context(config.ca_pem, config.certificate_pem, config.key_pem)
        tls.set_alpn_protocols(["h2"])
    servers = [(url.hostname or "", url.port or 2379) for url in urls]
    return GrpcChannel(servers, tls, _REQUIRE_LEADER, timeout)
