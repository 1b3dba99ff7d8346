"""Why a route of the Gateway API, or its Gateway, does not answer."""

from kubekit.apimachinery.objects import Object
from kubekit.component_helpers.ingress import CONTROLLER
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.backends import why_backend, why_certificate
from kubeling.inside.why.findings import Finding, closest, instead, some, told, verdict
from kubeling.inside.why.references import missing, missing_of_kind, resource_of

_GATEWAY_API = "gateway.networking.k8s.io"
# By the reason in a condition of the Gateway API.
_FIXES = {
    "NoMatchingListenerHostname": "Change spec.hostnames, or the hostname of the Gateway's listener.",
    "NoMatchingParent": "Change the sectionName or the port in spec.parentRefs to a listener's.",
    "NotAllowedByListeners": "Set allowedRoutes.namespaces.from to All in the Gateway's listener, or move the route.",
    "Pending": "Start the controller that the GatewayClass names, or change spec.gatewayClassName.",
    "RefNotPermitted": "Create a ReferenceGrant in the other namespace that allows this kind from this one.",
}


async def why_route(reader: Reader, route: Object) -> Finding:
    """For the Gateway API's routes, whose definitions have checked their shape."""
    namespace = namespace_of(route)
    parents = route["spec"].get("parentRefs", [])
    causes = [] if parents else [Finding("It names no Gateway.", fix="Add one to spec.parentRefs.")]
    for number, parent in enumerate(parents):
        causes += await _why_parent(reader, route, parent, f"spec.parentRefs[{number}]")
    reports = route.get("status", {}).get("parents") or []
    ours = any(report.get("controllerName") == CONTROLLER for report in reports)
    for number, rule in enumerate(route["spec"].get("rules", ())):
        for place, backend in enumerate(rule.get("backendRefs", ())):
            field = f"spec.rules[{number}].backendRefs[{place}]"
            home = backend.get("namespace", namespace)
            if (kind := backend.get("kind", "Service")) == "Service":
                causes += await why_backend(reader, home, backend["name"], backend.get("port"), field, ours)
            else:
                causes += await missing_of_kind(
                    reader, backend.get("group", ""), kind, home, backend["name"], field
                )
    for report in reports:
        causes += _refusals(report, explained=bool(causes))
    if not causes and not reports:
        causes.append(
            Finding("No controller has taken it up.", fix="Start the controller of its Gateway's class.")
        )
    return verdict(
        title_of(route), causes, "is accepted, and its backends are ready", "does not answer as it should"
    )


async def _why_parent(reader: Reader, route: Object, parent: Object, field: str) -> list[Finding]:
    group = parent.get("group", _GATEWAY_API)
    kind = parent.get("kind", "Gateway")
    home = parent.get("namespace", namespace_of(route))
    resource = await resource_of(reader, group, kind)
    gateway = resource and await reader.find(resource, home, parent["name"])
    if not gateway or kind != "Gateway":
        return await missing_of_kind(reader, group, kind, home, parent["name"], field)
    listeners = [listener["name"] for listener in gateway["spec"]["listeners"]]
    if (section := parent.get("sectionName")) and section not in listeners:
        fix = f"Change {field}.sectionName to {closest(section, listeners) or 'one of those'}."
        return [
            Finding(f"{title_of(gateway)} has no listener {section}. {instead(section, listeners)}", fix=fix)
        ]
    of_gateway = await why_gateway(reader, gateway)
    return [] if of_gateway.healthy else [of_gateway]


async def why_gateway(reader: Reader, gateway: Object) -> Finding:
    spec = gateway["spec"]
    causes = []
    if classes := await resource_of(reader, _GATEWAY_API, "GatewayClass"):
        causes += await missing(reader, classes, "", spec["gatewayClassName"], "spec.gatewayClassName")
    for number, listener in enumerate(spec["listeners"]):
        for place, named in enumerate(listener.get("tls", {}).get("certificateRefs", ())):
            field = f"spec.listeners[{number}].tls.certificateRefs[{place}].name"
            causes += await why_certificate(
                reader, named.get("namespace", namespace_of(gateway)), named["name"], field
            )
    status = gateway.get("status", {})
    for report in status, *(status.get("listeners") or ()):
        causes += _refusals(report, explained=bool(causes))
    addresses = some(each["value"] for each in status.get("addresses") or ())
    return verdict(
        title_of(gateway),
        causes,
        f"listens at {addresses or 'no known address'}",
        "does not answer as it should",
    )


def _refusals(report: Object, explained: bool) -> list[Finding]:
    """What the controller says. Once a cause is known, only what it cannot be a mere echo of."""
    findings = []
    for condition in report.get("conditions") or ():
        bad = (
            condition["status"] == "True"
            if condition["type"] in ("Conflicted", "PartiallyInvalid")
            else condition["status"] != "True"
        )
        if bad and (not explained or condition["reason"] in ("RefNotPermitted", "NotAllowedByListeners")):
            findings += told(
                condition, _FIXES.get(condition["reason"], "Change the field of spec that this names.")
            )
    return list({finding.text: finding for finding in findings}.values())
