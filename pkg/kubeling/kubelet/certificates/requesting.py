"""One CertificateSigningRequest, from filing it to its answer."""

import asyncio
import base64
import contextlib
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from kubekit.api.certificates_v1 import CertificateSigningRequest as Csr
from kubekit.api.resources import CERTIFICATE_SIGNING_REQUESTS as REQUESTS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import AlreadyExists
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import condition_of
from kubekit.apimachinery.tasks import background
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubekit.component_helpers.identities import NODE_PREFIX, NODES_GROUP
from kubekit.pki.requests import KUBELET_CLIENT_SIGNER, KUBELET_SERVING_SIGNER, request_pem
from kubeling.kubelet.certificates.store import Certificate

log = get_logger(__name__)


class Refused(Exception):
    """This request will never yield a certificate."""


@dataclass(frozen=True)
class Wanted:
    """A serving certificate if it has hosts, and a client certificate if not."""

    node_name: str
    hosts: Sequence[str] = ()

    @property
    def purpose(self) -> str:
        return "server" if self.hosts else "client"

    def is_met_by(self, certificate: Certificate) -> bool:
        return certificate.common_name == NODE_PREFIX + self.node_name and certificate.hosts >= set(
            self.hosts
        )

    def request(self, key_pem: bytes) -> Csr:
        """The same key gives the same name."""
        digest = hashlib.sha256(key_pem + " ".join([self.node_name, *self.hosts]).encode()).hexdigest()
        pem = request_pem(key_pem, NODE_PREFIX + self.node_name, [NODES_GROUP], self.hosts)
        return {
            "metadata": {"name": f"{'csr' if self.hosts else 'node-csr'}-{digest[:20]}"},
            "spec": {
                "request": base64.b64encode(pem).decode(),
                "signerName": KUBELET_SERVING_SIGNER if self.hosts else KUBELET_CLIENT_SIGNER,
                "usages": ["digital signature", "server auth" if self.hosts else "client auth"],
            },
        }


async def request_certificate(
    client: Client, wanted: Wanted, key_pem: bytes, patience: float
) -> Certificate | None:
    """None if the request is still open after `patience`, or was deleted. Raises Refused or ApiError."""
    csr = wanted.request(key_pem)
    name = csr["metadata"]["name"]
    settled = asyncio.Event()
    with contextlib.suppress(AlreadyExists):
        await client.create(REQUESTS, csr)
    log.info("Waiting for a certificate request to be approved and signed", csr=name, purpose=wanted.purpose)
    informer = Informer(client, REQUESTS, fields=f"metadata.name={name}")
    informer.on_change(lambda _, new: settled.set() if not new or _refusal_of(new) or _pem_in(new) else None)
    async with background(informer.run()):
        await clock.wait(settled, patience)
    if not (answer := informer.get("", name)):
        return None
    if refusal := _refusal_of(answer):
        raise Refused(f"the certificate signing request {name} {refusal}")
    try:
        certificate = Certificate.of(pem, key_pem) if (pem := _pem_in(answer)) else None
        if certificate and certificate.ends <= clock.now():
            raise ValueError("it has expired")
    except ValueError as error:
        raise Refused(f"the certificate that was issued for {name} cannot be used: {error}") from None
    return certificate


def _pem_in(csr: Csr) -> bytes:
    return base64.b64decode(csr.get("status", {}).get("certificate") or "")


def _refusal_of(csr: Csr) -> str | None:
    for kind, verb in ("Denied", "was denied"), ("Failed", "failed"):
        if condition := condition_of(csr, kind):
            return ": ".join(filter(None, [verb, condition.get("reason"), condition.get("message")]))
    return None
