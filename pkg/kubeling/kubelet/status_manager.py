"""The status manager: sends pods' statuses to the API server, and ends their deletion.

This is how the rest of the cluster learns that a pod runs, has an address, or is ready. A worker only leaves its
newest status here and goes on, so a slow API server holds up no container. Only the newest is ever sent, by one
request at a time, so a status cannot go backward.

`kubectl delete pod` only marks a pod. It goes when its kubelet has stopped it and deletes it again, from here, with
no grace period.

Upstream's twin is pkg/kubelet/status.
"""

import contextlib
from dataclasses import dataclass

from kubekit.api.core_v1 import Pod, PodStatus
from kubekit.api.resources import PODS
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.errors import Conflict, Invalid, NotFound
from kubekit.apimachinery.objects import Object, is_terminating
from kubekit.client.rest import STRATEGIC_PATCH, Client
from kubekit.client.workqueue import WorkQueue
from kubeling.kubelet.pod.status import OWN_CONDITIONS, RESIZE_CONDITIONS, STATUS_LISTS
from kubeling.kubelet.sources.origin import is_mirror

_OWN_FIELDS = (
    "phase",
    "reason",
    "message",
    "hostIP",
    "hostIPs",
    "podIP",
    "podIPs",
    "startTime",
    *STATUS_LISTS,
)
_WORKERS = 8


@dataclass
class _Record:
    status: PodStatus | None = None
    # The API object that shows the status, which for a static pod is its mirror, as we last saw it.
    shown_by: Pod | None = None
    sent: PodStatus | None = None
    released: bool = False


class StatusManager:
    def __init__(self, client: Client | None) -> None:
        self._client = client
        self._records: dict[str, _Record] = {}
        self._queue = WorkQueue[str]("pod-status", Backoff(0.05, 5))

    async def run(self) -> None:
        await self._queue.run(self._sync, _WORKERS)

    def set_status(self, uid: str, status: PodStatus) -> None:
        record = self._records.setdefault(uid, _Record())
        if status != record.status:
            record.status = status
            self._queue.add(uid)

    def observe(self, uid: str, shown_by: Pod) -> None:
        """Notes what the API server shows. If someone else has changed what we own, ours is sent again."""
        record = self._records.setdefault(uid, _Record())
        known = record.shown_by
        same_object = known is not None and known["metadata"]["uid"] == shown_by["metadata"]["uid"]
        if known and same_object and _version(shown_by) <= _version(known):
            if _version(shown_by) == _version(known):
                record.shown_by = shown_by  # which others hold too, so our own copy can be freed
            return
        if not known or not same_object or _own_part(known) != _own_part(shown_by):
            record.sent = None
        record.shown_by = shown_by
        self._queue.add(uid)

    def release(self, uid: str) -> None:
        """Nothing of the pod runs or is mounted any more, so its deletion may end."""
        self._records.setdefault(uid, _Record()).released = True
        self._queue.add(uid)

    def forget(self, uid: str) -> None:
        self._records.pop(uid, None)

    async def _sync(self, uid: str) -> None:
        """Sends one pod's status if it is new, and then deletes the pod if that is due."""
        record = self._records.get(uid)
        if self._client and record and record.status != record.sent:
            # A newer status may come meanwhile, and save a write.
            await self._client.turns.wait_for_backlog()
            record = self._records.get(uid)
        if not (self._client and record and record.shown_by):
            return
        status = record.status
        pod = record.shown_by
        released = record.released
        namespace = pod["metadata"]["namespace"]
        name = pod["metadata"]["name"]
        own_uid = pod["metadata"]["uid"]  # a mirror pod's is not its static pod's
        if status and status != record.sent:
            patch = {"metadata": {"uid": own_uid}, "status": _patch_for(status, pod)}
            try:
                answer = await self._client.patch(
                    PODS, namespace, name, patch, subresource="status", content_type=STRATEGIC_PATCH
                )
            except (NotFound, Invalid, Conflict) as refusal:
                if isinstance(refusal, NotFound) or "uid" in refusal.message.lower():
                    return  # gone, or another pod has its name
                raise
            answer["metadata"].pop("managedFields", None)
            latest = record.shown_by
            record.shown_by = answer
            record.sent = status
            if uid in self._records:
                self.observe(uid, latest)
        if (
            released
            and is_terminating(pod)
            and not is_mirror(pod)
            and pod["metadata"].get("deletionGracePeriodSeconds")
        ):
            with contextlib.suppress(Conflict):
                await self._client.delete(PODS, namespace, name, uid=own_uid, grace_seconds=0)


def _version(pod: Pod) -> int:
    return int(pod["metadata"].get("resourceVersion", 0))


def _own_part(pod: Pod) -> Object:
    conditions = {
        c["type"]: c for c in (pod.get("status", {}).get("conditions") or ()) if c["type"] in OWN_CONDITIONS
    }
    return {name: pod.get("status", {}).get(name) for name in _OWN_FIELDS} | conditions


def _patch_for(status: PodStatus, pod: Pod) -> Object:
    """A patch with all that we own, whole, which is right whatever the server has. Others' conditions stay."""
    patch: Object = {name: status.get(name) for name in (*_OWN_FIELDS, "qosClass")}
    if not is_mirror(pod):
        patch["observedGeneration"] = status.get("observedGeneration")
    for name in "podIPs", "hostIPs":
        patch[name] = patch[name] and [*patch[name], {"$patch": "replace"}]
    current = {condition["type"] for condition in status.get("conditions", ())}
    patch["conditions"] = [
        {"reason": None, "message": None, **condition} for condition in status.get("conditions", ())
    ]
    patch["conditions"] += [
        {"type": name, "$patch": "delete"} for name in RESIZE_CONDITIONS if name not in current
    ]
    return patch
