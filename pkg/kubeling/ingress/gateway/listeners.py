"""A Gateway's listeners: whether each can be served, and which routes it takes."""

from dataclasses import dataclass, field

from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.selectors import Selector
from kubekit.component_helpers.ingress import Problem
from kubeling.ingress.gateway.api import GROUP, GatewayObjects
from kubeling.ingress.lookup import Lookup
from kubeling.ingress.model import Route

_HTTP_ROUTE = {"group": GROUP, "kind": "HTTPRoute"}


@dataclass
class GatewayListener:
    spec: Object
    namespace: str
    supported_kinds: list[Object] = field(default_factory=list)
    not_accepted: Problem | None = None
    conflict: Problem | None = None
    bad_kind: Problem | None = None
    bad_certificate: Problem | None = None
    pem: bytes = b""
    # What the HTTPRoutes have brought: their keys, and their routes, each after its rank.
    attached: set[str] = field(default_factory=set)
    routes: list[tuple[tuple[object, ...], Route]] = field(default_factory=list)

    @property
    def hostname(self) -> str:
        return str(self.spec.get("hostname", ""))

    @property
    def is_tls(self) -> bool:
        return bool(self.spec["protocol"] == "HTTPS")

    @property
    def obstacle(self) -> Problem | None:
        """Why it is not served."""
        return self.not_accepted or self.conflict or self.bad_certificate

    def allows(self, route_namespace: str, lookup: Lookup) -> bool:
        if not self.supported_kinds:
            return False
        rule = self.spec.get("allowedRoutes", {}).get("namespaces", {})
        if rule.get("from") == "Selector":
            labels = lookup.namespace_labels(route_namespace)
            return labels is not None and Selector.from_api(rule.get("selector")).matches(labels)
        return rule.get("from") == "All" or route_namespace == self.namespace

    def hosts_shared_with(self, route_hostnames: list[str]) -> list[str]:
        """Of each pair that overlaps, the narrower. An empty one is every host."""
        shared = []
        for theirs in route_hostnames or [""]:
            if _covers(self.hostname, theirs):
                shared.append(theirs)
            elif _covers(theirs, self.hostname):
                shared.append(self.hostname)
        return list(dict.fromkeys(shared))


def _covers(wide: str, narrow: str) -> bool:
    return wide in ("", narrow) or (wide.startswith("*.") and narrow.endswith(wide[1:]))


def host_rank(host: str) -> tuple[bool, int]:
    """Sorts the most specific first."""
    return not host or host.startswith("*"), -len(host)


def read_listeners(gateway: Object, objects: GatewayObjects, lookup: Lookup) -> list[GatewayListener]:
    listeners = [
        GatewayListener(spec, gateway["metadata"]["namespace"]) for spec in gateway["spec"]["listeners"]
    ]
    for listener in listeners:
        protocol = listener.spec["protocol"]
        if protocol not in ("HTTP", "HTTPS"):
            listener.not_accepted = Problem("UnsupportedProtocol", f"{protocol} is neither HTTP nor HTTPS")
            continue
        _read_kinds(listener)
        if listener.is_tls:
            _read_certificate(listener, gateway, objects, lookup)
    usable = [each for each in listeners if not each.not_accepted]
    for listener in usable:
        port = listener.spec["port"]
        if any(other.spec["port"] == port and other.is_tls != listener.is_tls for other in usable):
            listener.conflict = Problem("ProtocolConflict", f"port {port} is to serve both HTTP and HTTPS")
    return listeners


def _read_kinds(listener: GatewayListener) -> None:
    for kind in listener.spec.get("allowedRoutes", {}).get("kinds") or [_HTTP_ROUTE]:
        if {"group": GROUP, **kind} == _HTTP_ROUTE:
            listener.supported_kinds = [_HTTP_ROUTE]
        else:
            listener.bad_kind = Problem(
                "InvalidRouteKinds", f"{kind['kind']} is not served; only HTTPRoute is"
            )


def _read_certificate(
    listener: GatewayListener, gateway: Object, objects: GatewayObjects, lookup: Lookup
) -> None:
    """Of several, the first is shown."""
    references = listener.spec.get("tls", {}).get("certificateRefs", [])
    found = [_certificate_at(each, gateway, objects, lookup) for each in references]
    for each in found or [Problem("InvalidCertificateRef", "tls.certificateRefs is empty")]:
        if isinstance(each, Problem):
            listener.bad_certificate = listener.bad_certificate or each
        else:
            listener.pem = listener.pem or each


def _certificate_at(
    reference: Object, gateway: Object, objects: GatewayObjects, lookup: Lookup
) -> bytes | Problem:
    name = reference["name"]
    namespace = reference.get("namespace", gateway["metadata"]["namespace"])
    if (reference.get("group", ""), reference.get("kind", "Secret")) != ("", "Secret"):
        return Problem("InvalidCertificateRef", f'the certificate "{name}" is not in a Secret')
    if not objects.may_refer(gateway, "Secret", namespace, name):
        return Problem("RefNotPermitted", f'no ReferenceGrant in {namespace} allows the Secret "{name}"')
    found = lookup.certificate(namespace, name)
    return found._replace(reason="InvalidCertificateRef") if isinstance(found, Problem) else found
