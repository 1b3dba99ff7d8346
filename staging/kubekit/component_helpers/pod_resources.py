"""What a pod asks of a node: the sum on which the scheduler, the kubelet and quota agree."""

from collections.abc import Mapping
from typing import Literal

from kubekit.api.core_v1 import Container, PodSpec
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.pods import containers_of, is_sidecar

Amounts = dict[str, Quantity]
_ZERO = Quantity()


def amounts_of(resource_list: Mapping[str, str] | None) -> Amounts:
    return {name: Quantity.parse(text) for name, text in (resource_list or {}).items()}


def add_amounts(first: Amounts, second: Amounts) -> Amounts:
    return first | {name: first.get(name, _ZERO) + amount for name, amount in second.items()}


def max_amounts(first: Amounts, second: Amounts) -> Amounts:
    return first | {name: max(first.get(name, amount), amount) for name, amount in second.items()}


def pod_requests(spec: PodSpec, missing: Amounts | None = None) -> Amounts:
    """`missing` stands in for the requests that a container leaves out."""
    return add_amounts(_peak(spec, "requests", missing or {}), amounts_of(spec.get("overhead")))


def pod_limits(spec: PodSpec) -> Amounts:
    limits = _peak(spec, "limits", {})
    overhead = {name: amount for name, amount in amounts_of(spec.get("overhead")).items() if limits.get(name)}
    return add_amounts(limits, overhead)


def _peak(spec: PodSpec, side: Literal["requests", "limits"], missing: Amounts) -> Amounts:
    """The most that is needed at one time. Sidecars run beside everything that starts after them."""

    def of(container: Container) -> Amounts:
        return missing | amounts_of(container.get("resources", {}).get(side))

    running: Amounts = {}
    peak: Amounts = {}
    for container in spec.get("initContainers") or ():
        with_this = add_amounts(running, of(container))
        peak = max_amounts(peak, with_this)
        if is_sidecar(container):
            running = with_this
    for container in spec.get("containers") or ():
        running = add_amounts(running, of(container))
    return max_amounts(peak, running) | amounts_of(spec.get("resources", {}).get(side))


def qos_class(spec: PodSpec) -> str:
    pod_level = spec.get("resources", {})
    sources = [pod_level] if pod_level else [c.get("resources", {}) for c in containers_of(spec)]
    states_any = False
    is_guaranteed = True
    for source in sources:
        for name in "cpu", "memory":
            request = Quantity.parse(source.get("requests", {}).get(name, "0")).nanos
            limit = Quantity.parse(source.get("limits", {}).get(name, "0")).nanos
            states_any = states_any or request != 0 or limit != 0
            is_guaranteed = is_guaranteed and limit != 0 and request == limit
    if not states_any:
        return "BestEffort"
    return "Guaranteed" if is_guaranteed else "Burstable"


def stated(holder: Container | PodSpec, side: str, resource: str) -> str | None:
    """What a container or a whole pod has for one resource under `requests` or `limits`."""
    resources = holder.get("resources", {})
    amounts = resources.get("limits") if side == "limits" else resources.get("requests")
    return (amounts or {}).get(resource)
