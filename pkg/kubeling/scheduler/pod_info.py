"""What the scheduler needs to know of a pod, worked out once."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from functools import lru_cache, reduce
from typing import Final, Literal, NamedTuple

import orjson

from kubekit.api.core_v1 import Container, Pod, PodAffinity, PodAntiAffinity, PodSpec
from kubekit.apimachinery.objects import (
    AnyObject,
    annotations_of,
    condition_of,
    is_terminating,
    key_of,
    labels_of,
)
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.selectors import Requirement, Selector
from kubekit.component_helpers.pod_resources import Amounts, amounts_of, max_amounts, pod_requests
from kubekit.component_helpers.pods import is_sidecar

REQUIRED: Final = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED: Final = "preferredDuringSchedulingIgnoredDuringExecution"
ANY_ADDRESS = "0.0.0.0"

# CPU in thousandths of a core, and everything else in whole units.
Resources = Mapping[str, int]
# Something that a pod has or holds, by which the cache can find it: a label, a port, a disk.
Tag = Hashable

# So that pods which ask for nothing do not all pile up on one node.
_TOKEN_REQUESTS = {"cpu": Quantity.parse("100m"), "memory": Quantity.parse("200Mi")}
_LARGEST_AMOUNT = 2**63 - 1


class AffinityTerm(NamedTuple):
    """One rule about the pods near which a pod wants, or does not want, to run."""

    kind: Literal["podAffinity", "podAntiAffinity"]
    weight: int  # 0 for a required term
    topology_key: str
    selector: Selector
    namespaces: frozenset[str]
    namespace_selector: Selector | None


class HostPort(NamedTuple):
    protocol: str
    port: int
    address: str | None  # None stands for "on whichever address"


class Disk(NamedTuple):
    identity: tuple[str, ...]
    exclusive: bool


class PodInfo:
    """A pod as the scheduler keeps it. It has all that `plugin_api.Pod` has, and more.

    Only `pod` ever changes, and only to a version that is the same for scheduling.
    """

    def __init__(self, pod: Pod) -> None:
        metadata = pod["metadata"]
        spec = pod["spec"]
        self.pod = pod
        self.key = key_of(pod)
        self.uid = metadata["uid"]
        self.namespace = metadata["namespace"]
        self.name = metadata["name"]
        self.labels = labels_of(pod)
        self.priority = spec.get("priority", 0)
        self.terminating = is_terminating(pod)
        self.requests, self.scoring_requests = _requests_of(_resource_fields(pod))
        self.affinity_terms = tuple(_affinity_terms(pod)) if "affinity" in spec else ()
        self.host_ports = tuple(_host_ports(spec))
        self.disks = tuple(_disks(spec))
        self.claim_names = tuple(dict.fromkeys(_claim_names(pod)))
        self.tags = frozenset(self._tags())

    @property
    def annotations(self) -> Mapping[str, str]:
        return annotations_of(self.pod)

    @property
    def object(self) -> Pod:
        return self.pod

    @property
    def spec(self) -> PodSpec:
        return self.pod["spec"]

    def _tags(self) -> Iterator[Tag]:
        yield "namespace", self.namespace
        for key, value in self.labels.items():
            yield "label", key, value
        for port in self.host_ports:
            yield from (port, port._replace(address=None))
        yield from self.disks
        for name in self.claim_names:
            yield "claim", self.namespace, name
        yield from self.affinity_terms


def same_for_scheduling(old: Pod, new: Pod) -> bool:
    return (
        old["spec"] == new["spec"]
        and labels_of(old) == labels_of(new)
        and is_terminating(old) == is_terminating(new)
        and _unsettled_requests(old) == _unsettled_requests(new)
    )


def resources_of(amounts: Amounts) -> dict[str, int]:
    return {
        name: min(amount.millis if name == "cpu" else amount.value, _LARGEST_AMOUNT)
        for name, amount in amounts.items()
        if amount
    }


def selector_of(rule: AnyObject, labels: Mapping[str, str]) -> Selector:
    """A rule's `labelSelector`, narrowed by the pod's own values of the label keys that it names."""
    selector = Selector.from_api(rule.get("labelSelector"))
    # The API server may have done this already, when the pod was created.
    mentioned = {requirement.key for requirement in selector.requirements}
    own = tuple(
        Requirement(key, operator, (labels[key],))
        for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
        for key in rule.get(field, ())
        if key in labels and key not in mentioned
    )
    return Selector(selector.requirements + own)


def _unsettled_requests(pod: Pod) -> dict[str, dict[str, str]]:
    """By the name of each container that is being resized: what it counts as requesting meanwhile.

    That is the most that it has or may soon get. A size that the node can never give does not count.
    """
    status = pod.get("status", {})
    statuses = [*status.get("containerStatuses", ()), *status.get("initContainerStatuses", ())]
    if not statuses:
        return {}
    asked = {
        each["name"]: each.get("resources", {}).get("requests", {})
        for each in _lasting_containers(pod["spec"])
    }
    unsettled = {}
    for each in statuses:
        if "resources" not in each or each["name"] not in asked:
            continue
        sizes = [each["resources"].get("requests", {}), each.get("allocatedResources", {})]
        if sizes[0] == sizes[1] == asked[each["name"]]:
            continue
        if (condition_of(pod, "PodResizePending") or {}).get("reason") != "Infeasible":
            sizes.append(asked[each["name"]])
        most = reduce(max_amounts, map(amounts_of, sizes))
        unsettled[each["name"]] = {name: str(amount) for name, amount in most.items()}
    return unsettled


def _lasting_containers(spec: PodSpec) -> list[Container]:
    return [*filter(is_sidecar, spec.get("initContainers") or ()), *spec["containers"]]


def _resource_fields(pod: Pod) -> bytes:
    """The part of a spec that its requests follow from, as a key that a workload's pods share."""
    spec: AnyObject = pod["spec"]
    unsettled = _unsettled_requests(pod)
    fields = {key: spec[key] for key in ("overhead", "resources") if key in spec}
    for group in "initContainers", "containers":
        fields[group] = []
        for container in spec.get(group) or ():
            kept = {key: container[key] for key in ("resources", "restartPolicy") if key in container}
            if unsettled and container["name"] in unsettled:
                kept["resources"] = {"requests": unsettled[container["name"]]}
            fields[group].append(kept)
    return orjson.dumps(fields)


@lru_cache(maxsize=4096)
def _requests_of(resource_fields: bytes) -> tuple[Resources, Resources]:
    spec = orjson.loads(resource_fields)
    return resources_of(pod_requests(spec)) | {"pods": 1}, resources_of(pod_requests(spec, _TOKEN_REQUESTS))


def _affinity_terms(pod: Pod) -> Iterator[AffinityTerm]:
    affinity = pod["spec"].get("affinity", {})
    by_kind: dict[Literal["podAffinity", "podAntiAffinity"], PodAffinity | PodAntiAffinity] = {
        "podAffinity": affinity.get("podAffinity", {}),
        "podAntiAffinity": affinity.get("podAntiAffinity", {}),
    }
    for kind, rules in by_kind.items():
        weighted = [(0, term) for term in rules.get(REQUIRED) or ()]
        weighted += [(wish["weight"], wish["podAffinityTerm"]) for wish in rules.get(PREFERRED) or ()]
        for weight, term in weighted:
            by_labels = Selector.from_api(term["namespaceSelector"]) if "namespaceSelector" in term else None
            own = [pod["metadata"]["namespace"]] if by_labels is None else []
            namespaces = frozenset(term.get("namespaces") or own)
            selector = selector_of(term, labels_of(pod))
            yield AffinityTerm(kind, weight, term.get("topologyKey", ""), selector, namespaces, by_labels)


def _host_ports(spec: PodSpec) -> Iterator[HostPort]:
    for container in _lasting_containers(spec):
        for port in container.get("ports", ()):
            if port.get("hostPort"):
                yield HostPort(port.get("protocol", "TCP"), port["hostPort"], port.get("hostIP", ANY_ADDRESS))


def _disks(spec: AnyObject) -> Iterator[Disk]:
    for volume in spec.get("volumes", ()):
        if disk := volume.get("gcePersistentDisk"):
            yield Disk(("gce", disk["pdName"]), not disk.get("readOnly"))
        elif disk := volume.get("awsElasticBlockStore"):
            yield Disk(("ebs", disk["volumeID"]), exclusive=True)  # not even readers can share one
        elif disk := volume.get("iscsi"):
            yield Disk(("iscsi", disk["iqn"]), not disk.get("readOnly"))
        elif disk := volume.get("rbd"):
            for monitor in disk["monitors"]:
                yield Disk(("rbd", monitor, disk.get("pool", "rbd"), disk["image"]), not disk.get("readOnly"))


def _claim_names(pod: Pod) -> Iterator[str]:
    for volume in pod["spec"].get("volumes", ()):
        if "persistentVolumeClaim" in volume:
            yield volume["persistentVolumeClaim"]["claimName"]
        elif "ephemeral" in volume:
            yield ephemeral_claim_name(pod, volume["name"])


def ephemeral_claim_name(pod: Pod, volume_name: str) -> str:
    return f"{pod['metadata']['name']}-{volume_name}"
