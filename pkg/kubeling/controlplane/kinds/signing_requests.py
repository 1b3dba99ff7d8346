"""CertificateSigningRequests: asked by one user, decided by a second, and signed by a third."""

import base64

from cryptography import x509

from kubekit.api.certificates_v1 import CertificateSigningRequest as Csr
from kubekit.api.certificates_v1 import CertificateSigningRequestCondition as CsrCondition
from kubekit.api.certificates_v1 import CertificateSigningRequestStatus as CsrStatus
from kubekit.api.resources import CERTIFICATE_SIGNING_REQUESTS
from kubekit.api.schema import schema_of
from kubekit.apimachinery import clock, names
from kubekit.apimachinery.field_errors import Errors, duplicate, forbidden, invalid, required, unsupported
from kubekit.apimachinery.objects import clone, condition_of
from kubekit.apimachinery.times import format_age
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, text_column
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import Column, Part, Strategy, selectable_paths
from kubekit.pki.requests import LEGACY_SIGNER, SigningRequest
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.common import items_of, no_rules, one_of

_DECISIONS = ("Approved", "Denied")
_FINAL = (*_DECISIONS, "Failed")


def _conditions(csr: Csr) -> list[CsrCondition]:
    return list(csr.get("status", {}).get("conditions") or ())


def _prepare(write: Write) -> None:
    if write.old is None:  # the approver trusts these to say who asked
        spec = {
            key: value
            for key, value in write.new["spec"].items()
            if key not in ("username", "uid", "groups", "extra")
        }
        write.new["spec"] = spec | clone(write.user.info())
        return
    write.new["spec"] = write.old["spec"]
    for condition in write.new.get("status", {}).get("conditions", ()):
        before = condition_of(write.old, condition.get("type", "")) or {}
        since = before.get("lastTransitionTime") if before.get("status") == condition.get("status") else None
        condition["lastUpdateTime"] = condition.get("lastUpdateTime") or clock.timestamp()
        condition["lastTransitionTime"] = condition.get("lastTransitionTime") or since or clock.timestamp()


def _validate(csr: Csr) -> Errors:
    spec = csr["spec"]
    try:
        SigningRequest.from_api(spec)
    except ValueError as error:
        yield invalid("spec.request", "<request>", str(error))
    if not (usages := spec.get("usages", [])):
        yield required("spec.usages")
    yield from (
        duplicate(f"spec.usages[{index}]", usage)
        for index, usage in enumerate(usages[:100])
        if usage in usages[:index]
    )
    for usage, where in items_of(spec, "usages", "spec"):
        yield from one_of(
            usage, where, *schema_of("certificates.v1.CertificateSigningRequestSpec").fields["usages"].enum
        )
    signer = spec.get("signerName", "")
    domain, _, path = signer.partition("/")
    if signer == LEGACY_SIGNER:
        yield invalid("spec.signerName", signer, "the legacy signerName is not allowed via this API version")
    elif signer and ("." not in domain or names.dns_subdomain(domain) or names.dns_subdomain(path)):
        yield invalid(
            "spec.signerName",
            signer,
            "must be a fully qualified domain and path of the form 'example.com/signer-name'",
        )
    if spec.get("expirationSeconds", 600) < 600:
        complaint = "may not specify a duration less than 600 seconds (10 minutes)"
        yield invalid("spec.expirationSeconds", spec["expirationSeconds"], complaint)


def _take_approval(new: Csr, old: Csr) -> Csr:
    return old | {"metadata": new["metadata"], "status": _with(old.get("status", {}), _conditions(new))}


def _take_status(new: Csr, old: Csr) -> Csr:
    """A signer cannot approve."""
    decisions = [each for each in _conditions(old) if each["type"] in _DECISIONS]
    others = [each for each in _conditions(new) if each.get("type") not in _DECISIONS]
    return old | {"metadata": new["metadata"], "status": _with(new.get("status", {}), decisions + others)}


def _with(status: CsrStatus, conditions: list[CsrCondition]) -> CsrStatus:
    changed: CsrStatus = {"conditions": conditions} if conditions else {}
    if "certificate" in status:
        changed["certificate"] = status["certificate"]
    return changed


def _validate_status(new: Csr, old: Csr) -> Errors:
    types: set[str] = set()
    for index, condition in enumerate(_conditions(new)):
        path = f"status.conditions[{index}]"
        kind = condition.get("type", "")
        statuses = ["True"] if kind in _FINAL else ["False", "True", "Unknown"]
        if not kind:
            yield required(f"{path}.type")
        elif kind in types:
            yield duplicate(f"{path}.type", kind)
        if condition.get("status") not in statuses:
            yield unsupported(f"{path}.status", condition.get("status", ""), statuses)
        types.add(kind)
    if types.issuperset(_DECISIONS):
        yield invalid("status.conditions", "Denied", "Approved and Denied conditions are mutually exclusive")
    for kind in _FINAL:
        if condition_of(old, kind) and kind not in types:
            yield forbidden("status.conditions", f'updates may not remove a condition of type "{kind}"')
    certificate = new.get("status", {}).get("certificate")
    issued = old.get("status", {}).get("certificate")
    if issued and certificate != issued:
        yield forbidden("status.certificate", "updates may not modify existing certificate content")
    elif certificate:
        try:
            x509.load_pem_x509_certificates(base64.b64decode(certificate))
        except (ValueError, x509.InvalidVersion):
            yield invalid(
                "status.certificate", "<certificate data>", "must contain at least one PEM certificate"
            )


def _state(csr: Csr) -> str:
    decision = next((kind for kind in reversed(_DECISIONS) if condition_of(csr, kind)), "Pending")
    failed = condition_of(csr, "Failed")
    issued = csr.get("status", {}).get("certificate")
    return decision + (",Failed" if failed else "") + (",Issued" if issued else "")


def _requested_duration(csr: Csr) -> str:
    return format_age(csr["spec"]["expirationSeconds"]) if "expirationSeconds" in csr["spec"] else NONE


def _strategies(_: ControlPlane) -> Strategies:
    return {
        CERTIFICATE_SIGNING_REQUESTS: Strategy(
            check_name=names.path_segment,
            prepare=_prepare,
            unowned=("spec",),
            validate=_validate,
            selectable=selectable_paths("spec.signerName"),
            selects_by_namespace=False,
            parts={
                "approval": Part(_take_approval, _validate_status),
                "status": Part(_take_status, _validate_status),
            },
            columns=[
                NAME,
                AGE,
                text_column("SignerName", "spec.signerName"),
                text_column("Requestor", "spec.username"),
                Column("RequestedDuration", _requested_duration),
                Column("Condition", _state),
            ],
        )
    }


RULES = KindRules(
    _strategies, checks={"certificates.v1.CertificateSigningRequestSpec": taking_over(no_rules, "usages")}
)
