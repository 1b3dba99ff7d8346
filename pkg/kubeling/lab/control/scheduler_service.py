"""The Service through which the API server finds the schedulers, to ask what they made of a pod."""

from collections.abc import Iterator
from typing import Any

from kubekit.api.resource import Resource
from kubekit.api.resources import ENDPOINT_SLICES, SERVICES
from kubekit.apimachinery.objects import Object
from kubeling.lab.folder.spec import LabSpec
from kubeling.lab.programs.members import members_of


def scheduler_objects(spec: LabSpec) -> Iterator[tuple[Resource[Any], Object]]:
    metadata = {"namespace": "kube-system", "name": "kube-scheduler"}
    members = members_of(spec)
    if not spec.namespaced:  # they are on the loopback, where an endpoint may not be
        ports = [{"name": each.name, "port": each.port("kube-scheduler")} for each in members]
        alias = {"type": "ExternalName", "externalName": "127.0.0.1", "ports": ports}
        yield SERVICES, {"metadata": metadata, "spec": alias}
        return
    ports = [{"name": "https", "port": members[0].port("kube-scheduler"), "protocol": "TCP"}]
    yield SERVICES, {"metadata": metadata, "spec": {"clusterIP": "None", "ports": ports}}
    labels = {
        "kubernetes.io/service-name": "kube-scheduler",
        "endpointslice.kubernetes.io/managed-by": "kubeling.io",
    }
    endpoints = [{"addresses": [each.address], "conditions": {"ready": True}} for each in members]
    content = {"addressType": "IPv4", "ports": ports, "endpoints": endpoints}
    yield ENDPOINT_SLICES, {"metadata": metadata | {"labels": labels}, **content}
