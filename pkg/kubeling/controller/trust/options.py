"""The flags of the controllers that sign."""

from __future__ import annotations

from collections.abc import Iterator

from kubekit.apimachinery.config_files import ConfigError
from kubekit.component_base.options import Options, Period, ReadableFile, flag, parse_file
from kubekit.pki import requests
from kubekit.pki.tls import client_context
from kubekit.pki.tokens import SigningKey

# By the part of the flags' names.
_SIGNERS = {
    "kubelet-client": requests.KUBELET_CLIENT_SIGNER,
    "kubelet-serving": requests.KUBELET_SERVING_SIGNER,
    "kube-apiserver-client": requests.CLIENT_SIGNER,
    "legacy-unknown": requests.LEGACY_SIGNER,
}
File = ReadableFile | None


class TrustOptions(Options):
    """Certificate and token flags"""

    use_service_account_credentials: bool = flag(
        False, "Let each controller act as a service account of its own."
    )
    root_ca_file: File = flag(None, "The authority that pods are given; the kubeconfig's if unset.")
    service_account_private_key_file: File = flag(None, "The key that signs the tokens kept in Secrets.")
    cluster_signing_duration: Period = flag("8760h", "The longest life of a signed certificate.")
    cluster_signing_cert_file: File = flag(None, "The authority of all four built-in signers.")
    cluster_signing_key_file: File = flag(None, "Its key.")
    cluster_signing_kubelet_client_cert_file: File = flag(
        None, "The authority of kubelets' client certificates."
    )
    cluster_signing_kubelet_client_key_file: File = flag(None, "Its key.")
    cluster_signing_kubelet_serving_cert_file: File = flag(
        None, "The authority of kubelets' serving certificates."
    )
    cluster_signing_kubelet_serving_key_file: File = flag(None, "Its key.")
    cluster_signing_kube_apiserver_client_cert_file: File = flag(
        None, "The authority of users' certificates."
    )
    cluster_signing_kube_apiserver_client_key_file: File = flag(None, "Its key.")
    cluster_signing_legacy_unknown_cert_file: File = flag(None, "The authority of the legacy signer.")
    cluster_signing_legacy_unknown_key_file: File = flag(None, "Its key.")

    def problems(self) -> Iterator[str]:
        try:
            self.authorities()
            if self.root_ca_file:
                parse_file("--root-ca-file", self.root_ca_file, client_context)
            if self.service_account_private_key_file:
                self.account_key()
        except ConfigError as error:
            yield from error.problems

    def authorities(self) -> dict[str, requests.Authority]:
        """By signer name."""
        own = {signer: self._authority(f"cluster-signing-{part}") for part, signer in _SIGNERS.items()}
        if common := self._authority("cluster-signing"):
            if any(own.values()):
                raise ConfigError(
                    "--cluster-signing-cert-file cannot be combined with the flags of one signer"
                )
            return dict.fromkeys(own, common)
        return {signer: authority for signer, authority in own.items() if authority}

    def account_key(self) -> SigningKey:
        assert self.service_account_private_key_file
        return parse_file(
            "--service-account-private-key-file", self.service_account_private_key_file, SigningKey
        )

    def _authority(self, prefix: str) -> requests.Authority | None:
        certificate, key = (
            getattr(self, f"{prefix.replace('-', '_')}_{part}_file") for part in ("cert", "key")
        )
        if bool(certificate) != bool(key):
            raise ConfigError(f"--{prefix}-cert-file and --{prefix}-key-file must be given together")
        try:
            return requests.Authority(certificate.read_bytes(), key.read_bytes()) if key else None
        except ValueError as error:
            raise ConfigError(f"--{prefix}-cert-file, --{prefix}-key-file: {error}") from None
