"""Hints for a Service whose annotation `service.kubernetes.io/topology-mode` is `Auto`.

A proxy that follows hints sends traffic only to the endpoints that are meant for its zone. That could overload a zone
with many clients and few pods. So each zone gets endpoints in proportion to its nodes' CPU, if need be from another
zone. Where that cannot be done fairly there are no hints, and traffic goes everywhere.

Upstream's twin is k8s.io/endpointslice/topologycache.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from kubekit.api.core_v1 import Node, Service
from kubekit.api.discovery_v1 import Endpoint
from kubekit.apimachinery.objects import annotations_of, has_condition, labels_of
from kubekit.apimachinery.quantity import Quantity

ZONE = "topology.kubernetes.io/zone"
# The first that a Service has counts.
_ANNOTATIONS = ("service.kubernetes.io/topology-aware-hints", "service.kubernetes.io/topology-mode")
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
# An endpoint may get a fifth more than its share of the traffic.
_MOST_LOAD = 1.2


class NoHints(Exception):
    """Says why."""


class Weight(NamedTuple):
    """How much traffic a node is taken to send."""

    zone: str
    millicores: int


def wants_zone_hints(service: Service) -> bool:
    annotations = annotations_of(service)
    modes = [annotations[key] for key in _ANNOTATIONS if key in annotations]
    return bool(modes) and modes[0] in ("Auto", "auto")


def weight_of(node: Node) -> Weight | None:
    """None for a node that runs no clients."""
    labels = labels_of(node)
    if not has_condition(node, "Ready") or any(role in labels for role in _CONTROL_PLANE):
        return None
    cpu = node["status"].get("allocatable", {}).get("cpu", "0")
    return Weight(labels.get(ZONE, ""), Quantity.parse(cpu).millis)


def add_zone_hints(endpoints: Iterable[Endpoint], nodes: Iterable[Node]) -> None:
    """To the ready ones among the endpoints of one address family. Raises NoHints, and then changes nothing."""
    ready = [endpoint for endpoint in endpoints if endpoint["conditions"]["ready"]]
    ready.sort(key=lambda endpoint: endpoint["targetRef"]["name"])
    shares = _fair_shares(len(ready), nodes)
    if not all("zone" in endpoint for endpoint in ready):
        raise NoHints("an endpoint is on a node without a zone")
    served = _zones_served([endpoint["zone"] for endpoint in ready], shares)
    if not shares.keys() <= set(served):
        raise NoHints("a zone would be left without an endpoint")
    for endpoint, zone in zip(ready, served, strict=True):
        endpoint["hints"] = {"forZones": [{"name": zone}]}


def _fair_shares(count: int, nodes: Iterable[Node]) -> dict[str, float]:
    """By zone: how many of so many endpoints it should have."""
    cpu: Counter[str] = Counter()
    for weight in filter(None, map(weight_of, nodes)):
        if not weight.zone or weight.millicores <= 0:
            raise NoHints("a node has no zone, or no allocatable CPU")
        cpu[weight.zone] += weight.millicores
    if len(cpu) < 2:
        raise NoHints("the ready nodes are in fewer than two zones")
    total = cpu.total()
    shares = {zone: cpu[zone] / total * count for zone in sorted(cpu)}
    needed = sum(math.ceil(share * (1 / _MOST_LOAD)) for share in shares.values())
    if count < max(needed, len(shares)):
        raise NoHints(f"{count} endpoints cannot be shared among {len(shares)} zones without overloading one")
    return shares


def _zones_served(homes: Sequence[str], shares: Mapping[str, float]) -> list[str]:
    """For each endpoint, its own zone, unless another needs it more."""
    served = list(homes)
    # By zone: the positions of the endpoints that it has not given away, the first one last.
    kept: dict[str, list[int]] = {zone: [] for zone in shares}
    for position in reversed(range(len(homes))):
        kept.get(homes[position], []).append(position)
    surplus = {zone: len(kept[zone]) - share for zone, share in shares.items()}
    while True:
        giver = max(surplus, key=surplus.__getitem__)
        taker = min(surplus, key=surplus.__getitem__)
        gaps = surplus[giver], -surplus[taker]
        if min(gaps) < 0.5 or max(gaps) < 1:  # one more move would make it no fairer
            return served
        served[kept[giver].pop()] = taker
        surplus[giver] -= 1
        surplus[taker] += 1
