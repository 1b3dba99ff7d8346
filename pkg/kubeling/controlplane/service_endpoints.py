"""Where the API server finds a Service: at one of its endpoints.

The server's own host need not run kube-proxy, so a cluster IP may lead nowhere from there. The proxy,
webhooks and aggregated APIs therefore pick an endpoint themselves. Upstream calls this endpoint routing.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from kubekit.api import core_v1, discovery_v1
from kubekit.api.core_v1 import ObjectReference, Pod, Service
from kubekit.api.resources import ENDPOINT_SLICES, ENDPOINTS, PODS
from kubekit.apimachinery import chance
from kubekit.apimachinery.addresses import canonical_ip
from kubekit.apimachinery.errors import ServiceUnavailable
from kubekit.apimachinery.selectors import Selector
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.storage.entry import Entry
from kubekit.apiserver.storage.filter import Filter
from kubeling.controlplane.simulated import HollowNodes, Simulated


class Endpoint(NamedTuple):
    address: str
    port: int
    node_name: str
    reference: ObjectReference


class NoEndpoints(ServiceUnavailable):
    def __init__(self, service_name: str) -> None:
        super().__init__(f'no endpoints available for service "{service_name}"')
        self.reason = ServiceUnavailable.reason


class ServiceEndpoints:
    def __init__(self, api: Api) -> None:
        self._api = api
        self.hollow = HollowNodes(api.cache)

    def pick(self, service: Service, port: str, *, only_pods: bool = False) -> Endpoint:
        """One ready endpoint of a port, which is given by its name or its number. Raises ServiceUnavailable."""
        namespace = service["metadata"]["namespace"]
        name = service["metadata"]["name"]
        candidates = list(self._listed(namespace, name, _port_name(service, port)))
        chance.source().shuffle(candidates)
        any_simulated = False
        for endpoint in candidates:
            pod = self._pod_at(endpoint, namespace)
            if self._is_simulated(endpoint, pod):
                any_simulated = True
            elif pod or not only_pods:
                return endpoint
        if any_simulated:
            raise Simulated(f'the pod behind service "{name}"')
        raise NoEndpoints(name)

    def ready(self, namespace: str, name: str, port_name: str) -> list[Endpoint]:
        """Every ready endpoint that is not simulated."""
        listed = self._listed(namespace, name, port_name)
        return [each for each in listed if not self._is_simulated(each, self._pod_at(each, namespace))]

    def slices_of(self, namespace: str, name: str) -> list[Entry]:
        of_service = Filter(namespace, Selector.from_labels({"kubernetes.io/service-name": name}))
        return self._api.cache.collection(self._api.kind_of(ENDPOINT_SLICES).collection).select(of_service)

    def _listed(self, namespace: str, name: str, port_name: str) -> Iterator[Endpoint]:
        cache = self._api.cache
        slices = self.slices_of(namespace, name)
        for entry in slices:
            yield from _in_slice(cast(discovery_v1.EndpointSlice, entry.decode()), port_name)
        # Endpoints that were written by hand have no slice while no controller manager runs.
        older = cache.collection(self._api.kind_of(ENDPOINTS).collection).get(namespace, name)
        if older and not slices:
            yield from _in_endpoints(cast(core_v1.Endpoints, older.decode()), port_name)

    def _pod_at(self, endpoint: Endpoint, namespace: str) -> Pod | None:
        """The pod that the endpoint names, if it really has that address."""
        pods = self._api.cache.collection(self._api.kind_of(PODS).collection)
        entry = pods.get(namespace, endpoint.reference.get("name", ""))
        if not entry:
            return None
        pod = cast(Pod, entry.decode())
        addresses = [each.get("ip") for each in pod["status"].get("podIPs", ())]
        return pod if endpoint.address in addresses else None

    def _is_simulated(self, endpoint: Endpoint, pod: Pod | None) -> bool:
        if pod and self.hollow.has_pod(pod):
            return True
        return self.hollow.has_node(endpoint.node_name) or self.hollow.has_address(endpoint.address)


def _port_name(service: Service, port: str) -> str:
    if not port.isdigit():
        return port
    for each in service["spec"].get("ports", ()):
        if str(each["port"]) == port:
            return each.get("name", "")
    raise ServiceUnavailable(f'no service port {port} found for service "{service["metadata"]["name"]}"')


def _in_slice(endpoint_slice: discovery_v1.EndpointSlice, port_name: str) -> Iterator[Endpoint]:
    for number in _numbers(endpoint_slice.get("ports") or [], port_name):
        for each in endpoint_slice.get("endpoints") or ():
            if each.get("conditions", {}).get("ready", True):
                yield Endpoint(
                    each["addresses"][0], number, each.get("nodeName", ""), each.get("targetRef", {})
                )


def _in_endpoints(endpoints: core_v1.Endpoints, port_name: str) -> Iterator[Endpoint]:
    for subset in endpoints.get("subsets", ()):
        for number in _numbers(subset.get("ports", []), port_name):
            for each in subset.get("addresses", ()):
                yield Endpoint(
                    canonical_ip(each["ip"]), number, each.get("nodeName", ""), each.get("targetRef", {})
                )


def _numbers(ports: Sequence[core_v1.EndpointPort | discovery_v1.EndpointPort], name: str) -> list[int]:
    return [each["port"] for each in ports if each.get("name", "") == name and "port" in each]
