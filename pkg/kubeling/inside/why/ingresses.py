"""Why an Ingress does not answer."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from kubekit.api.networking_v1 import Ingress, IngressBackend, IngressClass
from kubekit.api.resources import INGRESS_CLASSES, INGRESSES, SERVICES
from kubekit.apimachinery.objects import annotations_of
from kubekit.apimachinery.times import parse_time
from kubekit.component_helpers.ingress import OLD_CLASS_ANNOTATION, class_of, is_ours, problems_of
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.backends import why_backend, why_certificate
from kubeling.inside.why.findings import Finding, note, some, told, verdict
from kubeling.inside.why.references import missing

# By the reason that our own controller gives. Missing Services and Secrets are followed here, for any controller.
_FIXES_OF_PROBLEMS = {
    "IgnoredAnnotation": "Remove the annotation, or set spec.ingressClassName to that controller's class.",
    "InvalidPath": "Change that path in spec.rules.",
    "UnsupportedBackend": "Change the backend to a Service that selects pods.",
}


async def why_ingress(reader: Reader, ingress: Ingress) -> Finding:
    namespace = namespace_of(ingress)
    ingress_class, causes = await _class_of(reader, ingress)
    ours = bool(ingress_class and is_ours(ingress, [ingress_class]))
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
                causes += await why_backend(
                    reader, namespace, service["name"], port, f"{field}.service", ours
                )
    for number, tls in enumerate(ingress["spec"].get("tls", ())):
        name = tls.get("secretName", "")
        field = f"spec.tls[{number}].secretName"
        causes += await why_certificate(reader, namespace, name, field)
        causes += _hosts_without_rule(ingress, tls.get("hosts", []), f"spec.tls[{number}].hosts")
    if ours:
        services = {each["metadata"]["name"]: each for each in await reader.select(SERVICES, namespace) or ()}
        for reason, message in problems_of(ingress, services.get, lambda _: None):
            if reason in _FIXES_OF_PROBLEMS:
                causes.append(Finding(f"{reason}: {message}.", fix=_FIXES_OF_PROBLEMS[reason]))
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
    classes = await reader.select(INGRESS_CLASSES)
    found = class_of(ingress, classes or ())
    # Some controllers serve the older annotation without any IngressClass.
    if found or classes is None or OLD_CLASS_ANNOTATION in annotations_of(ingress):
        return found, []
    if name := ingress["spec"].get("ingressClassName"):
        return None, await missing(reader, INGRESS_CLASSES, "", name, "spec.ingressClassName")
    names = some(each["metadata"]["name"] for each in classes)
    fix = (
        f"Set spec.ingressClassName to one of {names}."
        if names
        else "Install an ingress controller with its class."
    )
    return None, [Finding("It names no IngressClass, and none is the default.", fix=fix)]


def _hosts_without_rule(ingress: Ingress, secured: list[str], field: str) -> list[Finding]:
    """One finding if a certificate is meant for hosts, none of which the Ingress serves."""
    ruled = [rule.get("host", "*") for rule in ingress["spec"].get("rules", ())]
    if not secured or "defaultBackend" in ingress["spec"]:
        return []
    if any(fnmatchcase(host, other) or fnmatchcase(other, host) for host in secured for other in ruled):
        return []
    text = f"Its certificate is used for {some(secured)}, but its rules are for {some(ruled)}."
    return [Finding(text, fix=f"Change {field} to the hosts of spec.rules.")]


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
