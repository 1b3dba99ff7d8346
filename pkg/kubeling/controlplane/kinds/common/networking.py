"""What Services, their endpoints and Ingresses have in common."""

from collections.abc import Iterator

from kubekit.api.core_v1 import Service
from kubekit.api.networking_v1 import Ingress
from kubekit.apimachinery import names
from kubekit.apimachinery.addresses import parse_ip
from kubekit.apimachinery.field_errors import Errors, required
from kubekit.apimachinery.objects import AnyObject
from kubekit.apiserver.endpoints.tables import joined
from kubeling.validation.addresses import ip_warnings
from kubeling.validation.common import fields, if_present, items_of, needs, port_number, unique

_SHOWN = 3
check_port = if_present(name=names.dns_label, port=port_number, appProtocol=names.qualified_name)


def check_named_ports(owner: AnyObject, path: str) -> Errors:
    ports = owner.get("ports") or ()
    yield from unique(ports, "name", f"{path}.ports")
    for index, port in enumerate(ports if len(ports) > 1 else ()):
        if "name" not in port:
            yield required(f"{path}.ports[{index}].name")


def check_balancer(status: AnyObject, path: str) -> Errors:
    for ingress, where in items_of(status.get("loadBalancer", {}), "ingress", f"{path}.loadBalancer"):
        yield from fields(ip=names.ip_address, hostname=host_name)(ingress, where)


def check_object_reference(reference: AnyObject, path: str) -> Errors:
    yield from needs(reference, path, "kind", "name")
    yield from if_present(apiGroup=names.dns_subdomain, kind=names.path_segment, name=names.path_segment)(
        reference, path
    )


def host_name(name: str) -> str | None:
    return "is an IP address, where a host name is needed" if parse_ip(name) else names.dns_subdomain(name)


def balancer_warnings(status: AnyObject) -> Iterator[str]:
    for ingress, where in items_of(status.get("loadBalancer", {}), "ingress", "status.loadBalancer"):
        yield from ip_warnings(ingress.get("ip", ""), where)


def is_api_service(obj: AnyObject) -> bool:
    """An API server that runs by itself may well be on a loopback address."""
    return (obj["metadata"].get("namespace"), obj["metadata"].get("name")) == ("default", "kubernetes")


def first_few(items: list[str], absent: str) -> str:
    more = f" + {len(items) - _SHOWN} more..." if len(items) > _SHOWN else ""
    return joined(items[:_SHOWN], absent) + more


def balancer_addresses(obj: Service | Ingress) -> list[str]:
    ingresses = obj.get("status", {}).get("loadBalancer", {}).get("ingress", ())
    return sorted({ingress.get("ip") or ingress.get("hostname", "") for ingress in ingresses} - {""})
