"""The Service through which pods reach kube-dns, which runs beside the control plane and not in a pod."""

from collections.abc import Iterator, Sequence
from typing import Any

from kubekit.api.resource import Resource
from kubekit.api.resources import ENDPOINT_SLICES, SERVICES
from kubekit.apimachinery.objects import Object

_PORTS = [{"name": "dns", "port": 53, "protocol": "UDP"}, {"name": "dns-tcp", "port": 53, "protocol": "TCP"}]


def dns_objects(cluster_ip: str, servers: Sequence[str]) -> Iterator[tuple[Resource[Any], Object]]:
    metadata = {"namespace": "kube-system", "name": "kube-dns"}
    labels = {"k8s-app": "kube-dns", "kubernetes.io/cluster-service": "true", "kubernetes.io/name": "KubeDNS"}
    yield (
        SERVICES,
        {"metadata": metadata | {"labels": labels}, "spec": {"clusterIP": cluster_ip, "ports": _PORTS}},
    )
    labels = {
        "kubernetes.io/service-name": "kube-dns",
        "endpointslice.kubernetes.io/managed-by": "kubeling.io",
    }
    endpoints = [{"addresses": [address], "conditions": {"ready": True}} for address in servers]
    content = {"addressType": "IPv4", "ports": _PORTS, "endpoints": endpoints}
    yield ENDPOINT_SLICES, {"metadata": metadata | {"labels": labels}, **content}
