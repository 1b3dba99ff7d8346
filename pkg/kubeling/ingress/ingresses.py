"""From all our Ingresses to two listeners, for HTTP and for HTTPS. This is a pure function.

They share one address, so their rules are merged. Where two ask for the same thing, the older has it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from kubekit.api.networking_v1 import HTTPIngressPath, Ingress, IngressBackend
from kubekit.apimachinery.objects import key_of
from kubekit.component_helpers.ingress import (
    Problem,
    is_host,
    is_servable,
    paths_of,
    port_behind,
    problems_of,
)
from kubeling.ingress.lookup import Lookup, backend_for
from kubeling.ingress.model import Backend, Certificate, Listener, Match, route_to

_UNAVAILABLE = Backend(status=503)


@dataclass
class IngressPlan:
    listeners: list[Listener] = field(default_factory=list)
    # By the Ingress's key.
    problems: dict[str, list[Problem]] = field(default_factory=dict)


def plan_ingresses(ingresses: Iterable[Ingress], lookup: Lookup) -> IngressPlan:
    oldest_first = sorted(ingresses, key=lambda each: (each["metadata"]["creationTimestamp"], key_of(each)))
    plan = IngressPlan()
    paths: dict[Match, Backend] = {}
    certificates: dict[str, bytes] = {}
    for ingress in oldest_first:
        namespace = ingress["metadata"]["namespace"]
        problems = [
            *problems_of(ingress, partial(lookup.service, namespace), partial(lookup.secret, namespace)),
            *_add_paths(ingress, lookup, paths),
            *_add_certificates(ingress, lookup, certificates),
        ]
        plan.problems[key_of(ingress)] = list(dict.fromkeys(problems))
    if oldest_first:
        routes = tuple(
            route_to(match, backends[match])
            for backends in (paths, _default_backends(oldest_first, lookup))
            for match in sorted(backends, key=_precedence)
        )
        shown = tuple(Certificate(host, pem) for host, pem in certificates.items())
        plan.listeners = [Listener(80, routes), Listener(443, routes, is_tls=True, certificates=shown)]
    return plan


def _precedence(match: Match) -> tuple[object, ...]:
    """A host, then a wildcard, then no host. Within each the longest path, and an exact one before a prefix."""
    return not match.host, match.host.startswith("*"), match.host, -len(match.path), not match.is_exact


def _add_paths(ingress: Ingress, lookup: Lookup, paths: dict[Match, Backend]) -> list[Problem]:
    problems = []
    for host, path in paths_of(ingress):
        if is_host(host) and is_servable(path.get("path", "")):
            backend = _backend_of(ingress, path["backend"], lookup)
            if paths.setdefault(_match_of(host, path), backend) != backend:
                where = f"{host or '*'}{path.get('path', '')[:200]}"
                problems.append(Problem("PathConflict", f"an earlier rule or an older Ingress has {where}"))
    return problems


def _match_of(host: str, path: HTTPIngressPath) -> Match:
    """`ImplementationSpecific` is a prefix too."""
    is_exact = path.get("pathType") == "Exact"
    text = path.get("path", "/")
    return Match(host, one_label_only=True, path=text if is_exact else text.rstrip("/"), is_exact=is_exact)


def _backend_of(ingress: Ingress, backend: IngressBackend, lookup: Lookup) -> Backend:
    """A broken one keeps its path, or its requests would go to some other backend."""
    namespace = ingress["metadata"]["namespace"]
    port = port_behind(backend, partial(lookup.service, namespace))
    if isinstance(port, Problem):
        return _UNAVAILABLE
    return backend_for(namespace, backend["service"]["name"], port)


def _default_backends(oldest_first: list[Ingress], lookup: Lookup) -> dict[Match, Backend]:
    """Each is for its Ingress's hosts. One is also for all others: by choice, that of an Ingress without rules."""
    defaults: dict[Match, Backend] = {}
    for ingress in sorted(oldest_first, key=lambda each: bool(each["spec"].get("rules"))):
        if default := ingress["spec"].get("defaultBackend"):
            backend = _backend_of(ingress, default, lookup)
            for host in filter(is_host, [*_hosts_of(ingress), ""]):
                defaults.setdefault(Match(host, one_label_only=True), backend)
    return defaults


def _hosts_of(ingress: Ingress) -> list[str]:
    return [rule.get("host", "") for rule in ingress["spec"].get("rules", [])]


def _add_certificates(ingress: Ingress, lookup: Lookup, certificates: dict[str, bytes]) -> list[Problem]:
    problems = []
    # An entry without hosts is for those that the others leave.
    for tls in sorted(ingress["spec"].get("tls", []), key=lambda each: not each.get("hosts")):
        if not tls.get("secretName"):
            continue
        pem = lookup.certificate(ingress["metadata"]["namespace"], tls["secretName"])
        if isinstance(pem, Problem):
            problems.append(pem)
            continue
        for host in filter(is_host, tls.get("hosts") or _hosts_of(ingress) or [""]):
            if certificates.setdefault(host, pem) != pem and tls.get("hosts"):
                message = f"an earlier entry or an older Ingress has another certificate for {host}"
                problems.append(Problem("CertificateConflict", message))
    return problems
