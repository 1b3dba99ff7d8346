"""Whether an Ingress is kube-ingress's, and what is wrong with it. These are pure functions.

A Gateway or an HTTPRoute says that itself, in the conditions of its status.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from kubekit.api.core_v1 import Secret, Service, ServicePort
from kubekit.api.networking_v1 import HTTPIngressPath, Ingress, IngressBackend, IngressClass
from kubekit.apimachinery import names
from kubekit.apimachinery.objects import annotations_of, key_of

# In an IngressClass or a GatewayClass, this name makes it ours.
CONTROLLER = "kubeling.io/ingress"
CLASS_NAME = "lab"
DEFAULT_MARK = "ingressclass.kubernetes.io/is-default-class"
OLD_CLASS_ANNOTATION = "kubernetes.io/ingress.class"
LONGEST_PATH = 4096


class Problem(NamedTuple):
    reason: str
    message: str


def class_of(ingress: Ingress, classes: Iterable[IngressClass]) -> IngressClass | None:
    """One that names none is of the default class."""
    name = ingress["spec"].get("ingressClassName") or annotations_of(ingress).get(OLD_CLASS_ANNOTATION)
    if name:
        return next((each for each in classes if each["metadata"]["name"] == name), None)
    return default_class(classes)


def default_class(classes: Iterable[IngressClass]) -> IngressClass | None:
    """Of several, the newest."""
    defaults = [
        each for each in sorted(classes, key=key_of) if annotations_of(each).get(DEFAULT_MARK) == "true"
    ]
    return max(defaults, key=lambda each: each["metadata"]["creationTimestamp"], default=None)


def is_ours(ingress: Ingress, classes: Iterable[IngressClass]) -> bool:
    found = class_of(ingress, classes)
    return found is not None and found.get("spec", {}).get("controller") == CONTROLLER


def paths_of(ingress: Ingress) -> Iterator[tuple[str, HTTPIngressPath]]:
    """Each with its host, which may be empty."""
    for rule in ingress["spec"].get("rules", []):
        for path in rule.get("http", {}).get("paths") or []:
            yield rule.get("host", ""), path


def port_of(service: Service | None, name: str, wanted: int | str | None) -> ServicePort | Problem:
    """The port, by its number or name, of the Service that should be called `name`."""
    if service is None:
        return Problem("BackendNotFound", f'the Service "{name}" does not exist')
    if service["spec"].get("type") == "ExternalName":
        return Problem(
            "UnsupportedBackend", f'the Service "{name}" is an ExternalName, which has no endpoints'
        )
    for port in service["spec"].get("ports", []):
        if wanted in (port["port"], port.get("name", "")) and port.get("protocol", "TCP") == "TCP":
            return port
    return Problem("BackendNotFound", f'the Service "{name}" has no TCP port {wanted}')


def port_behind(
    backend: IngressBackend, find_service: Callable[[str], Service | None]
) -> ServicePort | Problem:
    if "name" not in backend.get("service", {}):
        return Problem("UnsupportedBackend", "a backend must name a Service")
    name = backend["service"]["name"]
    port = backend["service"].get("port", {})
    return port_of(find_service(name), name, port.get("name") or port.get("number"))


def secret_problem(secret: Secret | None, name: str) -> Problem | None:
    if secret is None:
        return Problem("InvalidCertificate", f'the Secret "{name}" does not exist')
    for key in "tls.crt", "tls.key":
        if not secret.get("data", {}).get(key):
            return Problem("InvalidCertificate", f'the Secret "{name}" has no {key}')
    return None


def problems_of(
    ingress: Ingress,
    find_service: Callable[[str], Service | None],
    find_secret: Callable[[str], Secret | None],
) -> Iterator[Problem]:
    """The two functions look in the Ingress's namespace. The rest of the Ingress is served all the same."""
    spec = ingress["spec"]
    backends = [path["backend"] for _, path in paths_of(ingress)]
    for backend in [*backends, spec["defaultBackend"]] if "defaultBackend" in spec else backends:
        if isinstance(found := port_behind(backend, find_service), Problem):
            yield found
    for _, path in paths_of(ingress):
        if not is_servable(path.get("path", "")):
            why = f"must begin with a slash, and have at most {LONGEST_PATH} characters and no control character"
            yield Problem("InvalidPath", f"the path {path['path'][:80]!r} {why}")
    hosts = [rule.get("host", "") for rule in spec.get("rules", [])]
    for host in hosts + [host for tls in spec.get("tls", []) for host in tls.get("hosts", [])]:
        if not is_host(host):
            yield Problem("InvalidHost", f"{host[:80]!r} is not a host name")
    for tls in spec.get("tls", []):
        if (name := tls.get("secretName")) and (problem := secret_problem(find_secret(name), name)):
            yield problem
    for key in sorted(annotations_of(ingress)):
        if key.partition("/")[0].endswith(("ingress.kubernetes.io", "haproxy.org", "nginx.org")):
            yield Problem(
                "IgnoredAnnotation", f"the annotation {key} is another controller's, and has no effect"
            )


def is_servable(path: str) -> bool:
    has_control = any(character < " " or character == "\x7f" for character in path)
    return path[:1] in ("", "/") and len(path) <= LONGEST_PATH and not has_control


def is_host(host: str) -> bool:
    """Or a wildcard, or empty. etcd may hold an Ingress that the API server would refuse today."""
    return not host or not names.dns_subdomain(host.removeprefix("*."))
