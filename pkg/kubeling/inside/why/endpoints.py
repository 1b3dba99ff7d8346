"""Reading a Service's endpoints."""

from collections.abc import Iterable

from kubekit.api.core_v1 import Pod, Service
from kubekit.api.discovery_v1 import Endpoint, EndpointSlice
from kubekit.api.resources import ENDPOINT_SLICES
from kubekit.apimachinery.objects import labels_of
from kubekit.apimachinery.selectors import Selector
from kubekit.component_helpers.pods import is_ready
from kubeling.inside.reader import Reader, namespace_of


def endpoints_of(slices: Iterable[EndpointSlice]) -> list[Endpoint]:
    return [endpoint for each in slices for endpoint in each.get("endpoints") or ()]


def is_serving(endpoint: Endpoint) -> bool:
    return bool((endpoint.get("conditions") or {}).get("ready", True))


def identity_of(endpoint: Endpoint) -> str:
    """One pod can be in several slices: for each kind of address, for each set of ports, and while it is moved."""
    return endpoint.get("targetRef", {}).get("name") or endpoint["addresses"][0]


async def slices_of(reader: Reader, service: Service) -> list[EndpointSlice] | None:
    label = f"kubernetes.io/service-name={service['metadata']['name']}"
    return await reader.select(ENDPOINT_SLICES, namespace_of(service), labels=label)


def selected_by(service: Service, pods: Iterable[Pod]) -> list[Pod]:
    """The ready ones first."""
    selector = service["spec"].get("selector")
    selected = [pod for pod in pods if selector and Selector.from_labels(selector).matches(labels_of(pod))]
    return sorted(selected, key=lambda pod: not is_ready(pod))
