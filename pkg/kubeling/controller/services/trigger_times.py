"""When the change happened that made us rewrite a Service's endpoints.

It goes into an annotation. A proxy subtracts it from the time at which its rules are in place, and so learns how long
the whole way took.
"""

from collections.abc import Iterable

from kubekit.api.core_v1 import Pod, Service
from kubekit.api.meta_v1 import ObjectMeta
from kubekit.apimachinery.objects import condition_of, key_of
from kubeling.controller.metadata import uid_of

TRIGGER_TIME = "endpoints.kubernetes.io/last-change-trigger-time"


class TriggerTimes:
    def __init__(self) -> None:
        # By a Service's key: its uid, and by the uid of each pod, when its readiness last changed.
        self._seen: dict[str, tuple[str, dict[str, str]]] = {}

    def earliest_change(self, service: Service, pods: Iterable[Pod]) -> str | None:
        """Since the last call. None if the change has no time, as when a pod is gone."""
        times = {uid_of(pod): _readiness_time(pod) for pod in pods}
        uid, before = self._seen.get(key_of(service), ("", {}))
        self._seen[key_of(service)] = uid_of(service), times
        if uid != uid_of(service):
            return service["metadata"]["creationTimestamp"]
        return min((time for pod, time in times.items() if time > before.get(pod, "")), default=None)

    def forget(self, key: str) -> None:
        self._seen.pop(key, None)


def stamped(metadata: ObjectMeta, time: str | None) -> ObjectMeta:
    """An earlier time must not stay, or it would be taken for that of this change."""
    annotations = {
        key: value for key, value in metadata.get("annotations", {}).items() if key != TRIGGER_TIME
    }
    if time:
        annotations[TRIGGER_TIME] = time
    return {**metadata, "annotations": annotations}


def _readiness_time(pod: Pod) -> str:
    return (condition_of(pod, "Ready") or {}).get("lastTransitionTime") or ""
