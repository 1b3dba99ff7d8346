"""Why an Ingress, an HTTPRoute or a Gateway does not answer."""

from collections.abc import Iterator

from kubekit.api.networking_v1 import Ingress, IngressBackend, IngressClass
from kubekit.api.resources import INGRESS_CLASSES, INGRESSES, PODS, SECRETS, SERVICES
from kubekit.apimachinery.objects import Object, annotations_of
from kubekit.apimachinery.times import parse_time
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.endpoints import selected_by
from kubeling.inside.why.findings import Finding, closest, instead, kubectl, note, some, told, verdict
from kubeling.inside.why.passage import passage
from kubeling.inside.why.policies import party_for, program_party
from kubeling.inside.why.ports import number_of
from kubeling.inside.why.references import missing, missing_key, missing_of_kind, resource_of
from kubeling.inside.why.services import why_service

_GATEWAY_API = "gateway.networking.k8s.io"
_DEFAULT_CLASS = "ingressclass.kubernetes.io/is-default-class"
_OWN_CONTROLLERS = "kubeling.io/"


async def why_ingress(reader: Reader, ingress: Ingress) -> Finding:
    namespace = namespace_of(ingress)
    ingress_class, causes = await _class_of(reader, ingress)
    ours = bool(
        ingress_class and ingress_class.get("spec", {}).get("controller", "").startswith(_OWN_CONTROLLERS)
    )
    balancers = ingress.get("status", {}).get("loadBalancer", {}).get("ingress") or []
    addresses = [each.get("ip") or each.get("hostname", "") for each in balancers]
    if not causes and not addresses:
        controller = ingress_class.get("spec", {}).get("controller") if ingress_class else "of its class"
        fix = "Start that controller, or change spec.ingressClassName. A lab's own needs real nodes."
        causes.append(
            Finding(f"It has no address: the controller {controller} has not taken it up.", fix=fix)
        )
    followed = set()
    for field, backend in _backends_of(ingress):
        if service := backend.get("service"):
            port = service["port"].get("name") or service["port"].get("number")
            if (service["name"], port) not in followed:
                followed.add((service["name"], port))
                causes += await _why_backend(
                    reader, namespace, service["name"], port, f"{field}.service", ours
                )
    for number, tls in enumerate(ingress["spec"].get("tls", ())):
        name = tls.get("secretName", "")
        field = f"spec.tls[{number}].secretName"
        causes += await _why_certificate(reader, namespace, name, field)
    causes += await _taken_paths(reader, ingress)
    if not causes and (warning := await reader.warning(ingress)):
        causes += [
            note(f"Its latest warning, which may be mended by now: {each.text}") for each in told(warning)
        ]
    hosts = some(dict.fromkeys(rule.get("host", "any host") for rule in ingress["spec"].get("rules", ())))
    return verdict(
        title_of(ingress),
        causes,
        f"answers at {some(addresses)} for {hosts or 'any host'}",
        "does not answer as it should",
    )


async def _class_of(reader: Reader, ingress: Ingress) -> tuple[IngressClass | None, list[Finding]]:
    if name := ingress["spec"].get("ingressClassName"):
        absent = await missing(reader, INGRESS_CLASSES, "", name, "spec.ingressClassName")
        return await reader.find(INGRESS_CLASSES, "", name), absent
    if name := annotations_of(ingress).get("kubernetes.io/ingress.class"):
        return await reader.find(INGRESS_CLASSES, "", name), []
    classes = await reader.select(INGRESS_CLASSES)
    default = next(
        (each for each in classes or () if annotations_of(each).get(_DEFAULT_CLASS) == "true"), None
    )
    if default or classes is None:
        return default, []
    names = some(each["metadata"]["name"] for each in classes)
    fix = (
        f"Set spec.ingressClassName to one of {names}."
        if names
        else "Install an ingress controller with its class."
    )
    return None, [Finding("It names no IngressClass, and none is the default.", fix=fix)]


def _backends_of(ingress: Ingress) -> Iterator[tuple[str, IngressBackend]]:
    if "defaultBackend" in ingress["spec"]:
        yield "spec.defaultBackend", ingress["spec"]["defaultBackend"]
    for number, rule in enumerate(ingress["spec"].get("rules", ())):
        for place, path in enumerate(rule.get("http", {}).get("paths", ())):
            yield f"spec.rules[{number}].http.paths[{place}].backend", path["backend"]


async def _taken_paths(reader: Reader, ingress: Ingress) -> list[Finding]:
    def paths_of(each: Ingress) -> set[tuple[str, str, str]]:
        return {
            (rule.get("host", ""), path.get("path", ""), path["pathType"])
            for rule in each["spec"].get("rules", ())
            for path in rule.get("http", {}).get("paths", ())
        }

    def age_of(each: Ingress) -> tuple[float, str, str]:
        return parse_time(each["metadata"]["creationTimestamp"]), namespace_of(each), each["metadata"]["name"]

    everywhere = bool(await reader.names(INGRESSES, ""))
    findings = []
    for other in await reader.select(INGRESSES, "" if everywhere else namespace_of(ingress)) or ():
        same_class = other["spec"].get("ingressClassName") == ingress["spec"].get("ingressClassName")
        if same_class and age_of(other) < age_of(ingress) and (shared := paths_of(other) & paths_of(ingress)):
            written = some(host + path for host, path, _ in sorted(shared))
            text = f"The older {title_of(other)} in {namespace_of(other)} has {written} too, and gets those requests."
            findings.append(
                Finding(text, fix="Change the host or the path in spec.rules, or delete the other.")
            )
    return findings


async def _why_certificate(reader: Reader, namespace: str, name: str, field: str) -> list[Finding]:
    findings = await missing(reader, SECRETS, namespace, name, field)
    findings = findings or await missing_key(reader, SECRETS, namespace, name, "tls.crt", field)
    findings = findings or await missing_key(reader, SECRETS, namespace, name, "tls.key", field)
    for finding in findings:
        create = kubectl(namespace, "create", "secret", "tls", name, "--cert=FILE", "--key=FILE")
        finding.fix = f"Change {field}, or make the Secret with {create}."
    return findings


async def _why_backend(
    reader: Reader, namespace: str, name: str, port: int | str | None, field: str, through_our_proxy: bool
) -> list[Finding]:
    service = await reader.find(SERVICES, namespace, name)
    if not service:
        return await missing(reader, SERVICES, namespace, name, f"{field}.name")
    ports = service["spec"].get("ports", [])
    chosen = next((each for each in ports if port in (each["port"], each.get("name"))), None)
    if not chosen and service["spec"].get("type") != "ExternalName":
        offered = some(
            f"{each['port']} ({each['name']})" if "name" in each else str(each["port"]) for each in ports
        )
        text = f"It sends to port {port} of {title_of(service)}, but that Service has {offered or 'no port'}."
        return [
            Finding(
                text, fix=f"Change {field}.port to {ports[0]['port'] if ports else 'a port of the Service'}."
            )
        ]
    if not (of_service := await why_service(reader, service)).healthy:
        return [of_service]
    pods = selected_by(service, await reader.select(PODS, namespace) or ())
    if through_our_proxy and chosen and pods and (target := number_of(chosen["targetPort"], "TCP", pods[0])):
        proxy = await program_party(reader, "kube-ingress")
        steps = await passage(reader, proxy, await party_for(reader, pods[0]), target, "TCP")
        if blocked := [step for step in steps if not step.healthy]:
            return [Finding(f"The proxy may not connect to the pods of {title_of(service)}.", blocked)]
    return []


async def why_route(reader: Reader, route: Object) -> Finding:
    """For the Gateway API's routes, whose definitions have checked their shape."""
    namespace = namespace_of(route)
    parents = route["spec"].get("parentRefs", [])
    causes = [] if parents else [Finding("It names no Gateway.", fix="Add one to spec.parentRefs.")]
    for number, parent in enumerate(parents):
        causes += await _why_parent(reader, route, parent, f"spec.parentRefs[{number}]")
    reports = route.get("status", {}).get("parents") or []
    ours = any(report.get("controllerName", "").startswith(_OWN_CONTROLLERS) for report in reports)
    for number, rule in enumerate(route["spec"].get("rules", ())):
        for place, backend in enumerate(rule.get("backendRefs", ())):
            field = f"spec.rules[{number}].backendRefs[{place}]"
            home = backend.get("namespace", namespace)
            if (kind := backend.get("kind", "Service")) == "Service":
                causes += await _why_backend(reader, home, backend["name"], backend.get("port"), field, ours)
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
            causes += await _why_certificate(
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


# By the reason in a condition of the Gateway API.
_FIXES = {
    "NoMatchingListenerHostname": "Change spec.hostnames, or the hostname of the Gateway's listener.",
    "NoMatchingParent": "Change the sectionName or the port in spec.parentRefs to a listener's.",
    "NotAllowedByListeners": "Set allowedRoutes.namespaces.from to All in the Gateway's listener, or move the route.",
    "Pending": "Start the controller that the GatewayClass names, or change spec.gatewayClassName.",
    "RefNotPermitted": "Create a ReferenceGrant in the other namespace that allows this kind from this one.",
}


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
