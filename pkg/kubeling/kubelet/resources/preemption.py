"""Which pods must make room for a critical pod that does not fit on the node."""

from collections.abc import Sequence

from kubekit.api.core_v1 import Pod
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.pod_resources import Amounts, pod_requests, qos_class
from kubeling.kubelet.resources.admission import demand, shortages
from kubeling.kubelet.sources.origin import is_critical

_MOST_PROTECTED_FIRST = ("Guaranteed", "Burstable", "BestEffort")
# By resource: how much more is needed.
_Lack = dict[str, int]


def choose_victims(pod: Pod, others: Sequence[Pod], allocatable: Amounts) -> list[Pod] | None:
    """Few pods, of the lowest QoS classes that free enough. None if the pod may not, or cannot, have its room."""
    if not is_critical(pod):
        return None
    lack = {
        s.resource: (s.wanted + s.taken).millis - s.capacity.millis
        for s in shortages(pod, others, allocatable)
    }
    spare = [other for other in others if _gives_way(other, pod)]
    if _after(lack, spare):
        return None
    victims: list[Pod] = []
    for qos in _MOST_PROTECTED_FIRST:
        candidates = [other for other in spare if qos_class(other["spec"]) == qos]
        spare = [other for other in spare if other not in candidates]
        # A class gives only what all the classes below it could not.
        while left := _after(lack, victims + spare):
            victims.append(min(candidates, key=lambda candidate: _misfit(candidate, left)))
            candidates.remove(victims[-1])
    return victims


def _gives_way(other: Pod, critical: Pod) -> bool:
    if not is_critical(other):
        return True
    lower = other["spec"].get("priority")
    higher = critical["spec"].get("priority")
    return lower is not None and higher is not None and lower < higher


def _after(lack: _Lack, gone: Sequence[Pod]) -> _Lack:
    freed = [demand(pod) for pod in gone]
    left = {name: lack[name] - sum(each.get(name, Quantity()).millis for each in freed) for name in lack}
    return {name: amount for name, amount in left.items() if amount > 0}


def _misfit(candidate: Pod, lack: _Lack) -> tuple[float, int, int]:
    """The lowest goes first: the pod that leaves the least lacking, and of equals the smallest."""
    requests = pod_requests(candidate["spec"])
    distance = sum((amount / lack[name]) ** 2 for name, amount in _after(lack, [candidate]).items())
    return distance, requests.get("memory", Quantity()).millis, requests.get("cpu", Quantity()).millis
