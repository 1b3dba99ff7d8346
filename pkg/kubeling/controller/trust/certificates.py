"""The life of a CertificateSigningRequest: it is approved, signed, and later deleted."""

import base64
from collections.abc import Iterator
from typing import Any

from cryptography import x509

from kubekit.api.certificates_v1 import CertificateSigningRequest as Csr
from kubekit.api.resources import CERTIFICATE_SIGNING_REQUESTS as REQUESTS
from kubekit.api.resources import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, SUBJECT_ACCESS_REVIEWS
from kubekit.apimachinery import clock
from kubekit.apimachinery.objects import condition_of
from kubekit.apimachinery.times import parse_time
from kubekit.component_helpers.signing_requests import is_pending, with_condition
from kubekit.controller import Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubekit.pki.requests import KUBELET_CLIENT_SIGNER, SigningRequest, misfit
from kubeling.controller.context import ManagerContext
from kubeling.controller.metadata import delete, name_of

_HOUR = 3600
# So that the history of short-lived certificates can still be seen.
_EXPIRED_SECONDS = 600


class Approver(Controller[Csr]):
    """Approves a kubelet's client certificate, if whoever asked holds one of the two roles for that."""

    rules = (
        "read delete on certificatesigningrequests in certificates.k8s.io",
        "update on certificatesigningrequests/approval certificatesigningrequests/status in certificates.k8s.io",
        "approve on signers in certificates.k8s.io named kubernetes.io/kube-apiserver-client-kubelet",
        "create on subjectaccessreviews in authorization.k8s.io",
        RECORD_EVENTS,
    )

    def __init__(self, context: ManagerContext) -> None:
        super().__init__(context, REQUESTS)
        self.follow(CLUSTER_ROLES, self._pending)
        self.follow(CLUSTER_ROLE_BINDINGS, self._pending)

    async def reconcile(self, csr: Csr) -> None:
        spec = csr["spec"]
        if not is_pending(csr) or spec["signerName"] != KUBELET_CLIENT_SIGNER:
            return
        request = SigningRequest.from_api(spec)
        if misfit(spec["signerName"], request, spec.get("usages", ())):
            return
        renews = spec.get("username") == request.common_name
        for permission in ["selfnodeclient"] * renews + ["nodeclient"]:
            if await self._asker_holds(csr, permission):
                message = f"The requester may create certificatesigningrequests/{permission}"
                await self.client.update(
                    REQUESTS, with_condition(csr, "Approved", "AutoApproved", message), "approval"
                )
                return

    def _pending(self, _: object) -> list[str]:
        return [name_of(csr) for csr in self.cache.index(_pending_signer).get(KUBELET_CLIENT_SIGNER)]

    async def _asker_holds(self, csr: Csr, permission: str) -> bool:
        spec: Any = csr["spec"]
        asker = {key: spec[key] for key in ("uid", "groups", "extra") if key in spec}
        action = {
            "verb": "create",
            "group": REQUESTS.group,
            "resource": REQUESTS.plural,
            "subresource": permission,
        }
        review: Any = {"spec": {"user": spec.get("username", ""), **asker, "resourceAttributes": action}}
        answer = await self.client.create(SUBJECT_ACCESS_REVIEWS, review)
        return bool(answer["status"]["allowed"])


def _pending_signer(csr: Csr) -> list[str]:
    return [csr["spec"]["signerName"]] if is_pending(csr) else []


class Signer(Controller[Csr]):
    rules = (
        "read delete on certificatesigningrequests in certificates.k8s.io",
        "update on certificatesigningrequests/approval certificatesigningrequests/status in certificates.k8s.io",
        "sign on signers in certificates.k8s.io named kubernetes.io/kube-apiserver-client"
        " kubernetes.io/kube-apiserver-client-kubelet kubernetes.io/kubelet-serving kubernetes.io/legacy-unknown",
    )

    def __init__(self, context: ManagerContext) -> None:
        super().__init__(context, REQUESTS)
        self._authorities = context.options.trust.authorities()
        self._longest = context.options.trust.cluster_signing_duration

    async def reconcile(self, csr: Csr) -> None:
        spec = csr["spec"]
        authority = self._authorities.get(spec["signerName"])
        usages = spec.get("usages", [])
        settled = condition_of(csr, "Failed") or csr.get("status", {}).get("certificate")
        if not authority or settled or not condition_of(csr, "Approved"):
            return
        request = SigningRequest.from_api(spec)
        seconds = min(spec.get("expirationSeconds", self._longest), self._longest)
        try:
            if complaint := misfit(spec["signerName"], request, usages):
                raise ValueError(complaint)
            pem = authority.sign(request, usages, clock.machine_now(), seconds)
        except ValueError as error:
            status = with_condition(csr, "Failed", "SignerValidationFailure", str(error))["status"]
        else:
            status = {**csr["status"], "certificate": base64.b64encode(pem).decode()}
        await self.write_status(csr, status)


class Cleaner(Controller[Csr]):
    rules = ("read delete on certificatesigningrequests in certificates.k8s.io",)

    def __init__(self, context: ManagerContext) -> None:
        super().__init__(context, REQUESTS)

    async def reconcile(self, csr: Csr) -> None:
        if (left := min(deadlines_of(csr)) - clock.now()) > 0:
            self.revisit(csr, left)
        else:
            await delete(self.client, REQUESTS, csr)


def deadlines_of(csr: Csr) -> Iterator[float]:
    """An hour after it was settled, a day after it began to wait, or soon after its certificate expires."""
    certificate = csr.get("status", {}).get("certificate")
    if is_pending(csr):
        yield parse_time(csr["metadata"]["creationTimestamp"]) + 24 * _HOUR
    for kind in "Approved", "Denied", "Failed":
        if condition := condition_of(csr, kind):
            waits = kind == "Approved" and not certificate
            since = condition.get("lastUpdateTime") or csr["metadata"]["creationTimestamp"]
            yield parse_time(since) + (24 if waits else 1) * _HOUR
    if certificate:
        yield (
            x509.load_pem_x509_certificate(base64.b64decode(certificate)).not_valid_after_utc.timestamp()
            + _EXPIRED_SECONDS
        )
