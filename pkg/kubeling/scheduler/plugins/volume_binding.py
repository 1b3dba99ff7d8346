"""Puts a pod where its persistent volumes can be reached.

A claim whose class says WaitForFirstConsumer gets its volume only now: either one that exists, which
we point at the claim, or a new one, which we ask for by naming the node on the claim. The volume
controller or a provisioner does the rest, and the pod is bound once they have.
"""

import asyncio
from collections.abc import Iterator
from typing import NamedTuple

from pydantic import Field

from kubekit.api.core_v1 import NodeSelector, PersistentVolume, PersistentVolumeClaim
from kubekit.api.resources import PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES
from kubekit.api.storage_v1 import StorageClass
from kubekit.apimachinery import clock
from kubekit.apimachinery.config_files import ConfigModel
from kubekit.apimachinery.objects import (
    AnyObject,
    annotations_of,
    clone,
    controller_of,
    is_terminating,
    key_of,
)
from kubekit.component_helpers.volumes import (
    BOUND_BY_CONTROLLER,
    NO_PROVISIONER,
    SELECTED_NODE,
    capacity_of,
    class_name_of,
    is_bound,
    is_held_for,
    is_on_offer,
    suits,
    wanted_size,
)
from kubeling.scheduler.arrays import Mask
from kubeling.scheduler.attempt import Refusal
from kubeling.scheduler.framework import Change, Handle, PluginFailed, Unschedulable
from kubeling.scheduler.plugins.volume_restrictions import StoragePlugin
from kubeling.scheduler.pod_info import PodInfo, ephemeral_claim_name


class VolumeBindingArgs(ConfigModel):
    bind_timeout_seconds: int = Field(600, ge=0)


class _Option(NamedTuple):
    """One way to satisfy a claim, and the nodes on which it is the best."""

    claim: PersistentVolumeClaim
    volume: PersistentVolume | None  # None: have one provisioned
    nodes: Mask


class _Choice(NamedTuple):
    claim: PersistentVolumeClaim
    volume: PersistentVolume | None
    node_name: str


class VolumeBinding(StoragePlugin):
    Args = VolumeBindingArgs
    args: VolumeBindingArgs
    wakes_on = StoragePlugin.wakes_on | Change.POD_REMOVED

    def __init__(self, handle: Handle, args: VolumeBindingArgs) -> None:
        super().__init__(handle, args)
        # By pod UID: what we have decided, and the informers may not show yet.
        self._reserved: dict[str, list[_Choice]] = {}
        self._waiters: list[asyncio.Event] = []
        self.claims.on_change(self._wake_waiters)
        self.volumes.on_change(self._wake_waiters)

    def cares_about(self, waiting: PodInfo, other: PodInfo) -> bool:
        return bool(other.claim_names)  # it may have given up a reservation

    def pre_filter_all(self, pod: PodInfo) -> list[Refusal]:
        if pod.claim_names:
            for name in pod.claim_names:
                self._check_claim(pod, name)
            if not all(is_bound(claim) or self._waits_for_pod(claim) for claim in self.claims_of(pod)):
                raise Unschedulable("pod has unbound immediate PersistentVolumeClaims")
        return []

    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterator[Refusal]:
        if not pod.claim_names:
            return
        reachable = self.arrays.everywhere()
        for claim in filter(is_bound, self.claims_of(pod)):
            volume = self.volume_of(claim)
            if volume is None:
                yield Refusal(
                    feasible, "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
                )
                return
            reachable &= self._reach_of(volume)
        yield Refusal(~reachable, "node(s) didn't match PersistentVolume's node affinity")
        yield Refusal(~self._plan(pod)[1], "node(s) didn't find available persistent volumes to bind")

    def reserve(self, pod: PodInfo, node_name: str) -> None:
        if pod.claim_names:
            row = self.cache.row_of(node_name)
            options = self._plan(pod)[0]
            self._reserved[pod.uid] = [_Choice(o.claim, o.volume, node_name) for o in options if o.nodes[row]]

    def unreserve(self, pod: PodInfo, node_name: str) -> None:
        self._reserved.pop(pod.uid, None)

    async def pre_bind(self, pod: PodInfo, node_name: str) -> None:
        if choices := self._reserved.get(pod.uid):
            await self._wait_until_bound([(choice, await self._request(choice)) for choice in choices])
        self._reserved.pop(pod.uid, None)

    def _check_claim(self, pod: PodInfo, name: str) -> None:
        claim = self.claims.get(pod.namespace, name)
        ephemeral = any(
            "ephemeral" in volume and ephemeral_claim_name(pod.pod, volume["name"]) == name
            for volume in pod.spec["volumes"]
        )
        subject = f'persistentvolumeclaim "{name}"'
        if claim is None and ephemeral:
            raise Unschedulable(f"waiting for ephemeral volume controller to create the {subject}")
        if claim is None:
            raise Unschedulable(f"{subject} not found")
        if claim.get("status", {}).get("phase") == "Lost":
            raise Unschedulable(
                f'{subject} bound to non-existent persistentvolume "{claim["spec"]["volumeName"]}"'
            )
        if is_terminating(claim):
            raise Unschedulable(f"{subject} is being deleted")
        if ephemeral and (controller_of(claim) or {}).get("uid") != pod.uid:
            raise Unschedulable(f"PVC {key_of(claim)} was not created for pod {pod.key} (pod is not owner)")

    def _class_of(self, claim: PersistentVolumeClaim) -> StorageClass:
        return self.classes.get("", class_name_of(claim)) or {}

    def _waits_for_pod(self, claim: PersistentVolumeClaim) -> bool:
        waits = self._class_of(claim).get("volumeBindingMode") == "WaitForFirstConsumer"
        return waits and not claim["spec"].get("volumeName")

    def _reach_of(self, volume: PersistentVolume) -> Mask:
        return self.arrays.matching(volume.get("spec", {}).get("nodeAffinity", {}).get("required"))

    def _plan(self, pod: PodInfo) -> tuple[list[_Option], Mask]:
        """The options for the unbound claims, and the nodes on which every claim has one."""
        options: list[_Option] = []
        possible = self.arrays.everywhere()
        used_on: dict[str, Mask] = {}  # by volume: where an earlier claim of this pod takes it
        unbound = [claim for claim in self.claims_of(pod) if not is_bound(claim)]
        for claim in sorted(unbound, key=wanted_size):
            unserved = self.arrays.everywhere()
            for volume, nodes in self._offers(claim):
                nodes &= unserved
                if volume:
                    used = used_on.setdefault(key_of(volume), self.arrays.everywhere(False))
                    nodes &= ~used
                    used |= nodes
                if nodes.any():
                    options.append(_Option(claim, volume, nodes))
                    unserved &= ~nodes
            possible &= ~unserved
        return options, possible

    def _offers(self, claim: PersistentVolumeClaim) -> Iterator[tuple[PersistentVolume | None, Mask]]:
        """The best first: what was decided before, then the smallest volume that suits, then a new one."""
        decided = [choice for choices in self._reserved.values() for choice in choices]
        ours = next((choice for choice in decided if key_of(choice.claim) == key_of(claim)), None)
        selected = ours.node_name if ours and not ours.volume else annotations_of(claim).get(SELECTED_NODE)
        if selected:
            yield None, self.arrays.with_name(selected)
            return
        volumes = [volume for volume in self.volumes.all() if suits(volume, claim)]
        held = ours.volume if ours else next((v for v in volumes if is_held_for(v, claim)), None)
        if held:
            yield held, self._reach_of(held)
            return
        promised = {key_of(choice.volume) for choice in decided if choice.volume}
        for volume in sorted(volumes, key=capacity_of):
            if is_on_offer(volume, claim) and key_of(volume) not in promised:
                yield volume, self._reach_of(volume)
        storage_class = self._class_of(claim)
        if storage_class.get("provisioner", NO_PROVISIONER) != NO_PROVISIONER:
            yield None, self.arrays.matching(_allowed_nodes(storage_class))

    async def _request(self, choice: _Choice) -> AnyObject:
        """Writes the decision, unless another pod of the claim has. Returns the object that shows it."""
        client = self.handle.client
        metadata = choice.claim["metadata"]
        if choice.volume is None:
            claim = await client.get(PERSISTENT_VOLUME_CLAIMS, metadata["namespace"], metadata["name"])
            if SELECTED_NODE in annotations_of(claim) or is_bound(claim):
                return claim
            claim["metadata"].setdefault("annotations", {})[SELECTED_NODE] = choice.node_name
            return await client.update(PERSISTENT_VOLUME_CLAIMS, claim)
        volume = clone(self.volumes.get("", key_of(choice.volume)) or choice.volume)
        if "claimRef" in volume["spec"]:
            return volume
        volume["spec"]["claimRef"] = {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "namespace": metadata["namespace"],
            "name": metadata["name"],
            "uid": metadata["uid"],
        }
        volume["metadata"].setdefault("annotations", {})[BOUND_BY_CONTROLLER] = "yes"
        return await client.update(PERSISTENT_VOLUMES, volume)

    async def _wait_until_bound(self, requests: list[tuple[_Choice, AnyObject]]) -> None:
        changed = asyncio.Event()
        deadline = clock.monotonic() + self.args.bind_timeout_seconds
        self._waiters.append(changed)
        try:
            while requests := [request for request in requests if not self._is_fulfilled(*request)]:
                if clock.monotonic() >= deadline:
                    raise PluginFailed(
                        f"binding volumes: timed out waiting for {key_of(requests[0][0].claim)}"
                    )
                await clock.wait(changed, deadline - clock.monotonic())
        finally:
            self._waiters.remove(changed)

    def _is_fulfilled(self, choice: _Choice, written: AnyObject) -> bool:
        """Raises PluginFailed if it never will be."""
        key = key_of(choice.claim)
        claim = self.claims.objects.get(key)
        row = self.cache.row_of(choice.node_name)
        if claim is None or row is None:
            raise PluginFailed(f"binding volumes: the claim {key} or the node {choice.node_name} was deleted")
        if is_bound(claim):
            volume = self.volume_of(claim)
            if volume and not self._reach_of(volume)[row]:
                raise PluginFailed(f"binding volumes: the volume of {key} is out of the node's reach")
            return volume is not None
        if choice.volume is None:
            # A provisioner that gives up takes the annotation off, to have another node chosen.
            if (
                _version(claim) >= _version(written)
                and annotations_of(claim).get(SELECTED_NODE) != choice.node_name
            ):
                raise PluginFailed(
                    f'binding volumes: provisioning failed for PVC "{claim["metadata"]["name"]}"'
                )
        else:
            volume = self.volumes.objects.get(key_of(written))
            if volume is None or (_version(volume) >= _version(written) and not is_held_for(volume, claim)):
                raise PluginFailed(
                    f"binding volumes: the volume {key_of(written)} is no longer held for {key}"
                )
        return False

    def _wake_waiters(self, *_: object) -> None:
        for waiter in self._waiters:
            waiter.set()


def _version(obj: AnyObject) -> int:
    return int(obj["metadata"]["resourceVersion"])


def _allowed_nodes(storage_class: StorageClass) -> NodeSelector | None:
    terms = [term.get("matchLabelExpressions", ()) for term in storage_class.get("allowedTopologies", ())]
    if not terms:
        return None
    return {
        "nodeSelectorTerms": [
            {"matchExpressions": [{"key": e["key"], "operator": "In", "values": e["values"]} for e in term]}
            for term in terms
        ]
    }
