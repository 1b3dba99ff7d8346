"""What a pod as a whole asks for: its own requests and limits, its overhead, and its claims for devices."""

from kubekit.api.core_v1 import PodSpec
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, duplicate, forbidden, invalid, not_found, required
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.pod_resources import amounts_of, pod_limits, pod_requests
from kubeling.validation.amounts import HUGE_PAGES, check_requirements
from kubeling.validation.common import holds, if_present, items_of, unique
from kubeling.validation.security import containers_with_paths

_CLAIM_SOURCES = ("resourceClaimName", "resourceClaimTemplateName")
_claim_names = if_present(
    name=names.dns_label, resourceClaimName=names.dns_subdomain, resourceClaimTemplateName=names.dns_subdomain
)


def check_pod_resources(spec: PodSpec, path: str) -> Errors:
    if "overhead" in spec:
        yield from check_requirements({"limits": spec["overhead"]}, f"{path}.overhead")
    claims: set[str] = set()
    yield from unique(spec.get("resourceClaims"), "name", f"{path}.resourceClaims", claims)
    if "resources" in spec:
        yield from _pod_level(spec, f"{path}.resources", claims)
    for claim, where in items_of(spec, "resourceClaims", path):
        yield from _claim_names(claim, where)
        if sum(name in claim for name in _CLAIM_SOURCES) != 1:
            yield invalid(where, claim, f"must specify exactly one of {' and '.join(_CLAIM_SOURCES)}")
    for container, where in containers_with_paths(spec, path):
        if "claims" in container["resources"]:
            yield from _uses_of_claims(
                list(items_of(container["resources"], "claims", f"{where}.resources")), claims
            )


def _uses_of_claims(uses: list[tuple[dict[str, str], str]], claims: set[str]) -> Errors:
    """A container may use a whole claim, or some of its requests."""
    used: dict[str, set[str]] = {}
    for use, path in uses:
        name = use["name"]
        request = use.get("request", "")
        if not name:
            yield required(path)
            continue
        earlier = used.setdefault(name, set())
        if "" in earlier or request in earlier or (earlier and not request):
            yield duplicate(path, name)
        if "" not in earlier:
            yield from holds(names.dns_label, request or None, f"{path}.request")
        earlier.add(request)
        if name not in claims:
            yield not_found(path, name)


def _pod_level_resource(name: str) -> str | None:
    is_supported = name in ("cpu", "memory") or name.startswith(HUGE_PAGES)
    return names.qualified_name(name) if is_supported else "must be cpu, memory or huge pages"


def _pod_level(spec: PodSpec, path: str, claims: set[str]) -> Errors:
    resources = spec["resources"]
    if spec.get("os", {}).get("name") == "windows":
        yield forbidden(path, "cannot be set for a windows pod")
        return
    if "claims" in resources:
        yield forbidden(f"{path}.claims", "only a container can use a claim")
        yield from _uses_of_claims(list(items_of(resources, "claims", path)), claims)
    yield from check_requirements(resources, path, _pod_level_resource)
    parts: PodSpec = {"containers": spec["containers"], "initContainers": spec.get("initContainers", [])}
    requests = amounts_of(resources.get("requests"))
    limits = amounts_of(resources.get("limits"))
    for name, needed in pod_requests(parts).items():
        if requests.get(name, needed) < needed:
            yield invalid(
                f"{path}.requests[{name}]", str(requests[name]), f"the containers request {needed} together"
            )
    for name, needed in pod_limits(parts).items():
        if name.startswith(HUGE_PAGES) and limits.get(name, needed) < needed:
            yield invalid(
                f"{path}.limits[{name}]", str(limits[name]), f"the containers' limits are {needed} together"
            )
    for container, where in items_of(spec, "containers", path):
        for name, text in container["resources"].get("limits", {}).items():
            if name in limits and Quantity.parse(text) > limits[name]:
                yield invalid(
                    f"{where}[{name}].limits",
                    text,
                    f"must not be more than the pod's limit of {limits[name]}",
                )
