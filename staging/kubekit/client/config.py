"""Where the API server is and how to prove who we are, read from a kubeconfig."""

import base64
import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Base64Bytes, BaseModel, ConfigDict, model_validator

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.config_files import ConfigError, load_config
from kubekit.pki.tls import client_context


@dataclass(frozen=True)
class ClientConfig:
    server: str
    ca_pem: bytes = b""
    server_name: str = ""
    verify: bool = True
    certificate_pem: bytes = b""
    key_pem: bytes = field(default=b"", repr=False)
    token: str = field(default="", repr=False)

    def tls_context(self) -> ssl.SSLContext:
        return client_context(self.ca_pem, self.certificate_pem, self.key_pem, verify=self.verify)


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


class _User(_Entry):
    client_certificate: str = ""
    client_certificate_data: Base64Bytes = b""
    client_key: str = ""
    client_key_data: Base64Bytes = b""
    token: str = ""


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


def load_kubeconfig(path: str | os.PathLike[str]) -> ClientConfig:
    """The file's current context. Raises ConfigError."""
    path = Path(path)
    kubeconfig = load_config(_Kubeconfig, path)

    def find(entries: list[_Named], what: str, name: str) -> _Named:
        for entry in entries:
            if entry.name == name:
                return entry
        raise ConfigError(f"{path}: there is no {what} named {name!r}")

    def content(embedded: bytes, file_name: str) -> bytes:
        try:
            return embedded or ((path.parent / file_name).read_bytes() if file_name else b"")
        except OSError as error:
            raise ConfigError(f"{path}: {error.filename}: {error.strerror}") from None

    if not kubeconfig.current_context:
        raise ConfigError(f"{path}: current-context is not set")
    context = find(kubeconfig.contexts, "context", kubeconfig.current_context).context
    cluster = find(kubeconfig.clusters, "cluster", context.cluster).cluster
    user = find(kubeconfig.users, "user", context.user).user if context.user else _User()
    if not cluster.server.startswith(("https://", "http://")):
        raise ConfigError(f"{path}: the server of cluster {context.cluster!r} must be an https:// URL")
    config = ClientConfig(
        server=cluster.server.rstrip("/"),
        ca_pem=content(cluster.certificate_authority_data, cluster.certificate_authority),
        server_name=cluster.tls_server_name,
        verify=not cluster.insecure_skip_tls_verify,
        certificate_pem=content(user.client_certificate_data, user.client_certificate),
        key_pem=content(user.client_key_data, user.client_key),
        token=user.token,
    )
    try:
        config.tls_context()
    except ValueError as error:
        raise ConfigError(f"{path}: {error}") from None
    return config


def render_kubeconfig(config: ClientConfig, user_name: str, cluster_name: str = "kubeling") -> str:
    """A self-contained kubeconfig."""

    def present(entries: dict[str, bytes | str]) -> dict[str, str]:
        return {k: v if isinstance(v, str) else base64.b64encode(v).decode() for k, v in entries.items() if v}

    cluster = present(
        {
            "server": config.server,
            "certificate-authority-data": config.ca_pem,
            "tls-server-name": config.server_name,
        }
    )
    user = present(
        {
            "client-certificate-data": config.certificate_pem,
            "client-key-data": config.key_pem,
            "token": config.token,
        }
    )
    return yaml_codec.dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": cluster_name,
            "contexts": [{"name": cluster_name, "context": {"cluster": cluster_name, "user": user_name}}],
            "clusters": [
                {
                    "name": cluster_name,
                    "cluster": cluster | ({} if config.verify else {"insecure-skip-tls-verify": True}),
                }
            ],
            "users": [{"name": user_name, "user": user}],
        }
    )
