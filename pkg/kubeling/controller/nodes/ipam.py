"""Gives each node a range of pod addresses. The nodes themselves are the only record of what is taken."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_network

from kubekit.api.core_v1 import Node
from kubekit.api.resources import NODES
from kubekit.apimachinery.addresses import canonical_cidr
from kubekit.controller import Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.context import ManagerContext
from kubeling.controller.metadata import name_of

Network = IPv4Network | IPv6Network
# In the index of nodes: those with a range of another size than we give out.
_UNUSUAL = "unusual"


class NodeIpamController(Controller[Node]):
    workers = 1  # so that each choice sees the one before it

    rules = (
        "read delete patch update on nodes",
        RECORD_EVENTS,
    )

    def __init__(self, context: ManagerContext) -> None:
        super().__init__(context, NODES)
        self._options = context.options.ipam
        self._latest: dict[Network, Network] = {}
        self._by_range = self.cache.index(self._index_values)

    def concerns(self, old: Node | None, new: Node | None) -> bool:
        return not (old and new and old["spec"].get("podCIDR") == new["spec"].get("podCIDR"))

    async def gone(self, key: str) -> None:
        for node in self.cache.all():
            if not _ranges_of(node):
                self.queue.add(name_of(node))

    async def reconcile(self, node: Node) -> None:
        if _ranges_of(node):
            return
        chosen = {}
        for pool in self._options.cluster_cidr:
            network = self._choose_from(pool)
            if network is None:
                message = f"Node {name_of(node)} status is now: CIDRNotAvailable"
                self.events.normal(node, "CIDRNotAvailable", message)
                return
            chosen[pool] = network
        self._latest = chosen
        ranges = list(map(str, chosen.values()))
        await self.client.patch(
            NODES, "", name_of(node), {"spec": {"podCIDR": ranges[0], "podCIDRs": ranges}}
        )

    def _choose_from(self, pool: Network) -> Network | None:
        """Ranges of the usual size are looked up one by one, so a choice need not go through all the nodes."""
        mask_size = self._options.mask_size(pool.version)
        unusual = [network for node in self._by_range.get(_UNUSUAL) for network in _ranges_of(node)]
        unusual += self._options.service_cluster_ip_range
        first = candidate = free_range(pool, mask_size, unusual, self._latest.get(pool))
        while candidate and self._by_range.get(str(candidate)):
            candidate = free_range(pool, mask_size, unusual, candidate)
            if candidate == first:
                return None
        return candidate

    def _index_values(self, node: Node) -> list[str]:
        return [
            str(network) if network.prefixlen == self._options.mask_size(network.version) else _UNUSUAL
            for network in _ranges_of(node)
        ]


def free_range(
    pool: Network, mask_size: int, taken: Iterable[Network], after: Network | None
) -> Network | None:
    """The first free range beyond `after`, going round: one that was just given back is used last."""
    size = 1 << (pool.max_prefixlen - mask_size)
    first, last = _span(pool)
    spans = sorted(_span(network) for network in taken if network.version == pool.version)
    for candidate in (_span(after)[1] + 1, first) if after else (first,):
        for start, end in spans:
            if start < candidate + size and end >= candidate:
                candidate = (end // size + 1) * size
        if candidate <= last:
            return type(pool)((candidate, mask_size))
    return None


def _span(network: Network) -> tuple[int, int]:
    return int(network.network_address), int(network.broadcast_address)


def _ranges_of(node: Node) -> list[Network]:
    spec = node["spec"]
    return [_parse(text) for text in spec.get("podCIDRs") or [spec.get("podCIDR", "")] if text]


@lru_cache(maxsize=16384)
def _parse(text: str) -> Network:
    return ip_network(canonical_cidr(text), strict=False)
