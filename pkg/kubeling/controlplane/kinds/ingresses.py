"""Ingresses. kube-ingress serves them."""

import re
from collections.abc import Iterator

from kubekit.api.networking_v1 import HTTPIngressPath, Ingress, IngressBackend, IngressSpec
from kubekit.api.resources import INGRESSES
from kubekit.apimachinery import names
from kubekit.apimachinery.addresses import parse_ip
from kubekit.apimachinery.field_errors import Errors, invalid
from kubekit.apimachinery.objects import annotations_of
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, joined, text_column
from kubekit.apiserver.registry.checks import TakingOver, taking_over
from kubekit.apiserver.registry.strategy import Column, Strategy, spec_of, status_checked_by
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.networking import (
    balancer_addresses,
    balancer_warnings,
    check_balancer,
    check_object_reference,
    host_name,
)
from kubeling.validation.common import fields, holds, if_present, items_of, port_name, port_number

_CLASS_ANNOTATION = "kubernetes.io/ingress.class"


def _host_or_wildcard(host: str) -> str | None:
    if len(host) > 253:
        return "must be no more than 253 characters"
    return names.dns_subdomain(host.removeprefix("*."))


def _check_spec(spec: IngressSpec, path: str) -> Errors:
    if "rules" not in spec and "defaultBackend" not in spec:
        yield invalid(path, spec, "either `defaultBackend` or `rules` must be specified")
    yield from if_present(ingressClassName=names.dns_subdomain)(spec, path)
    for rule, where in items_of(spec, "rules", path):
        yield from fields(host=host_name if parse_ip(rule.get("host", "")) else _host_or_wildcard)(
            rule, where
        )


def _check_path(route: HTTPIngressPath, path: str) -> Errors:
    text = route.get("path", "")
    if route.get("pathType") == "ImplementationSpecific" and not text:
        return
    if route.get("pathType") in ("Exact", "Prefix", "ImplementationSpecific") and not text.startswith("/"):
        yield invalid(f"{path}.path", text, "must be an absolute path")
    if route.get("pathType") in ("Exact", "Prefix") and re.search(r"//|/\.\.?(?:/|\Z)|%2[fF]", text):
        yield invalid(f"{path}.path", text, "must not have an empty segment, '.', '..' or '%2f'")


def _check_backend(backend: IngressBackend, path: str) -> Errors:
    if len(backend) != 1:
        yield invalid(path, backend, "must have exactly one of service and resource")
    elif "resource" in backend:
        yield from check_object_reference(backend["resource"], f"{path}.resource")
    else:
        service = backend["service"]
        yield from holds(names.dns_1035_label, service["name"], f"{path}.service.name")
        if len(service["port"]) != 1:
            yield invalid(path, service["port"], "the port must have exactly one of name and number")
        else:
            yield from fields(name=port_name, number=port_number)(service["port"], f"{path}.service.port")


def _validate_creation(ingress: Ingress) -> Errors:
    annotated = annotations_of(ingress).get(_CLASS_ANNOTATION)
    if annotated is not None and ingress["spec"].get("ingressClassName", annotated) != annotated:
        yield invalid(f"annotations.{_CLASS_ANNOTATION}", annotated, "must match `ingressClassName`")


def _warn(write: Write) -> Iterator[str]:
    if write.subresource:
        yield from balancer_warnings(write.new["status"])
    elif (
        not write.old
        and _CLASS_ANNOTATION in annotations_of(write.new)
        and "ingressClassName" not in write.new["spec"]
    ):
        yield f"the annotation {_CLASS_ANNOTATION} is deprecated; use spec.ingressClassName instead"


def _hosts(ingress: Ingress) -> str:
    return joined((rule["host"] for rule in ingress["spec"].get("rules", ()) if "host" in rule), "*")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        INGRESSES: Strategy(
            columns=[
                NAME,
                text_column("Class", "spec.ingressClassName", NONE),
                Column("Hosts", _hosts),
                Column("Address", lambda ingress: joined(balancer_addresses(ingress), "")),
                Column("Ports", lambda ingress: "80, 443" if "tls" in ingress["spec"] else "80"),
                AGE,
            ],
            generation_of=spec_of,
            validate_creation=_validate_creation,
            warn=_warn,
            parts=status_checked_by(check_balancer),
        )
    }


RULES = KindRules(
    _strategies,
    checks={
        "networking.v1.IngressSpec": _check_spec,
        "networking.v1.IngressTLS": fields(hosts=_host_or_wildcard, secretName=names.dns_subdomain),
        "networking.v1.HTTPIngressPath": TakingOver(
            _check_path, lambda route: () if "pathType" in route else ["backend"]
        ),
        "networking.v1.IngressBackend": taking_over(_check_backend),
    },
)
