"""The objects that Ingresses and routes refer to. It notes what was asked for, so that other changes cost nothing."""

import base64
import binascii
from collections.abc import Callable, Mapping, Sequence

from kubekit.api.core_v1 import Namespace, Secret, Service, ServicePort
from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.apimachinery.addresses import ipv4_or_none
from kubekit.apimachinery.objects import join_key, labels_of
from kubekit.component_helpers.ingress import Problem, secret_problem
from kubeling.ingress.certificates import checked_pem
from kubeling.ingress.model import Backend, Endpoint, ServicePortName


class Lookup:
    def __init__(
        self,
        services: Mapping[str, Service],
        secrets: Mapping[str, Secret],
        namespaces: Mapping[str, Namespace],
        slices_of: Callable[[str], Sequence[EndpointSlice]],
    ) -> None:
        # By kind and key. A Service stands for its slices too.
        self.asked: set[tuple[str, str]] = set()
        self._services = services
        self._secrets = secrets
        self._namespaces = namespaces
        self._slices_of = slices_of

    def service(self, namespace: str, name: str) -> Service | None:
        self.asked.add(("Service", join_key(namespace, name)))
        return self._services.get(join_key(namespace, name))

    def secret(self, namespace: str, name: str) -> Secret | None:
        self.asked.add(("Secret", join_key(namespace, name)))
        return self._secrets.get(join_key(namespace, name))

    def namespace_labels(self, name: str) -> Mapping[str, str] | None:
        self.asked.add(("Namespace", name))
        namespace = self._namespaces.get(name)
        return labels_of(namespace) if namespace else None

    def certificate(self, namespace: str, name: str) -> bytes | Problem:
        secret = self.secret(namespace, name)
        if problem := secret_problem(secret, name):
            return problem
        assert secret
        try:
            return checked_pem(*(base64.b64decode(secret["data"][key]) for key in ("tls.crt", "tls.key")))
        except (ValueError, binascii.Error) as error:
            return Problem("InvalidCertificate", f'the Secret "{name}" cannot be used: {error}')

    def endpoints(self, target: ServicePortName) -> frozenset[Endpoint]:
        """The ready ones or, with none, those that are terminating and still serve."""
        ready: set[Endpoint] = set()
        serving: set[Endpoint] = set()
        for part in self._slices_of(target.service):
            ports = [port for port in part.get("ports") or () if port.get("name", "") == target.port]
            number = ports[0].get("port", 0) if ports else 0
            if part["addressType"] != "IPv4" or not 0 < number < 65536:
                continue
            for entry in part.get("endpoints") or ():
                # Further addresses are of the same endpoint.
                address = ipv4_or_none(next(iter(entry.get("addresses") or ()), ""))
                if not address:
                    continue
                endpoint = Endpoint(address, number)
                conditions = entry.get("conditions", {})
                if conditions.get("ready", True):
                    ready.add(endpoint)
                elif conditions.get("serving") and conditions.get("terminating"):
                    serving.add(endpoint)
        return frozenset(ready or serving)


def backend_for(namespace: str, service: str, port: ServicePort) -> Backend:
    target = ServicePortName(join_key(namespace, service), port.get("name", ""))
    return Backend(target, speaks_http2=port.get("appProtocol") == "kubernetes.io/h2c")
