"""From the Gateway API's objects to listeners of the model, and to what each object is to be told. Pure functions.

A Gateway and an HTTPRoute must choose each other: the route names the Gateway as a parent, and a listener allows
the route's namespace and shares a host name with it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from kubekit.apimachinery.objects import Object, join_key, key_of
from kubekit.component_helpers.ingress import CONTROLLER, Problem
from kubeling.ingress.gateway.api import GROUP, GatewayObjects, by_age
from kubeling.ingress.gateway.conditions import condition, raised
from kubeling.ingress.gateway.listeners import GatewayListener, host_rank, read_listeners
from kubeling.ingress.gateway.rules import match_rank, read_rules, unresolved_reference
from kubeling.ingress.lookup import Lookup
from kubeling.ingress.model import Backend, Certificate, Listener, Match, Route, route_to

_NO_PARAMETERS = Problem("InvalidParameters", "this controller takes no parametersRef")


@dataclass
class Gateway:
    obj: Object
    listeners: list[GatewayListener]
    refusal: Problem | None

    def served(self) -> Iterator[Listener]:
        """One for each port."""
        working = [] if self.refusal else [each for each in self.listeners if not each.obstacle]
        working.sort(key=lambda each: host_rank(each.hostname))
        for port in sorted({each.spec["port"] for each in working}):
            sharing = [each for each in working if each.spec["port"] == port]
            routes = tuple(route for each in sharing for route in _routes_of(each))
            certificates = tuple(Certificate(each.hostname, each.pem) for each in sharing if each.is_tls)
            yield Listener(port, routes, sharing[0].is_tls, certificates)


def _routes_of(listener: GatewayListener) -> Iterator[Route]:
    """A request belongs to the listener with the most specific host name, even if no route there matches it."""
    for _, route in sorted(listener.routes, key=lambda ranked: ranked[0]):
        yield route
    yield route_to(Match(listener.hostname), Backend(status=404))


@dataclass
class GatewayPlan:
    # Our classes by name, each with why it is not accepted.
    classes: dict[str, Problem | None] = field(default_factory=dict)
    gateways: dict[str, Gateway] = field(default_factory=dict)
    # By the route's key: each reference to one of our Gateways, with its conditions.
    parents: dict[str, list[tuple[Object, list[Object]]]] = field(default_factory=dict)


def plan_gateways(objects: GatewayObjects, lookup: Lookup) -> GatewayPlan:
    plan = GatewayPlan()
    for each in objects.classes:
        if each["spec"]["controllerName"] == CONTROLLER:
            plan.classes[key_of(each)] = _NO_PARAMETERS if "parametersRef" in each["spec"] else None
    for each in sorted(objects.gateways, key=by_age):
        class_name = each["spec"]["gatewayClassName"]
        if class_name in plan.classes:
            refusal = plan.classes[class_name] or _refusal_of(each["spec"])
            plan.gateways[key_of(each)] = Gateway(each, read_listeners(each, objects, lookup), refusal)
    # The oldest first: of two rules of equal rank, the one that was attached first wins.
    for route in sorted(objects.routes, key=by_age):
        for reference in route["spec"].get("parentRefs", []):
            namespace = reference.get("namespace", route["metadata"]["namespace"])
            gateway = plan.gateways.get(join_key(namespace, reference["name"]))
            if gateway and (reference.get("group", GROUP), reference.get("kind", "Gateway")) == (
                GROUP,
                "Gateway",
            ):
                conditions = _attach(route, reference, gateway, objects, lookup)
                conditions.append(condition("ResolvedRefs", unresolved_reference(route, objects, lookup)))
                plan.parents.setdefault(key_of(route), []).append((reference, conditions))
    return plan


def _refusal_of(spec: Object) -> Problem | None:
    if "parametersRef" in spec.get("infrastructure", {}):
        return _NO_PARAMETERS
    if any(
        each.get("value") or each.get("type", "IPAddress") != "IPAddress"
        for each in spec.get("addresses", [])
    ):
        return Problem("UnsupportedAddress", "a Gateway cannot choose its address")
    if spec.get("tls"):
        return Problem("Invalid", "spec.tls, for client certificates, is not supported")
    return None


def _attach(
    route: Object, reference: Object, gateway: Gateway, objects: GatewayObjects, lookup: Lookup
) -> list[Object]:
    """Gives the route's rules to the listeners that take it, and returns the conditions that say how it went."""
    listeners = _listeners_for(route, reference, gateway, lookup)
    if isinstance(listeners, Problem):
        return [condition("Accepted", listeners)]
    read = [read_rules(route, listener.spec, objects, lookup) for listener in listeners]
    unsupported = read[0].unsupported
    is_accepted = not unsupported or len(unsupported) < len(route["spec"]["rules"])
    for listener, rules in zip(listeners, read, strict=True):
        if is_accepted:
            listener.attached.add(key_of(route))
        for host in listener.hosts_shared_with(route["spec"].get("hostnames", [])):
            for each in rules.routes:
                rank = host_rank(host), match_rank(each.match)
                listener.routes.append((rank, replace(each, match=replace(each.match, host=host))))
    if not unsupported:
        return [condition("Accepted", None)]
    problem = Problem("UnsupportedValue", "; ".join(unsupported))
    if is_accepted:
        return [condition("Accepted", None), raised("PartiallyInvalid", problem)]
    return [condition("Accepted", problem)]


def _listeners_for(
    route: Object, reference: Object, gateway: Gateway, lookup: Lookup
) -> list[GatewayListener] | Problem:
    named = [
        each
        for each in gateway.listeners
        if reference.get("sectionName") in (None, each.spec["name"])
        and reference.get("port") in (None, each.spec["port"])
    ]
    if not named:
        return Problem("NoMatchingParent", "the Gateway has no listener of that name and port")
    allowing = [each for each in named if each.allows(route["metadata"]["namespace"], lookup)]
    if not allowing:
        return Problem("NotAllowedByListeners", "no listener allows HTTPRoutes from this namespace")
    sharing = [each for each in allowing if each.hosts_shared_with(route["spec"].get("hostnames", []))]
    return sharing or Problem("NoMatchingListenerHostname", "no listener has one of the route's host names")
