"""A host port serves one pod per node, protocol and address."""

from collections.abc import Iterator

from kubeling.scheduler.arrays import Mask
from kubeling.scheduler.attempt import Refusal
from kubeling.scheduler.cache import PodQuery
from kubeling.scheduler.framework import BuiltInPlugin, Change
from kubeling.scheduler.pod_info import ANY_ADDRESS, PodInfo


class NodePorts(BuiltInPlugin):
    wakes_on = Change.POD_REMOVED

    def cares_about(self, waiting: PodInfo, other: PodInfo) -> bool:
        return _rivals(waiting).matches(other)

    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterator[Refusal]:
        if pod.host_ports:
            reason = "node(s) didn't have free ports for the requested pod ports"
            yield Refusal(self.arrays.count(_rivals(pod)) > 0, reason, preemption_may_help=True)


def _rivals(pod: PodInfo) -> PodQuery:
    clashing = (
        port._replace(address=address)
        for port in pod.host_ports
        for address in ([None] if port.address == ANY_ADDRESS else [port.address, ANY_ADDRESS])
    )
    return PodQuery(any_tag=frozenset(clashing))
