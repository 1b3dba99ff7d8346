"""The status that each of the Gateway API's objects is to have. These are pure functions."""

from collections.abc import Iterator, Mapping, Sequence

from kubekit.api.resource import Resource
from kubekit.apimachinery.objects import Object, key_of
from kubekit.component_helpers.ingress import CONTROLLER, Problem
from kubeling.ingress.gateway.api import GATEWAY_CLASSES, GATEWAYS, HTTP_ROUTES, GatewayObjects
from kubeling.ingress.gateway.conditions import condition, raised, stamped
from kubeling.ingress.gateway.listeners import GatewayListener
from kubeling.ingress.gateway.plan import Gateway, GatewayPlan


def changed_statuses(
    objects: GatewayObjects, plan: GatewayPlan, addresses: Mapping[str, Sequence[str]], now: str
) -> Iterator[tuple[Resource[Object], Object]]:
    """Each object whose status must change, with the new one. `addresses` is by the Gateway's key."""
    wanted: list[tuple[Resource[Object], Object, Object]] = []
    for each in objects.classes:
        if key_of(each) in plan.classes:
            before = each.get("status", {})
            accepted = condition("Accepted", plan.classes[key_of(each)])
            conditions = stamped([accepted], before.get("conditions", []), each, now)
            wanted.append((GATEWAY_CLASSES, each, before | {"conditions": conditions}))
    for key, gateway in plan.gateways.items():
        wanted.append((GATEWAYS, gateway.obj, _gateway_status(gateway, addresses.get(key, ()), now)))
    for route in objects.routes:
        parents = _parents_of(route, plan.parents.get(key_of(route), []), now)
        if parents != route.get("status", {}).get("parents", []):
            wanted.append((HTTP_ROUTES, route, {"parents": parents}))
    for resource, obj, status in wanted:
        if status != obj.get("status"):
            yield resource, obj | {"status": status}


def _gateway_status(gateway: Gateway, addresses: Sequence[str], now: str) -> Object:
    before = gateway.obj.get("status", {})
    broken = [each.spec["name"] for each in gateway.listeners if each.obstacle]
    not_valid = Problem("ListenersNotValid", f"these listeners cannot be served: {', '.join(broken)}")
    refusal = gateway.refusal or (not_valid if len(broken) == len(gateway.listeners) else None)
    accepted = raised("Accepted", not_valid) if broken and not refusal else condition("Accepted", refusal)

    waiting = None
    if refusal:
        waiting = refusal._replace(reason="Invalid")
    elif not addresses:
        waiting = Problem("AddressNotAssigned", "its Service in kube-system has no address yet")
    conditions = [accepted, condition("Programmed", waiting)]

    conditions_before = {each["name"]: each["conditions"] for each in before.get("listeners", [])}
    listeners = []
    for each in gateway.listeners:
        name = each.spec["name"]
        own = stamped(_listener_conditions(each, waiting), conditions_before.get(name, []), gateway.obj, now)
        counts = {"supportedKinds": each.supported_kinds, "attachedRoutes": len(each.attached)}
        listeners.append({"name": name, **counts, "conditions": own})
    return {
        "addresses": [{"type": "IPAddress", "value": address} for address in addresses],
        "conditions": stamped(conditions, before.get("conditions", []), gateway.obj, now),
        "listeners": listeners,
    }


def _listener_conditions(listener: GatewayListener, gateway_waiting: Problem | None) -> list[Object]:
    waiting = None
    if listener.obstacle:
        waiting = listener.obstacle._replace(reason="Invalid")
    elif gateway_waiting:
        waiting = gateway_waiting._replace(reason="Pending")
    no_conflict = condition("Conflicted", Problem("NoConflicts", ""))
    return [
        condition("Accepted", listener.not_accepted or listener.conflict),
        condition("Programmed", waiting),
        condition("ResolvedRefs", listener.bad_certificate or listener.bad_kind),
        raised("Conflicted", listener.conflict) if listener.conflict else no_conflict,
    ]


def _parents_of(route: Object, ours: list[tuple[Object, list[Object]]], now: str) -> list[Object]:
    """Other controllers' entries stay, and so does the order, or two controllers would undo each other's writes."""
    left = list(ours)
    parents = []

    def entry(reference: Object, conditions: list[Object], before: list[Object]) -> Object:
        own = stamped(conditions, before, route, now)
        return {"parentRef": reference, "controllerName": CONTROLLER, "conditions": own}

    for old in route.get("status", {}).get("parents", []):
        if old["controllerName"] != CONTROLLER:
            parents.append(old)
        elif found := next((each for each in left if each[0] == old["parentRef"]), None):
            left.remove(found)
            parents.append(entry(*found, old.get("conditions", [])))
    return parents + [entry(*each, []) for each in left]
