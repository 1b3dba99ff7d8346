"""Which pod addresses are make-believe.

A pod on a hollow node has an address, but nothing listens there. A packet for it would leave by the
default route, and could reach a stranger on the user's real network. So whatever dials a pod asks here first.
"""

from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from kubekit.api.core_v1 import Pod
from kubekit.api.resources import NODES
from kubekit.apimachinery.addresses import canonical_cidr, canonical_ip
from kubekit.apimachinery.errors import ServiceUnavailable
from kubekit.apiserver.storage.cache import Cache
from kubekit.apiserver.storage.entry import Entry
from kubekit.apiserver.storage.mirror import collection_name
from kubekit.component_helpers.hollow import RUNTIME_NAME, is_hollow


class Simulated(ServiceUnavailable):
    """The answer to whoever wants to talk to a hollow pod."""

    def __init__(self, subject: str) -> None:
        super().__init__(f"{subject} is simulated: it is on a hollow node, where nothing listens")
        self.reason = ServiceUnavailable.reason


class HollowNodes:
    def __init__(self, cache: Cache) -> None:
        self._names: set[str] = set()
        # A range stays here after its node has gone, as its pods and endpoints do, until a real node has it.
        self._ranges: set[IPv4Network | IPv6Network] = set()
        self._prefix_lengths: set[int] = set()
        cache.collection(collection_name(NODES.group, NODES.plural)).listen(self._node_changed)

    def has_node(self, name: str) -> bool:
        return name in self._names

    def has_pod(self, pod: Pod) -> bool:
        statuses = pod["status"].get("containerStatuses", [])
        ran_hollow = any(each.get("containerID", "").startswith(f"{RUNTIME_NAME}://") for each in statuses)
        return ran_hollow or self.has_node(pod["spec"].get("nodeName", ""))

    def has_address(self, host: str) -> bool:
        try:
            address = ip_address(canonical_ip(host))
        except ValueError:  # a host's name
            return False
        return any(
            ip_network((address, length), strict=False) in self._ranges
            for length in self._prefix_lengths
            if length <= address.max_prefixlen
        )

    def _node_changed(self, old: Entry | None, new: Entry | None) -> None:
        if old:
            self._names.discard(old.key.name)
        if not new:
            return
        node = new.decode()
        ranges = {ip_network(canonical_cidr(text)) for text in node["spec"].get("podCIDRs", ())}
        if is_hollow(node):
            self._names.add(new.key.name)
            self._ranges |= ranges
            self._prefix_lengths |= {each.prefixlen for each in ranges}
        else:
            self._ranges -= ranges
