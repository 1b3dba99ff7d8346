"""LimitRanger: fills in the resources that a container leaves out, and keeps them within bounds."""

from collections.abc import Iterator
from typing import Literal

from kubekit.api.core_v1 import LimitRangeItem
from kubekit.api.resources import LIMIT_RANGES, PERSISTENT_VOLUME_CLAIMS, PODS
from kubekit.apimachinery.costly import compute, weight_of
from kubekit.apimachinery.objects import AnyObject, Object, is_terminating
from kubekit.apiserver.admission import Plugin, Write
from kubekit.component_helpers.pod_resources import Amounts, amounts_of, pod_limits, pod_requests
from kubekit.component_helpers.pods import containers_of
from kubeling.controlplane.context import ControlPlane

_DEFAULT_FIELDS: dict[str, Literal["defaultRequest", "default"]] = {
    "request": "defaultRequest",
    "limit": "default",
}


def plugin(plane: ControlPlane) -> Plugin:
    ranges = plane.api.mirror(LIMIT_RANGES)

    def items_in(namespace: str) -> list[LimitRangeItem]:
        return [item for each in ranges.in_namespace(namespace) for item in each["spec"]["limits"] or ()]

    async def fill_in(write: Write) -> None:
        if write.creates(PODS) and (items := items_in(write.namespace)):
            of_containers = [item for item in items if item["type"] == "Container"]
            await compute(write.weight + weight_of(items), _fill_in, write.new, of_containers)

    async def bound(write: Write) -> None:
        claims = PERSISTENT_VOLUME_CLAIMS
        if write.creates(PODS) or write.updates(PODS, "resize"):
            breaches = _breaches_of_pod
        elif write.creates(claims) or (write.updates(claims) and not is_terminating(write.old)):
            breaches = _breaches_of_claim
        else:
            return
        items = items_in(write.namespace)
        each_breach = (text for item in items for text in breaches(write.new, item))
        if items and (found := await compute(write.weight + weight_of(items), lambda: list(each_breach))):
            raise write.refusal(found[0] if len(found) == 1 else f"[{', '.join(found)}]")

    return Plugin(fill_in, bound)


def _fill_in(pod: Object, items: list[LimitRangeItem]) -> None:
    notes = []
    for kind, noun in ("containers", "container"), ("initContainers", "init container"):
        for container in pod["spec"].get(kind) or ():
            for side, source in _DEFAULT_FIELDS.items():
                given = container["resources"].get(f"{side}s", {})
                defaults = (pair for item in items for pair in item.get(source, {}).items())
                if added := {name: amount for name, amount in defaults if name not in given}:
                    container["resources"][f"{side}s"] = given | added
                    notes.append(f"{', '.join(sorted(added))} {side} for {noun} {container['name']}")
    if notes:
        annotations = pod["metadata"].setdefault("annotations", {})
        annotations["kubernetes.io/limit-ranger"] = f"LimitRanger plugin set: {'; '.join(notes)}"


def _breaches_of_pod(obj: AnyObject, item: LimitRangeItem) -> Iterator[str]:
    if item["type"] == "Pod":
        yield from _breaches(item, pod_requests(obj["spec"]), pod_limits(obj["spec"]))
    for container in containers_of(obj["spec"]) if item["type"] == "Container" else ():
        resources = container["resources"]
        yield from _breaches(item, amounts_of(resources.get("requests")), amounts_of(resources.get("limits")))


def _breaches_of_claim(obj: AnyObject, item: LimitRangeItem) -> Iterator[str]:
    if item["type"] == "PersistentVolumeClaim":
        requests = amounts_of(obj["spec"]["resources"].get("requests"))
        yield from _breaches(item, requests, requests)


def _breaches(item: LimitRangeItem, requests: Amounts, limits: Amounts) -> Iterator[str]:
    for name, least in amounts_of(item.get("min")).items():
        rule = f"minimum {name} usage per {item['type']} is {least}"
        if name not in requests:
            yield f"{rule}.  No request is specified"
        elif requests[name] < least:
            yield f"{rule}, but request is {requests[name]}"
    for name, most in amounts_of(item.get("max")).items():
        rule = f"maximum {name} usage per {item['type']} is {most}"
        if name not in limits:
            yield f"{rule}.  No limit is specified"
        elif limits[name] > most:
            yield f"{rule}, but {'request' if item['type'] == 'PersistentVolumeClaim' else 'limit'} is {limits[name]}"
    for name, ratio in amounts_of(item.get("maxLimitRequestRatio")).items():
        rule = f"{name} max limit to request ratio per {item['type']} is {ratio}"
        request = requests.get(name)
        limit = limits.get(name)
        if not request or not limit:
            yield f"{rule}, but no {'limit' if request else 'request'} is specified or it is 0"
        elif limit.nanos * 1000 > ratio.millis * request.nanos:
            yield f"{rule}, but provided ratio is {limit.nanos / request.nanos:f}"
