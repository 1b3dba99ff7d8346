"""No controller approves a kubelet's serving certificate, since none can know whose an address is. The lab does."""

from collections.abc import Callable

from kubekit.api.certificates_v1 import CertificateSigningRequest as Csr
from kubekit.api.resources import CERTIFICATE_SIGNING_REQUESTS as REQUESTS
from kubekit.apimachinery.objects import key_of
from kubekit.apimachinery.tasks import run_all
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubekit.client.workqueue import WorkQueue
from kubekit.component_helpers.identities import node_of
from kubekit.component_helpers.signing_requests import is_pending, with_condition
from kubekit.pki.requests import KUBELET_SERVING_SIGNER, SigningRequest, misfit

# Of a node's name; None if the lab has no such node.
AddressOf = Callable[[str], str | None]


async def approve_serving_certificates(client: Client, address_of: AddressOf) -> None:
    requests = Informer(client, REQUESTS, fields=f"spec.signerName={KUBELET_SERVING_SIGNER}")
    queue = WorkQueue[str]("serving-certificates")
    requests.on_change(lambda _, new: queue.add(key_of(new)) if new else None)

    async def decide(name: str) -> None:
        csr = requests.get("", name)
        if csr and is_pending(csr) and asks_for_itself(csr, address_of):
            approved = with_condition(
                csr, "Approved", "LabNode", "A node of the lab asks for its own name and address"
            )
            await client.update(REQUESTS, approved, "approval")

    await run_all(requests.run(), queue.run(decide))


def asks_for_itself(csr: Csr, address_of: AddressOf) -> bool:
    spec = csr["spec"]
    node = node_of(spec.get("username", ""), spec.get("groups", ()))
    request = SigningRequest.from_api(spec)
    return bool(
        node
        and (address := address_of(node))
        and request.common_name == spec["username"]
        and set(request.hosts) <= {node, address}
        and not misfit(KUBELET_SERVING_SIGNER, request, spec.get("usages", ()))
    )
