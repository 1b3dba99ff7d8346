"""What an object uses of a ResourceQuota. Admission charges by it, and the quota controller counts by it."""

from collections.abc import Mapping

from kubekit.api.core_v1 import ResourceQuota
from kubekit.apimachinery.objects import AnyObject, dig, is_terminating
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.selectors import Requirement
from kubekit.apimachinery.times import parse_time
from kubekit.component_helpers.pod_resources import Amounts, pod_limits, pod_requests, qos_class
from kubekit.component_helpers.pods import affinity_terms

# Resources are named here as `Resource.qualified_name` has them.
_ONE = Quantity.of(1)
COUNTED_BY_NAME = (
    "pods",
    "services",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "configmaps",
    "persistentvolumeclaims",
)
_OF_CLASS = ".storageclass.storage.k8s.io/"


def resource_behind(name: str) -> str:
    """The resource whose objects use up one entry of `spec.hard`."""
    if name.startswith("count/") or name in COUNTED_BY_NAME:
        return name.removeprefix("count/")
    if name.startswith("services."):
        return "services"
    return "persistentvolumeclaims" if name == "requests.storage" or _OF_CLASS in name else "pods"


def usage_of(resource: str, obj: AnyObject, now: float) -> Amounts:
    usage = {f"count/{resource}": _ONE}
    if resource == "pods":
        return usage | _pod_usage(obj, now)
    if resource in COUNTED_BY_NAME:
        usage[resource] = _ONE
    if resource == "services":
        return usage | _service_usage(obj["spec"])
    return usage | _claim_usage(obj["spec"]) if resource == "persistentvolumeclaims" else usage


def in_scope(quota: ResourceQuota, resource: str, obj: AnyObject) -> bool:
    spec = quota["spec"]
    terms = [Requirement(scope, "Exists") for scope in spec.get("scopes", ())]
    terms += [
        Requirement(term["scopeName"], term["operator"], tuple(term.get("values", ())))
        for term in dig(spec, "scopeSelector", "matchExpressions", default=())
    ]
    if not terms:
        return True
    if resource == "persistentvolumeclaims":
        traits = _present({"VolumeAttributesClass": obj["spec"].get("volumeAttributesClassName")})
        return all(term.key == "VolumeAttributesClass" and term.matches(traits) for term in terms)
    return resource == "pods" and all(term.matches(_traits_of_pod(obj)) for term in terms)


def _present(traits: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in traits.items() if value is not None}


def _traits_of_pod(pod: AnyObject) -> Mapping[str, str]:
    """The scopes that a pod is in, as labels."""
    spec = pod["spec"]
    crosses = any("namespaces" in term or "namespaceSelector" in term for term in affinity_terms(spec))
    return _present(
        {
            "Terminating" if "activeDeadlineSeconds" in spec else "NotTerminating": "",
            "BestEffort" if qos_class(spec) == "BestEffort" else "NotBestEffort": "",
            "PriorityClass": spec.get("priorityClassName"),
            "CrossNamespacePodAffinity": "" if crosses else None,
        }
    )


def _pod_usage(pod: AnyObject, now: float) -> Amounts:
    # A pod that is stuck on a lost node must not keep its replacement out.
    overdue = is_terminating(pod) and parse_time(pod["metadata"]["deletionTimestamp"]) < now
    if overdue or dig(pod, "status", "phase") in ("Succeeded", "Failed"):
        return {}
    requests = pod_requests(pod["spec"])
    return {
        "pods": _ONE,
        **{name: amount for name, amount in requests.items() if "/" not in name},
        **{f"requests.{name}": amount for name, amount in requests.items()},
        **{f"limits.{name}": amount for name, amount in pod_limits(pod["spec"]).items() if "/" not in name},
    }


def _service_usage(spec: AnyObject) -> Amounts:
    node_ports = sum("nodePort" in port for port in spec.get("ports", ()))
    return {
        "services.nodeports": Quantity.of(node_ports),
        "services.loadbalancers": Quantity.of(spec["type"] == "LoadBalancer"),
    }


def _claim_usage(spec: AnyObject) -> Amounts:
    size = Quantity.parse(dig(spec, "resources", "requests", "storage", default="0"))
    usage = {"requests.storage": size, "persistentvolumeclaims": _ONE}
    storage_class = spec.get("storageClassName")
    return usage | {
        f"{storage_class}{_OF_CLASS}{name}": amount for name, amount in usage.items() if storage_class
    }
