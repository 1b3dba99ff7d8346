"""A pod's way through the five programs, pieced together from what they left behind anyway.

The API server's history dates each write to the microsecond. Without it there are events and status.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, NamedTuple

from kubekit.api.core_v1 import (
    Pod,
)
from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.api.resource import Resource
from kubekit.api.resources import ENDPOINT_SLICES, NODES, PODS
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.objects import AnyObject, Object, condition_of, controller_of, dig, has_condition
from kubekit.apimachinery.times import format_micro_time, parse_time
from kubeling.inside.reader import Reader, first_seen, namespace_of, title_of
from kubeling.inside.why.endpoints import endpoints_of, is_serving

_MANAGER = "kube-controller-manager"
_PROXY_PORT = 10256
_PROXY_PATIENCE_SECONDS = 2
_MOST_SLICES = 3
# An owner's change that is older than this when its child appears is not what made the child.
_CAUSE_SECONDS = 5
_KUBELET_REASONS = ("Pulling", "Pulled", "Created", "Started")


class Step(NamedTuple):
    time: float
    program: str
    text: str
    exact: bool = True  # or only known to the second


async def timeline_of(reader: Reader, pod: Pod) -> list[Object]:
    """Each step with the milliseconds since the one before."""
    changes = (await _history(reader, PODS, pod)).changes
    own = [each for each in changes if dig(each, "object", "metadata", "uid") == pod["metadata"]["uid"]]
    if own and own[0]["type"] == "ADDED":
        steps = [step async for step in _origin(reader, own[0])][::-1]
        steps += [*_recorded(own), *[step async for step in _published(reader, pod)]]
        steps = sorted(
            [*steps, *await _of_events(reader, pod, *_KUBELET_REASONS)], key=lambda step: step.time
        )
    else:
        steps = await _reported(reader, pod)
    return [
        {
            "time": format_micro_time(step.time),
            "program": step.program,
            "text": step.text,
            "milliseconds": round(max(0, step.time - before.time) * 1000),
            "exact": step.exact and before.exact,
        }
        for before, step in zip([*steps[:1], *steps], steps, strict=False)
    ]


async def _origin(reader: Reader, change: Object) -> AsyncIterator[Step]:
    """Backward, from the pod's creation to the request of a user that led to it."""
    for _ in range(5):  # owners may form a circle
        obj = change["object"]
        time = parse_time(change["time"])
        user = change["user"]
        verb = "created" if change["type"] == "ADDED" else "changed"
        if not user.startswith(("system:serviceaccount:kube-system:", f"system:{_MANAGER}")):
            yield Step(time, "kube-apiserver", f"stored {title_of(obj)}, {verb} by {user}")
            return
        yield Step(time, _MANAGER, f"{verb} {title_of(obj)} ({user.rpartition(':')[2]})")
        if not (cause := await _wish_of_owner(reader, obj, time)):
            return
        change = cause


class _History(NamedTuple):
    before: Any  # the object as it was before the first of the changes, if it was
    changes: list[Object]


async def _history(reader: Reader, resource: Resource[Any], obj: AnyObject) -> _History:
    """Empty if the server keeps none."""
    answer = await reader.view(resource, obj, "history") or {}
    return _History(dig(answer, "before", "object"), answer.get("changes", []))


async def _wish_of_owner(reader: Reader, obj: AnyObject, time: float) -> Object | None:
    owner = controller_of(obj)
    if not owner or not (resource := (await reader.discovery()).find(owner["apiVersion"], owner["kind"])):
        return None
    history = await _history(reader, resource, {"metadata": {**obj["metadata"], "name": owner["name"]}})
    spec = dig(history.before, "spec")
    wish = None
    for change in history.changes:
        if (
            change["object"]
            and change["object"].get("spec") != spec
            and 0 <= time - parse_time(change["time"]) < _CAUSE_SECONDS
        ):
            wish = change
        spec = dig(change, "object", "spec")
    return wish


def _recorded(changes: list[Object]) -> Iterator[Step]:
    node = changes[-1]["object"]["spec"].get("nodeName")
    milestones: list[tuple[str, str, Callable[[Object], object]]] = [
        ("kube-scheduler", f"bound it to {node}", lambda pod: pod["spec"].get("nodeName")),
        ("kubelet", "reported it Ready", lambda pod: has_condition(pod, "Ready")),
    ]
    for program, text, reached in milestones:
        first = next((change for change in changes if reached(change["object"])), changes[0])
        if first is not changes[0]:
            yield Step(parse_time(first["time"]), program, text)


async def _of_events(reader: Reader, pod: Pod, *reasons: str) -> list[Step]:
    return [
        Step(
            time,
            "kube-scheduler" if event["reason"] == "Scheduled" else "kubelet",
            event.get("message", ""),
            time % 1 > 0,
        )
        for event in await reader.events(pod)
        if event.get("reason") in reasons and (time := first_seen(event))
    ]


async def _published(reader: Reader, pod: Pod) -> AsyncIterator[Step]:
    def lists_it(endpoint_slice: EndpointSlice | None) -> bool:
        ready = filter(is_serving, endpoints_of([endpoint_slice or {}]))
        return any(endpoint.get("targetRef", {}).get("uid") == pod["metadata"]["uid"] for endpoint in ready)

    for each in list(filter(lists_it, await reader.select(ENDPOINT_SLICES, namespace_of(pod)) or ()))[
        :_MOST_SLICES
    ]:
        history = await _history(reader, ENDPOINT_SLICES, each)
        first = next((change for change in history.changes if lists_it(change["object"])), None)
        if first and not lists_it(history.before):
            service = (
                f"service/{each.get('metadata', {}).get('labels', {}).get('kubernetes.io/service-name')}"
            )
            yield Step(parse_time(first["time"]), _MANAGER, f"listed it as an endpoint of {service}")
            node = pod["spec"]["nodeName"]
            if time := await _rules_written(reader, node, int(first["resourceVersion"])):
                yield Step(time, "kube-proxy", f"wrote the rules of {service} on {node}")


async def _rules_written(reader: Reader, node: str, version: int) -> float | None:
    path = NODES.path("", f"{node}:{_PROXY_PORT}", "proxy/writes")
    with contextlib.suppress(ApiError, TimeoutError):
        async with asyncio.timeout(_PROXY_PATIENCE_SECONDS):
            writes = await reader.client.request("GET", path)
        if writes and writes[0]["sliceVersion"] <= version:  # or else the write in question is forgotten
            return next((write["time"] for write in writes if write["sliceVersion"] >= version), None)
    return None


async def _reported(reader: Reader, pod: Pod) -> list[Step]:
    steps = [
        Step(
            parse_time(pod["metadata"]["creationTimestamp"]),
            "kube-apiserver",
            f"stored {title_of(pod)}",
            False,
        )
    ]

    def of_condition(name: str, program: str, text: str) -> list[Step]:
        time = (condition_of(pod, name) or {}).get("lastTransitionTime")
        return [Step(parse_time(time), program, text, False)] if time and has_condition(pod, name) else []

    bound = of_condition("PodScheduled", "kube-scheduler", f"bound it to {pod['spec'].get('nodeName')}")
    steps += await _of_events(reader, pod, "Scheduled") or bound
    steps += sorted(await _of_events(reader, pod, *_KUBELET_REASONS))
    return steps + of_condition("Ready", "kubelet", "reported it Ready")
