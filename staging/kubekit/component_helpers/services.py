"""How EndpointSlices belong to Services."""

from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.apimachinery.objects import labels_of

# On a LoadBalancer Service in kube-system whose endpoints are the control planes' hosts. The balancer then goes
# straight to them, and not through a node, which would hide the client. The value is the port of their /healthz.
TO_CONTROL_PLANES = "kubeling.io/control-plane-health-port"


def service_of(endpoint_slice: EndpointSlice) -> list[str]:
    """The Service's key, if there is one. Made to be an informer's index."""
    name = labels_of(endpoint_slice).get("kubernetes.io/service-name")
    return [f"{endpoint_slice['metadata']['namespace']}/{name}"] if name else []
