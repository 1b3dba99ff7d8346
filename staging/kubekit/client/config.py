"""Where the API server is and how to prove who we are, read from a kubeconfig."""

import base64
import contextlib
import os
import ssl
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

import httpx
from pydantic import (
    AfterValidator,
    Base64Bytes,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.config_files import ConfigError, complaint_of
from kubekit.client.credentials import (
    CredentialSource,
    ExecPlugin,
    TokenFileSource,
    checked_token,
    read_token,
)
from kubekit.pki.tls import client_context

ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class ClientConfig:
    server: str
    ca_pem: bytes = b""
    server_name: str = ""
    verify: bool = True
    certificate_pem: bytes = b""
    key_pem: bytes = field(default=b"", repr=False)
    token: str = field(default="", repr=False)
    # In place of `token`, for credentials that change.
    source: CredentialSource | None = None
    # Sent with every request: a name with its password, or whom to impersonate.
    identity_headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    # It may have a password in it.
    proxy_url: str = field(default="", repr=False)

    def anonymous(self) -> "ClientConfig":
        return ClientConfig(self.server, self.ca_pem, self.server_name, self.verify, proxy_url=self.proxy_url)

    def tls_context(self) -> ssl.SSLContext:
        return client_context(self.ca_pem, self.certificate_pem, self.key_pem, verify=self.verify)


def _checked_header(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must not have line breaks or other control characters")
    return text


_Header = Annotated[str, AfterValidator(_checked_header)]


class _Entry(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"), defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, content: Any) -> Any:
        if isinstance(content, dict):
            return {key: value for key, value in content.items() if value is not None}
        return content


class _Cluster(_Entry):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: Base64Bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""


class _Variable(_Entry):
    name: str
    value: str = ""


class _Exec(_Entry):
    command: str
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"] = Field(
        alias="apiVersion"
    )
    args: list[str] = []
    env: list[_Variable] = []
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    install_hint: str = Field("", alias="installHint")
    interactive_mode: Literal["Never", "IfAvailable"] = Field("Never", alias="interactiveMode")


class _User(_Entry):
    client_certificate: str = ""
    client_certificate_data: Base64Bytes = b""
    client_key: str = ""
    client_key_data: Base64Bytes = b""
    token: Annotated[str, AfterValidator(checked_token)] = ""
    token_file: str = Field(default="", alias="tokenFile")
    exec: _Exec | None = None
    auth_provider: Any = None
    username: str = ""
    password: str = ""
    as_user: _Header = Field("", alias="as")
    as_uid: _Header = ""
    as_groups: list[_Header] = []
    as_user_extra: dict[str, list[_Header]] = {}


class _Context(_Entry):
    cluster: str = ""
    user: str = ""


class _Named(_Entry):
    name: str
    cluster: _Cluster = _Cluster.model_construct()
    user: _User = _User.model_construct()
    context: _Context = _Context.model_construct()


class _Kubeconfig(_Entry):
    current_context: str = ""
    clusters: list[_Named] = []
    users: list[_Named] = []
    contexts: list[_Named] = []


class _Fault(Exception):
    """What is wrong, and the path of keys and indexes to it."""

    def __init__(self, problem: object, *place: str | int) -> None:
        self.problem = problem
        self.place = place


@contextlib.contextmanager
def _blaming(*place: str | int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _Fault(f"{error.filename}: {error.strerror}", *place) from None
    except ValueError as error:
        raise _Fault(error, *place) from None


def load_kubeconfig(path: str | os.PathLike[str]) -> ClientConfig:
    """The file's current context. Raises ConfigError, which names the line."""
    path = Path(path)
    try:
        return _current_context(
            _Kubeconfig.model_validate(yaml_codec.load_file(path) or {}), path.absolute().parent
        )
    except ValidationError as error:
        faults = [
            _Fault(f"{'.'.join(map(str, each['loc']))}: {complaint_of(each)}".lstrip(": "), *each["loc"])
            for each in error.errors()
        ]
    except _Fault as fault:
        faults = [fault]
    except ValueError as error:
        raise ConfigError(str(error)) from None
    text = path.read_bytes()
    raise ConfigError(
        *(f"{path}: line {yaml_codec.line_of(text, each.place)}: {each.problem}" for each in faults)
    )


def _current_context(kubeconfig: _Kubeconfig, folder: Path) -> ClientConfig:
    def find(what: str, name: str, *named_at: str | int) -> tuple[_Named, tuple[str | int, ...]]:
        for index, entry in enumerate(getattr(kubeconfig, f"{what}s")):
            if entry.name == name:
                return entry, (f"{what}s", index, what)
        raise _Fault(f"there is no {what} named {name!r}", *named_at)

    def content(entry: _Entry, key: str, place: tuple[str | int, ...]) -> bytes:
        embedded, name = (getattr(entry, key.replace("-", "_") + suffix) for suffix in ("_data", ""))
        with _blaming(*place, key):
            return bytes(embedded or ((folder / name).read_bytes() if name else b""))

    if not kubeconfig.current_context:
        raise _Fault("current-context is not set", "current-context")
    entry, at_context = find("context", kubeconfig.current_context, "current-context")
    context = entry.context
    entry, at_cluster = find("cluster", context.cluster, *at_context, "cluster")
    cluster = entry.cluster
    entry, at_user = (
        find("user", context.user, *at_context, "user") if context.user else (_Named(name=""), ())
    )
    user = entry.user
    if not cluster.server.startswith(("https://", "http://")):
        raise _Fault(
            f"the server of cluster {context.cluster!r} must be an https:// URL", *at_cluster, "server"
        )
    if cluster.proxy_url and not _is_http_url(cluster.proxy_url):
        raise _Fault("proxy-url must be an http:// or https:// URL", *at_cluster, "proxy-url")
    if user.auth_provider:
        raise _Fault("auth-provider is not supported: use an exec plugin", *at_user, "auth-provider")
    if (user.username or user.password) and (user.token or user.token_file):
        raise _Fault("give a token or a username with its password, not both", *at_user)
    if (user.as_uid or user.as_groups or user.as_user_extra) and not user.as_user:
        raise _Fault("as-uid, as-groups and as-user-extra need a user in `as`", *at_user)
    config = ClientConfig(
        server=cluster.server.rstrip("/"),
        ca_pem=content(cluster, "certificate-authority", at_cluster),
        server_name=cluster.tls_server_name,
        verify=not cluster.insecure_skip_tls_verify,
        certificate_pem=content(user, "client-certificate", at_user),
        key_pem=content(user, "client-key", at_user),
        token=user.token,
        identity_headers=tuple(_identity_headers(user)),
        proxy_url=cluster.proxy_url,
    )
    with _blaming(*at_cluster, "certificate-authority" + "-data" * bool(cluster.certificate_authority_data)):
        client_context(config.ca_pem, verify=bool(config.ca_pem))
    with _blaming(*at_user, "client-certificate" + "-data" * bool(user.client_certificate_data)):
        client_context(b"", config.certificate_pem, config.key_pem, verify=False)
    with _blaming(*at_user, "tokenFile"):
        return replace(config, source=_source_of(user, config, folder))


def _is_http_url(text: str) -> bool:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        return False
    return url.scheme in ("http", "https") and bool(url.host)


def _identity_headers(user: _User) -> Iterator[tuple[str, str]]:
    if user.username or user.password:
        pair = f"{user.username}:{user.password}".encode()
        yield "authorization", f"Basic {base64.b64encode(pair).decode()}"
    if user.as_user:
        yield "impersonate-user", user.as_user
    if user.as_uid:
        yield "impersonate-uid", user.as_uid
    for group in user.as_groups:
        yield "impersonate-group", group
    for key, values in user.as_user_extra.items():
        for value in values:
            yield f"impersonate-extra-{quote(key, safe='')}", value


def _source_of(user: _User, config: ClientConfig, folder: Path) -> CredentialSource | None:
    if user.token_file:
        read_token(folder / user.token_file)
        return TokenFileSource(folder / user.token_file)
    if not (plugin := user.exec) or user.token:
        return None
    command = str(folder / plugin.command) if "/" in plugin.command else plugin.command
    return ExecPlugin(
        [command, *plugin.args],
        plugin.api_version,
        {variable.name: variable.value for variable in plugin.env},
        _cluster_entry(config) if plugin.provide_cluster_info else None,
        plugin.install_hint,
    )


def in_cluster_config(folder: Path = ACCOUNT_FOLDER) -> ClientConfig | None:
    """A pod's own service account, or None outside a pod. Raises ConfigError."""
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not host or not port:
        return None
    try:
        read_token(folder / "token")
        server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
        return ClientConfig(
            server, (folder / "ca.crt").read_bytes(), source=TokenFileSource(folder / "token")
        )
    except (OSError, ValueError) as error:
        raise ConfigError(
            f"there is no --kubeconfig, and this pod has no service account token: {error}"
        ) from None


def render_kubeconfig(
    config: ClientConfig,
    user_name: str,
    cluster_name: str = "kubeling",
    pair_file: Path | None = None,
    namespace: str = "",
) -> str:
    """A self-contained kubeconfig, unless `pair_file` holds the certificate and its key."""
    user = _present(
        {
            "client-certificate-data": config.certificate_pem,
            "client-key-data": config.key_pem,
            "token": config.token,
        }
    )
    if pair_file:
        user = {"client-certificate": str(pair_file), "client-key": str(pair_file)}
    context = {"cluster": cluster_name, "user": user_name}
    if namespace:
        context["namespace"] = namespace
    return yaml_codec.dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": cluster_name,
            "contexts": [{"name": cluster_name, "context": context}],
            "clusters": [{"name": cluster_name, "cluster": _cluster_entry(config)}],
            "users": [{"name": user_name, "user": user}],
        }
    )


def _cluster_entry(config: ClientConfig) -> dict[str, Any]:
    return _present(
        {
            "server": config.server,
            "certificate-authority-data": config.ca_pem,
            "tls-server-name": config.server_name,
            "insecure-skip-tls-verify": not config.verify,
            "proxy-url": config.proxy_url,
        }
    )


def _present(entries: dict[str, object]) -> dict[str, Any]:
    return {k: base64.b64encode(v).decode() if isinstance(v, bytes) else v for k, v in entries.items() if v}
