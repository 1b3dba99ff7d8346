"""Why a client would refuse the certificate in a Secret: it is missing, out of date, or for another name."""

from base64 import b64decode
from collections.abc import Sequence
from datetime import UTC, datetime

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from cryptography.x509.oid import NameOID

from kubekit.api.core_v1 import Secret
from kubekit.api.networking_v1 import Ingress, IngressTLS
from kubekit.api.resources import INGRESSES, SECRETS
from kubekit.apimachinery import clock
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.findings import Finding, kubectl, note, some, verdict
from kubeling.inside.why.references import missing, missing_key


async def why_certificate(
    reader: Reader, namespace: str, name: str, field: str, hosts: Sequence[str] = ()
) -> list[Finding]:
    """`field` names the Secret, whose certificate is shown for `hosts`."""
    findings = await missing(reader, SECRETS, namespace, name, field)
    findings = findings or await missing_key(reader, SECRETS, namespace, name, "tls.crt", field)
    findings = findings or await missing_key(reader, SECRETS, namespace, name, "tls.key", field)
    secret = await reader.find(SECRETS, namespace, name)
    if secret and not findings:
        return _faults_of(secret, hosts)
    for finding in findings:
        create = kubectl(namespace, "create", "secret", "tls", name, "--cert=FILE", "--key=FILE")
        finding.fix = f"Change {field}, or make the Secret with {create}."
    return findings


async def why_tls_secret(reader: Reader, secret: Secret) -> Finding:
    """A Secret does not say which names it is meant for. The Ingresses that use it do."""
    hosts = []
    for ingress in await reader.select(INGRESSES, namespace_of(secret)) or ():
        for tls in ingress["spec"].get("tls", ()):
            if tls.get("secretName") == secret["metadata"]["name"]:
                hosts += hosts_served_with(ingress, tls)
    causes = _faults_of(secret, hosts)
    return verdict(title_of(secret), causes, "holds a valid certificate", "would be refused by clients")


def hosts_served_with(ingress: Ingress, tls: IngressTLS) -> list[str]:
    """The names that clients ask for when they are shown this certificate."""
    ruled = [rule.get("host", "") for rule in ingress["spec"].get("rules", ())]
    serves_any = "" in ruled or "defaultBackend" in ingress["spec"]
    if not tls.get("hosts"):
        # Nothing says which host it is for, unless there is only one choice.
        is_the_only = len(ingress["spec"]["tls"]) == 1 and len(set(ruled)) == 1 and not serves_any
        return ruled[:1] if is_the_only else []
    hosts = []
    for secured in tls["hosts"]:
        hosts += [host for host in ruled if _covers(secured, host)]
        if serves_any or any(_covers(host, secured) for host in ruled):
            hosts.append(secured)
    return hosts


def _faults_of(secret: Secret, hosts: Sequence[str]) -> list[Finding]:
    name = secret["metadata"]["name"]
    create = kubectl(namespace_of(secret), "create", "secret", "tls", name, "--cert=FILE", "--key=FILE")
    replace = f"delete the Secret, and make it again with {create}."
    try:
        certificate = x509.load_pem_x509_certificate(b64decode(secret["data"]["tls.crt"]))
        key = load_pem_private_key(b64decode(secret["data"]["tls.key"]), None)
        is_pair = certificate.public_key() == key.public_key()
        names = _alternative_names(certificate)
    except (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension):
        is_pair = False
    if not is_pair:
        text = f"The Secret {name} does not hold a certificate in PEM with the key that belongs to it."
        return [Finding(text, fix=f"Find the right two files, {replace}")]

    findings = []
    subject = f"The certificate in the Secret {name}"
    now = datetime.fromtimestamp(clock.machine_now(), UTC)
    if now > certificate.not_valid_after_utc:
        text = f"{subject} expired on {certificate.not_valid_after_utc:%Y-%m-%d at %H:%M} UTC."
        findings.append(Finding(text, fix=f"Get a new certificate, {replace}"))
    elif now < certificate.not_valid_before_utc:
        text = f"{subject} is not valid until {certificate.not_valid_before_utc:%Y-%m-%d at %H:%M} UTC."
        findings.append(Finding(text, fix=f"Wait until then. Or get another certificate, {replace}"))
    if hosts and not names:
        names = [str(each.value) for each in certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)]
        findings.append(note(f"{subject} has no subjectAltName. curl does without, but browsers do not."))
    # Of a wildcard host, clients may use only the part that the certificate is for.
    uncovered = [
        host
        for host in dict.fromkeys(hosts)
        if not any(_covers(each, host) or _covers(host, each) for each in names)
    ]
    if uncovered:
        text = f"{subject} is for {some(names) or 'no host'}, but it is shown for {some(uncovered)}."
        findings.append(Finding(text, fix=f"Get a certificate for {some(uncovered)}, {replace}"))
    return findings


def _alternative_names(certificate: x509.Certificate) -> list[str]:
    try:
        extension = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    except x509.ExtensionNotFound:
        return []
    return extension.value.get_values_for_type(x509.DNSName)


def _covers(pattern: str, host: str) -> bool:
    """A wildcard stands for exactly one label."""
    parent = host.lower().partition(".")[2]
    return pattern.lower() in (host.lower(), f"*.{parent}")
