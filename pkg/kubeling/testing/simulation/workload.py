"""Carries out the steps of a simulation's workload, as a patient user would."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, cast

from kubekit.api.core_v1 import Pod
from kubekit.api.resource import Resource
from kubekit.api.resources import PODS
from kubekit.apimachinery import clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.decoding import DecodeError
from kubekit.apimachinery.errors import (
    AlreadyExists,
    ApiError,
    BadRequest,
    Conflict,
    Invalid,
    NotFound,
    StatusError,
)
from kubekit.apimachinery.objects import Object, is_terminating, key_of
from kubekit.apiserver.admission import SERVER_ITSELF, Write
from kubekit.apiserver.registry.api import Api
from kubekit.client.discovery import Discovery, discover
from kubekit.client.rest import Client
from kubeling.kubelet.hollow.directions import Directions
from kubeling.kubelet.hollow.script import ending_of
from kubeling.testing.simulation.ledger import Change
from kubeling.testing.simulation.records import Recorder, Refusal

# A definition that has just been applied takes a moment to be served.
_SECONDS_FOR_A_NEW_KIND = 30
_ADMIN = dataclasses.replace(SERVER_ITSELF, name="admin")


@dataclass(frozen=True)
class Step:
    at: float
    verb: Literal["create", "apply", "delete"]
    manifest: Object

    def __str__(self) -> str:
        return f"{self.verb} {self.manifest['kind']} {key_of(self.manifest)}"


class Shortcut:
    """Leads past HTTP, straight to an API server's admission, which saves a quarter of a pod's cost."""

    def __init__(self, api: Api) -> None:
        self._api = api

    async def create(self, resource: Resource[Any], obj: Object) -> None:
        kind = self._api.kind_of(resource)
        write = Write(resource, "CREATE", obj["metadata"]["namespace"], user=_ADMIN)
        try:
            await self._api.writer.create(kind, write, kind.normalized(obj))
        except DecodeError as error:
            raise BadRequest(str(error)) from None

    async def delete(
        self, resource: Resource[Any], namespace: str, name: str, *, uid: str, grace_seconds: int
    ) -> None:
        options = {"preconditions": {"uid": uid}, "gracePeriodSeconds": grace_seconds}
        write = Write(resource, "DELETE", namespace, name, user=_ADMIN, options=options)
        with contextlib.suppress(NotFound):
            await self._api.writer.delete(self._api.kind_of(resource), write)


class Workload:
    def __init__(self, client: Client, recorder: Recorder, shortcut: Shortcut | None) -> None:
        self._shortcut = shortcut
        self._client = client
        self._recorder = recorder
        self._discovery = Discovery()

    async def play(self, steps: list[Step]) -> None:
        """One after another, since a step may need those before it. Raises ValueError for an invalid object."""
        for step in sorted(steps, key=lambda step: step.at):
            await asyncio.sleep(self._recorder.began + step.at - clock.monotonic())
            try:
                await _until_answered(partial(self._take, step))
            except (BadRequest, Invalid) as error:
                raise ValueError(f"cannot {step}: {error}") from None
            except StatusError as error:
                at = clock.monotonic() - self._recorder.began
                self._recorder.result.refusals.append(Refusal(at, str(step), str(error)))

    async def _take(self, step: Step) -> None:
        resource = await self._resource_of(step)
        metadata = {"namespace": "default"} if resource.namespaced else {}
        metadata |= step.manifest["metadata"]
        obj = {**step.manifest, "metadata": metadata}
        if step.verb == "delete":
            await self._client.delete(resource, metadata.get("namespace", ""), metadata["name"])
        elif step.verb == "apply":
            await self._client.apply(resource, obj, "simulation")
        else:
            await (self._shortcut or self._client).create(resource, obj)

    async def _resource_of(self, step: Step) -> Resource[Any]:
        api_version = step.manifest["apiVersion"]
        kind = step.manifest["kind"]
        if (api_version, kind) == (PODS.api_version, PODS.kind):
            return PODS
        for attempt in range(_SECONDS_FOR_A_NEW_KIND):
            if found := self._discovery.find(api_version, kind):
                return dataclasses.replace(found, version=api_version.rpartition("/")[2])
            await asyncio.sleep(1 if attempt else 0)
            self._discovery = await discover(self._client)
        raise ValueError(f"cannot {step}: the cluster serves no kind {kind} in {api_version}")


class PodEnder:
    """Stands in for the kubelets: removes a pod when its time is up, or when its deletion has begun."""

    def __init__(self, client: Client | Shortcut, directions: Directions) -> None:
        self._directions = directions
        self._client = client
        self._due: asyncio.Queue[Object] = asyncio.Queue()

    def notice(self, change: Change) -> None:
        pod = change.new
        if change.resource != "pods" or not pod or not pod["spec"].get("nodeName"):
            return
        is_placed_now = not (change.old and change.old["spec"].get("nodeName"))
        if is_terminating(pod) and pod["metadata"].get("deletionGracePeriodSeconds"):
            self._due.put_nowait(pod)
        elif is_placed_now:
            first = pod["spec"]["containers"][0]["name"]
            if ending := ending_of(cast(Pod, pod), first, self._directions):
                clock.call_later(ending.after, partial(self._due.put_nowait, pod))

    async def run(self) -> None:
        while True:
            metadata = (await self._due.get())["metadata"]
            place = metadata["namespace"], metadata["name"]
            remove = partial(self._client.delete, PODS, *place, uid=metadata["uid"], grace_seconds=0)
            with contextlib.suppress(Conflict):  # another pod has its name by now
                await _until_answered(remove)


async def _until_answered(request: Callable[[], Awaitable[object]]) -> None:
    """Raises a StatusError that another try would not mend."""
    backoff = Backoff(0.1, 2)
    while True:
        try:
            await request()
            return
        except ApiError as error:
            if isinstance(error, AlreadyExists) and backoff.failures:
                return  # an earlier try has got through
            if isinstance(error, StatusError) and error.code < 429:
                raise
        await asyncio.sleep(backoff.next_delay())
