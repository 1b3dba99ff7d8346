"""How EndpointSlices belong to Services."""

from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.apimachinery.objects import labels_of


def service_of(endpoint_slice: EndpointSlice) -> list[str]:
    """The Service's key, if there is one. Made to be an informer's index."""
    name = labels_of(endpoint_slice).get("kubernetes.io/service-name")
    return [f"{endpoint_slice['metadata']['namespace']}/{name}"] if name else []
