"""An HTTPRoute's rules, as routes of the model."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.times import parse_duration
from kubekit.component_helpers.ingress import Problem, is_servable, port_of
from kubeling.ingress.gateway.api import GatewayObjects
from kubeling.ingress.gateway.filters import Unsupported, pairs_of, steps_of
from kubeling.ingress.lookup import Lookup, backend_for
from kubeling.ingress.model import Backend, Match, Route, route_to

# What the API's experimental channel adds to a rule.
_NOT_SERVED = ("retry", "sessionPersistence")


@dataclass
class Rules:
    """Those of one HTTPRoute, for one listener. The routes have no host yet."""

    routes: list[Route] = field(default_factory=list)
    # For each rule that we cannot follow.
    unsupported: list[str] = field(default_factory=list)


def read_rules(route: Object, listener: Object, objects: GatewayObjects, lookup: Lookup) -> Rules:
    read = Rules()
    for number, rule in enumerate(route["spec"].get("rules", [])):
        complaints = []
        for written in rule.get("matches") or [{}]:
            match = None
            try:
                match = _match_of(written)
                backends = tuple(_backends_of(route, rule, match, listener, objects, lookup))
                read.routes.append(Route(match, backends))
            except Unsupported as error:
                complaints.append(f"Dropped Rule {number}: {error}")
                if match:  # the filter may be there to guard these requests, so no other rule gets them
                    read.routes.append(route_to(match, Backend(status=500)))
        read.unsupported += complaints[:1]
    return read


def match_rank(match: Match) -> tuple[object, ...]:
    """Sorts first the match that the API gives precedence."""
    return not match.is_exact, -len(match.path), not match.method, -len(match.headers), -len(match.query)


def _match_of(written: Object) -> Match:
    path = written.get("path", {})
    kind = path.get("type", "PathPrefix")
    value = path.get("value", "/")
    if kind not in ("Exact", "PathPrefix") or not is_servable(value):
        raise Unsupported(f"the {kind} path {value[:80]!r} is not supported")
    return Match(
        path=value if kind == "Exact" else value.rstrip("/"),
        is_exact=kind == "Exact",
        method=written.get("method", ""),
        headers=pairs_of(written.get("headers", [])),
        query=pairs_of(written.get("queryParams", []), ignore_case=False),
    )


def _backends_of(
    route: Object, rule: Object, match: Match, listener: Object, objects: GatewayObjects, lookup: Lookup
) -> Iterator[tuple[Backend, int]]:
    """The share of a backend that cannot be found gets 500."""
    for name in _NOT_SERVED:
        if name in rule:
            raise Unsupported(f"{name} is not supported")
    steps = tuple(steps_of(rule.get("filters", []), match, listener))
    references = [each for each in rule.get("backendRefs", []) if each.get("weight", 1) > 0]
    if not references:
        yield Backend(steps=steps), 1
    for reference in references:
        found = _resolve(route, reference, objects, lookup)
        backend = Backend() if isinstance(found, Problem) else found
        own_steps = tuple(steps_of(reference.get("filters", []), match, listener))
        yield (
            replace(backend, steps=steps + own_steps, timeout_ms=_timeout_of(rule)),
            reference.get("weight", 1),
        )


def _timeout_of(rule: Object) -> int | None:
    """The shorter of the two. 0 is no limit."""
    given = [round(parse_duration(text) * 1000) for text in rule.get("timeouts", {}).values()]
    return min(filter(None, given), default=0) if given else None


def unresolved_reference(route: Object, objects: GatewayObjects, lookup: Lookup) -> Problem | None:
    for rule in route["spec"].get("rules", []):
        for reference in rule.get("backendRefs", []):
            if isinstance(found := _resolve(route, reference, objects, lookup), Problem):
                return found
    return None


def _resolve(route: Object, reference: Object, objects: GatewayObjects, lookup: Lookup) -> Backend | Problem:
    name = reference["name"]
    namespace = reference.get("namespace", route["metadata"]["namespace"])
    if (reference.get("group", ""), reference.get("kind", "Service")) != ("", "Service"):
        return Problem("InvalidKind", f'the backend "{name}" is not a Service')
    if not objects.may_refer(route, "Service", namespace, name):
        return Problem("RefNotPermitted", f'no ReferenceGrant in {namespace} allows the Service "{name}"')
    port = port_of(lookup.service(namespace, name), name, reference.get("port"))
    if isinstance(port, Problem):
        return port._replace(reason="BackendNotFound")
    return backend_for(namespace, name, port)
