"""The front proxy, from both sides: our identity as one, and believing the headers of one in front of us."""

import contextlib
import re
import ssl
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

import orjson

from kubekit.api.core_v1 import ConfigMap
from kubekit.api.resources import CONFIG_MAPS
from kubekit.apimachinery.errors import AlreadyExists, NotFound, Unauthorized
from kubekit.apiserver.authentication import Authenticator, client_certificate
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.request import Request, User
from kubekit.component_base.connection import Connection, connection_of
from kubekit.component_base.options import Options, ReadableFile, content_of, flag
from kubekit.pki.tls import client_context

_CONFIG_MAP = "kube-system", "extension-apiserver-authentication"
_PEM = re.compile("-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)
_MAX_REMEMBERED = 16_384


class FrontProxyOptions(Options):
    """Front proxy flags"""

    proxy_client_cert_file: ReadableFile | None = flag(None, "Our client certificate for aggregated servers.")
    proxy_client_key_file: ReadableFile | None = flag(None, "The key of --proxy-client-cert-file.")
    requestheader_client_ca_file: ReadableFile | None = flag(
        None, "The authority of the proxies that may name a user in headers."
    )
    requestheader_allowed_names: list[str] = flag([], "The common names of those proxies; any if unset.")
    requestheader_username_headers: list[str] = flag([], "The headers with the name, such as X-Remote-User.")
    requestheader_uid_headers: list[str] = flag([], "The headers with the uid, such as X-Remote-Uid.")
    requestheader_group_headers: list[str] = flag([], "The headers with the groups, such as X-Remote-Group.")
    requestheader_extra_headers_prefix: list[str] = flag([], "What the headers with extra values begin with.")
    enable_aggregator_routing: bool = flag(True, "Reach a Service at its endpoints. Kubeling always does.")

    def problems(self) -> Iterator[str]:
        if not self.enable_aggregator_routing:
            yield "--enable-aggregator-routing cannot be turned off: Services are always reached at their endpoints"
        try:
            if self.proxy_client_cert_file or self.proxy_client_key_file:
                client_context(b"", *self.identity(), verify=False)
            if self.requestheader_client_ca_file:
                client_context(self.authority() or b"empty")
        except ValueError as error:
            yield f"--proxy-client-cert-file, --proxy-client-key-file, --requestheader-client-ca-file: {error}"

    def identity(self) -> tuple[bytes, bytes]:
        return content_of(self.proxy_client_cert_file), content_of(self.proxy_client_key_file)

    def identity_headers(self) -> tuple[str, ...]:
        """What the names begin with of all the headers that say who a user is."""
        names = self.requestheader_username_headers + self.requestheader_uid_headers
        names += self.requestheader_group_headers + self.requestheader_extra_headers_prefix
        return tuple(name.lower() for name in names if name)

    def authority(self) -> bytes:
        return content_of(self.requestheader_client_ca_file)


def headers_for(user: User) -> list[tuple[str, str]]:
    headers = [("x-remote-user", user.name), *(("x-remote-group", group) for group in user.groups)]
    headers += [("x-remote-uid", user.uid)] if user.uid else []
    headers += [
        (f"x-remote-extra-{quote(key, safe='')}", value)
        for key, values in user.extra.items()
        for value in values
    ]
    if not all(value.isprintable() for _, value in headers):
        raise Unauthorized("the user has a name, a group or an extra value that no header can hold")
    return headers


def certificate_authenticator(options: FrontProxyOptions, client_ca_file: Path | None) -> Authenticator:
    return (
        _CertificateOrProxy(options, client_ca_file)
        if options.requestheader_client_ca_file
        else client_certificate
    )


class _CertificateOrProxy:
    """TLS accepts both authorities. Neither's certificates may pass for the other's, so each is traced back."""

    def __init__(self, options: FrontProxyOptions, client_ca_file: Path | None) -> None:
        self._options = options
        self._of_proxies, self._of_users = map(
            _certificates, (options.authority(), content_of(client_ca_file))
        )
        # By a certificate's fingerprint. A resumed TLS session no longer has its chain.
        self._chains: dict[str, frozenset[bytes]] = {}

    async def __call__(self, request: Request) -> User | None:
        holder = await client_certificate(request)
        if holder is None:
            return None
        authorities = self._authorities(connection_of(request.scope))
        allowed = self._options.requestheader_allowed_names
        if (
            authorities & self._of_proxies
            and (not allowed or holder.name in allowed)
            and (user := self._named(request))
        ):
            return user
        if authorities & self._of_users:
            return holder
        raise Unauthorized("Unauthorized")

    def _authorities(self, connection: Connection) -> frozenset[bytes]:
        assert connection.certificate
        fingerprint = connection.certificate["sha256"]
        if not self._chains.get(fingerprint):
            if len(self._chains) >= _MAX_REMEMBERED:
                del self._chains[next(iter(self._chains))]
            chain = connection.verified_chain()
            self._chains[fingerprint] = frozenset(chain[1:] or chain)
        return self._chains[fingerprint]

    def _named(self, request: Request) -> User | None:
        def values(headers: Sequence[str]) -> list[str]:
            return [value for name in headers for value in request.header_values(name.lower()) if value]

        options = self._options
        extra = {
            unquote(name.removeprefix(prefix)): values([name])
            for prefix in map(str.lower, options.requestheader_extra_headers_prefix)
            for name in request.headers
            if name.startswith(prefix)
        }
        name, uid = (
            [*values(each), ""][0]
            for each in (options.requestheader_username_headers, options.requestheader_uid_headers)
        )
        return User(name, tuple(values(options.requestheader_group_headers)), uid, extra) if name else None


def _certificates(bundle: bytes) -> frozenset[bytes]:
    return frozenset(map(ssl.PEM_cert_to_DER_cert, _PEM.findall(bundle.decode("ascii", "ignore"))))


async def publish_trust(api: Api, options: FrontProxyOptions, client_ca_file: Path | None) -> None:
    """Tells aggregated servers how to recognise users and the front proxy."""
    data = {"client-ca-file": content_of(client_ca_file).decode("ascii", "ignore")} if client_ca_file else {}
    if options.requestheader_client_ca_file:
        data["requestheader-client-ca-file"] = options.authority().decode("ascii", "ignore")
        for name in (
            "allowed_names",
            "username_headers",
            "uid_headers",
            "group_headers",
            "extra_headers_prefix",
        ):
            listed = getattr(options, f"requestheader_{name}")
            data[f"requestheader-{name.replace('_', '-')}"] = orjson.dumps(listed).decode()
    namespace, name = _CONFIG_MAP
    config: ConfigMap = {"metadata": {"namespace": namespace, "name": name}, "data": data}
    try:
        await api.update(CONFIG_MAPS, namespace, name, lambda stored: stored.update({"data": data}))
    except NotFound:
        with contextlib.suppress(AlreadyExists):
            await api.create(CONFIG_MAPS, config)
