"""The settings of the kubelet's server, of who may use it, and of its certificates."""

import os
from collections.abc import Iterator
from ipaddress import IPv4Address
from pathlib import Path
from typing import Literal

from kubekit.apimachinery.config_files import ConfigError, Duration
from kubekit.component_base.options import Options, Port, ReadableFile, setting


class ServerSettings(Options):
    """Serving flags"""

    enable_server: bool = setting(True, "enableServer", "Serve the kubelet's API.")
    address: IPv4Address = setting("0.0.0.0", "address", "The address to listen on.")
    port: Port = setting(10250, "port", "The HTTPS port.")
    healthz_bind_address: IPv4Address = setting(
        "127.0.0.1", "healthzBindAddress", "The address of the plain /healthz."
    )
    healthz_port: Port = setting(10248, "healthzPort", "Its port; 0 is off.")
    tls_cert_file: ReadableFile | None = setting(None, "tlsCertFile", "The serving certificate.")
    tls_private_key_file: ReadableFile | None = setting(None, "tlsPrivateKeyFile", "Its key.")
    client_ca_file: ReadableFile | None = setting(
        None, "authentication.x509.clientCAFile", "The authority of clients."
    )
    enable_debugging_handlers: bool = setting(
        True, "enableDebuggingHandlers", "Serve logs, exec, attach and port-forward."
    )
    enable_system_log_handler: bool = setting(
        True, "enableSystemLogHandler", "Among those, serve /var/log at /logs/."
    )

    def problems(self) -> Iterator[str]:
        if bool(self.tls_cert_file) != bool(self.tls_private_key_file):
            yield "--tls-cert-file and --tls-private-key-file must be given together"


class AccessSettings(Options):
    """Authentication and authorization flags"""

    anonymous_auth: bool = setting(
        False, "authentication.anonymous.enabled", "Let requests without credentials in."
    )
    authentication_token_webhook: bool = setting(
        True, "authentication.webhook.enabled", "Have the API server review bearer tokens."
    )
    authentication_token_webhook_cache_ttl: Duration = setting(
        "2m", "authentication.webhook.cacheTTL", "How long its verdict on a token is kept."
    )
    authorization_mode: Literal["Webhook", "AlwaysAllow"] = setting(
        "Webhook",
        "authorization.mode",
        "Webhook asks the API server; a standalone kubelet has AlwaysAllow if this is unset.",
    )
    authorization_webhook_cache_authorized_ttl: Duration = setting(
        "5m", "authorization.webhook.cacheAuthorizedTTL", "How long its yes is kept."
    )
    authorization_webhook_cache_unauthorized_ttl: Duration = setting(
        "30s", "authorization.webhook.cacheUnauthorizedTTL", "How long its no is kept."
    )


class CertificateSettings(Options):
    """Certificate flags"""

    bootstrap_kubeconfig: Path | None = setting(
        None, "", "Credentials with which to ask for a client certificate, while there is no valid one."
    )
    cert_dir: Path = setting("/var/lib/kubelet/pki", "", "Where the kubelet keeps its certificates.")
    rotate_certificates: bool = setting(
        False, "rotateCertificates", "Renew the client certificate before it expires."
    )
    rotate_server_certificates: bool = setting(
        False, "serverTLSBootstrap", "Get the serving certificate from the cluster, and renew it."
    )

    def folder(self) -> Path:
        """--cert-dir, which is made if it is missing. Raises ConfigError."""
        try:
            self.cert_dir.mkdir(parents=True, exist_ok=True)
            if not os.access(self.cert_dir, os.W_OK):
                raise ConfigError(f"--cert-dir: cannot write to {self.cert_dir}")
        except OSError as error:
            raise ConfigError(f"--cert-dir: cannot make {self.cert_dir}: {error.strerror}") from None
        return self.cert_dir.resolve()
