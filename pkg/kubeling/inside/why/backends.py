"""What an Ingress and a route both lead to: a port of a Service, and a certificate."""

from base64 import b64decode

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from kubekit.api.resources import PODS, SECRETS, SERVICES
from kubeling.inside.reader import Reader, title_of
from kubeling.inside.why.endpoints import selected_by
from kubeling.inside.why.findings import Finding, kubectl, some
from kubeling.inside.why.passage import passage
from kubeling.inside.why.policies import party_for, program_party
from kubeling.inside.why.ports import number_of
from kubeling.inside.why.references import missing, missing_key
from kubeling.inside.why.services import why_service


async def why_certificate(reader: Reader, namespace: str, name: str, field: str) -> list[Finding]:
    findings = await missing(reader, SECRETS, namespace, name, field)
    findings = findings or await missing_key(reader, SECRETS, namespace, name, "tls.crt", field)
    findings = findings or await missing_key(reader, SECRETS, namespace, name, "tls.key", field)
    secret = await reader.find(SECRETS, namespace, name)
    if secret and not findings and not _is_pair(secret["data"]["tls.crt"], secret["data"]["tls.key"]):
        findings = [
            Finding(f"The Secret {name} does not hold a certificate in PEM with the key that belongs to it.")
        ]
    for finding in findings:
        create = kubectl(namespace, "create", "secret", "tls", name, "--cert=FILE", "--key=FILE")
        finding.fix = f"Change {field}, or make the Secret with {create}."
    return findings


def _is_pair(certificate: str, key: str) -> bool:
    try:
        public = x509.load_pem_x509_certificate(b64decode(certificate)).public_key()
        return public == load_pem_private_key(b64decode(key), None).public_key()
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return False


async def why_backend(
    reader: Reader, namespace: str, name: str, port: int | str | None, field: str, through_our_proxy: bool
) -> list[Finding]:
    service = await reader.find(SERVICES, namespace, name)
    if not service:
        return await missing(reader, SERVICES, namespace, name, f"{field}.name")
    ports = service["spec"].get("ports", [])
    chosen = next((each for each in ports if port in (each["port"], each.get("name"))), None)
    if not chosen and service["spec"].get("type") != "ExternalName":
        offered = some(
            f"{each['port']} ({each['name']})" if "name" in each else str(each["port"]) for each in ports
        )
        text = f"It sends to port {port} of {title_of(service)}, but that Service has {offered or 'no port'}."
        return [
            Finding(
                text, fix=f"Change {field}.port to {ports[0]['port'] if ports else 'a port of the Service'}."
            )
        ]
    if not (of_service := await why_service(reader, service)).healthy:
        return [of_service]
    pods = selected_by(service, await reader.select(PODS, namespace) or ())
    if through_our_proxy and chosen and pods and (target := number_of(chosen["targetPort"], "TCP", pods[0])):
        proxy = await program_party(reader, "kube-ingress")
        steps = await passage(reader, proxy, await party_for(reader, pods[0]), target, "TCP")
        if blocked := [step for step in steps if not step.healthy]:
            return [Finding(f"The proxy may not connect to the pods of {title_of(service)}.", blocked)]
    return []
