"""Certificates on disk. Each shares one file with its key, so the two are replaced in one step."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509

from kubekit.apimachinery.files import write_atomically
from kubekit.pki.certificates import BACKDATE, KeyPair
from kubekit.pki.requests import common_name_of, new_key_pem, request_pem
from kubekit.pki.tls import client_context


@dataclass(frozen=True)
class Certificate:
    pair: KeyPair
    common_name: str
    hosts: frozenset[str]
    begins: float
    ends: float

    @staticmethod
    def of(certificate_pem: bytes, key_pem: bytes) -> Certificate:
        """Raises ValueError."""
        client_context(b"", certificate_pem, key_pem, verify=False)
        leaf = x509.load_pem_x509_certificate(certificate_pem)
        names = [
            each.value for each in leaf.extensions if isinstance(each.value, x509.SubjectAlternativeName)
        ]
        return Certificate(
            KeyPair(certificate_pem, key_pem),
            common_name_of(leaf.subject),
            frozenset(str(name.value) for group in names for name in group),
            leaf.not_valid_before_utc.timestamp(),
            leaf.not_valid_after_utc.timestamp(),
        )

    def when_used(self, share: float, now: float) -> float:
        """The moment at which that share of its life is over. Backdating would make a short one due at once."""
        issued = min(self.begins + BACKDATE.total_seconds(), now)
        return issued + share * (self.ends - issued)


class Store:
    """`PREFIX-current.pem` is a link to the newest `PREFIX-TIME.pem`."""

    def __init__(self, folder: Path, prefix: str) -> None:
        self._folder = folder
        self._prefix = prefix
        self.current = folder / f"{prefix}-current.pem"
        self._pending = folder / f"{prefix}.key.tmp"

    def load(self) -> Certificate | None:
        try:
            pem = self.current.read_bytes()
            return Certificate.of(pem, pem)
        except (OSError, ValueError):
            return None

    def save(self, certificate: Certificate, now: float) -> None:
        """Keeps the one before, and no older one."""
        dated = self._folder / f"{self._prefix}-{time.strftime('%Y-%m-%d-%H-%M-%S', time.gmtime(now))}.pem"
        write_atomically(
            dated, certificate.pair.certificate_pem.rstrip() + b"\n" + certificate.pair.key_pem, 0o600
        )
        link = self._folder / f".{self._prefix}.link"
        link.unlink(missing_ok=True)
        link.symlink_to(dated.name)
        link.replace(self.current)
        self.drop_pending_key()
        for old in sorted(set(self._folder.glob(f"{self._prefix}-[0-9]*.pem")) - {dated})[:-1]:
            old.unlink()

    def pending_key(self) -> bytes:
        """The key of the request under way. It outlasts a restart, so that the request need not be made twice."""
        with contextlib.suppress(OSError, ValueError):
            request_pem(key := self._pending.read_bytes(), "probe", ())
            return key
        write_atomically(self._pending, key := new_key_pem(), 0o600)
        return key

    def drop_pending_key(self) -> None:
        self._pending.unlink(missing_ok=True)
