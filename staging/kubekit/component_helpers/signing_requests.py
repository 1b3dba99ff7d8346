"""The conditions of a CertificateSigningRequest."""

from kubekit.api.certificates_v1 import CertificateSigningRequest as Csr
from kubekit.api.certificates_v1 import CertificateSigningRequestCondition as Condition
from kubekit.apimachinery.objects import condition_of


def is_pending(csr: Csr) -> bool:
    return not condition_of(csr, "Approved") and not condition_of(csr, "Denied")


def with_condition(csr: Csr, kind: str, reason: str, message: str) -> Csr:
    status = csr.get("status", {})
    added: Condition = {"type": kind, "status": "True", "reason": reason, "message": message}
    return {**csr, "status": {**status, "conditions": [*status.get("conditions", ()), added]}}
