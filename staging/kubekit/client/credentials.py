"""Credentials that change while a program runs, such as those of a token file or an exec plugin."""

import asyncio
import contextlib
import math
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import orjson
from cryptography import x509

from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import Unreachable
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.times import parse_time
from kubekit.pki.tls import client_context

_FILE_SECONDS = 60
_PLUGIN_SECONDS = 60


@dataclass(frozen=True, repr=False)
class Credential:
    token: str = ""
    certificate_pem: bytes = b""
    key_pem: bytes = b""
    renew_at: float = math.inf


# Raises ApiError.
CredentialSource = Callable[[], Awaitable[Credential]]


class CredentialCache:
    """Asks its source once, however many requests are waiting."""

    def __init__(self, source: CredentialSource) -> None:
        self._source = source
        self._kept = Credential(renew_at=0)
        self._asking = asyncio.Lock()

    async def current(self) -> Credential:
        if clock.machine_now() >= self._kept.renew_at:
            async with self._asking:
                if clock.machine_now() >= self._kept.renew_at:
                    self._kept = await self._source()
        return self._kept

    def forget(self, refused: Credential) -> None:
        if refused is self._kept:
            self._kept = Credential(renew_at=0)


def checked_token(text: str) -> str:
    """Raises ValueError, which never quotes it."""
    token = text.strip()
    if not (token.isascii() and token.isprintable()):
        raise ValueError("a token must be one line of ASCII text")
    return token


def read_token(path: Path) -> str:
    """Raises ValueError."""
    try:
        if token := checked_token(path.read_text("utf-8-sig", "replace")):
            return token
        raise ValueError("holds no token")
    except (OSError, ValueError) as error:
        raise ValueError(f"{path}: {getattr(error, 'strerror', error)}") from None


@dataclass(frozen=True)
class TokenFileSource:
    path: Path

    async def __call__(self) -> Credential:
        try:
            return Credential(read_token(self.path), renew_at=clock.machine_now() + _FILE_SECONDS)
        except ValueError as error:
            raise Unreachable(str(error)) from None


@dataclass(frozen=True)
class ExecPlugin:
    """A program that prints an ExecCredential. What it prints is never logged."""

    argv: Sequence[str]
    api_version: str
    environment: Mapping[str, str] = field(repr=False)
    cluster: Object | None = None
    install_hint: str = ""

    async def __call__(self) -> Credential:
        try:
            return self._credential_in(await self._output())
        except OSError as error:
            cause = f"{error.strerror or 'it did not answer in time'} {self.install_hint}".strip()
        except ValueError as error:
            cause = str(error)
        raise Unreachable(f"the credential plugin {self.argv[0]} failed: {cause}")

    async def _output(self) -> bytes:
        spec = {"interactive": False} | ({"cluster": self.cluster} if self.cluster else {})
        info = orjson.dumps({"apiVersion": self.api_version, "kind": "ExecCredential", "spec": spec})
        process = await asyncio.create_subprocess_exec(
            *self.argv,
            env={**os.environ, **self.environment, "KUBERNETES_EXEC_INFO": info.decode()},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
        try:
            async with asyncio.timeout(_PLUGIN_SECONDS):
                output, _ = await process.communicate()
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
        if process.returncode:
            raise ValueError(f"it exited with status {process.returncode}")
        return output

    def _credential_in(self, output: bytes) -> Credential:
        try:
            answer = orjson.loads(output)
            status = {key: value or "" for key, value in answer["status"].items()}
            expiry = status.get("expirationTimestamp")
            credential = Credential(
                checked_token(status.get("token", "")),
                status.get("clientCertificateData", "").encode(),
                status.get("clientKeyData", "").encode(),
                parse_time(expiry) if expiry else math.inf,
            )
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ValueError("it did not print an ExecCredential") from None
        if answer.get("apiVersion") != self.api_version:
            raise ValueError(f"its answer must have apiVersion {self.api_version}")
        if credential.certificate_pem or credential.key_pem:
            client_context(b"", credential.certificate_pem, credential.key_pem, verify=False)
            # A handshake that fails brings no 401, which would make us ask again.
            return replace(credential, renew_at=min(credential.renew_at, _end_of(credential.certificate_pem)))
        if not credential.token:
            raise ValueError("it gave neither a token nor a certificate")
        return credential


def _end_of(certificate_pem: bytes) -> float:
    return min(
        each.not_valid_after_utc.timestamp() for each in x509.load_pem_x509_certificates(certificate_pem)
    )
