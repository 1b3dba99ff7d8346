"""Why a Service has no endpoints: the label that does not match, or the pods that are not ready."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher

from kubekit.api.core_v1 import (
    Pod,
    Service,
    ServiceSpec,
)
from kubekit.api.discovery_v1 import Endpoint, EndpointSlice
from kubekit.api.resources import ENDPOINT_SLICES, PODS
from kubekit.apimachinery.objects import labels_of
from kubekit.apimachinery.selectors import Selector
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.findings import MOST_NAMED, Finding, counted, some, told
from kubeling.inside.why.pods import why_pods


def endpoints_of(slices: Iterable[EndpointSlice]) -> list[Endpoint]:
    return [endpoint for each in slices for endpoint in each.get("endpoints") or ()]


def is_serving(endpoint: Endpoint) -> bool:
    return bool((endpoint.get("conditions") or {}).get("ready", True))


async def slices_of(reader: Reader, service: Service) -> list[EndpointSlice] | None:
    label = f"kubernetes.io/service-name={service['metadata']['name']}"
    return await reader.select(ENDPOINT_SLICES, namespace_of(service), labels=label)


async def why_service(reader: Reader, service: Service) -> Finding:
    title = title_of(service)
    spec = service["spec"]
    if spec.get("type") == "ExternalName":
        return Finding(f"{title} is another name for {spec['externalName']}.", healthy=True)
    slices = await slices_of(reader, service)
    ready = sum(
        map(
            is_serving,
            endpoints_of(each for each in slices or () if each.get("ports") or not spec.get("ports")),
        )
    )
    count = counted(ready, "ready endpoint") if ready else "no ready endpoints"
    text = f"You may not see whether {title} has endpoints." if slices is None else f"{title} has {count}."
    finding = Finding(text, healthy=ready > 0)
    if spec.get("type") == "LoadBalancer" and not service.get("status", {}).get("loadBalancer", {}).get(
        "ingress"
    ):
        finding.causes.append(Finding("It has no load balancer yet.", told(await reader.warning(service))))
        finding.healthy = False
    if not (selector := spec.get("selector")):
        finding.causes += [Finding("It has no selector, so its EndpointSlices are yours to write.")] * (
            not ready
        )
    elif (pods := await reader.select(PODS, namespace_of(service))) is not None:
        selected = [pod for pod in pods if Selector.from_labels(selector).matches(labels_of(pod))]
        if selected and all(pod.get("status", {}).get("phase") == "Succeeded" for pod in selected):
            names = some(pod["metadata"]["name"] for pod in selected)
            finding.causes.append(Finding(f"All the pods that it selects have completed: {names}."))
        elif selected:
            finding.causes += [*_unknown_ports(spec, selected), *await why_pods(reader, selected)]
        else:
            written = ",".join(f"{key}={value}" for key, value in selector.items())
            text = f"No pod in {namespace_of(service)} matches its selector {written}."
            finding.causes.append(Finding(text, near_misses(selector, pods)))
    return finding


def near_misses(selector: Mapping[str, str], pods: Iterable[Pod]) -> list[Finding]:
    """The pods that come closest, and how their labels differ."""
    groups: dict[tuple[int, float, str], list[str]] = defaultdict(list)
    for pod in pods:
        labels = labels_of(pod)
        wrong = [key for key, value in selector.items() if labels.get(key) != value]
        differences = "; ".join(
            f"has {key}={labels[key]}, not {key}={selector[key]}"
            if key in labels
            else f"lacks {key}={selector[key]}"
            for key in wrong
        )
        likeness = sum(_likeness(key, selector[key], labels) for key in wrong)
        groups[len(wrong), -likeness, differences].append(pod["metadata"]["name"])
    closest = [rank for rank in sorted(groups) if rank[0] == min(groups)[0]]
    return [Finding(f"{some(groups[rank])}: {rank[2]}") for rank in closest[:MOST_NAMED]]


def _likeness(key: str, wanted: str, labels: Mapping[str, str]) -> float:
    """From 0 to 1. A slip may be in the value, or in the key."""
    if key in labels:
        return SequenceMatcher(None, wanted, labels[key]).ratio()
    return float(wanted in labels.values())


def _unknown_ports(spec: ServiceSpec, pods: list[Pod]) -> list[Finding]:
    containers = [
        each for pod in pods for each in (*pod["spec"]["containers"], *pod["spec"].get("initContainers", ()))
    ]
    names = {port.get("name") for container in containers for port in container.get("ports", ())}
    return [
        Finding(
            f"None of its pods has a port named {port['targetPort']}, the targetPort of port {port['port']}."
        )
        for port in spec.get("ports", ())
        if isinstance(port.get("targetPort"), str) and port["targetPort"] not in names
    ]
