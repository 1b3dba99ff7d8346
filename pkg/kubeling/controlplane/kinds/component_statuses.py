"""ComponentStatuses are not stored: each is worked out when it is asked for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import orjson
from starlette.types import ASGIApp

from kubekit.api.resources import COMPONENT_STATUSES, LEASES
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.times import parse_time
from kubekit.apiserver.endpoints.rendering import respond_with_entry, respond_with_page
from kubekit.apiserver.endpoints.tables import NAME
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.registry.reads import Page
from kubekit.apiserver.registry.strategy import Column, Strategy
from kubekit.apiserver.request import Request
from kubekit.apiserver.storage.entry import Entry
from kubeling.controlplane.context import ControlPlane, Strategies

DEFAULTS: dict[str, Callable[[Any], None]] = {}


async def _leader_problem(api: Api, lease_name: str) -> str:
    try:
        spec = (await api.get(LEASES, "kube-system", lease_name))["spec"]
    except NotFound:
        spec = {}
    expiry = (
        parse_time(spec["renewTime"]) + spec.get("leaseDurationSeconds", 0) if spec.get("renewTime") else 0
    )
    held = spec.get("holderIdentity") and expiry > api.writer.clock.now()
    return "" if held else f"nobody holds the lease kube-system/{lease_name}"


async def _serve(api: Api, request: Request) -> ASGIApp:
    kind = api.kind_of(COMPONENT_STATUSES)
    problems = {
        name: await _leader_problem(api, f"kube-{name}") for name in ("controller-manager", "scheduler")
    }
    problems["etcd-0"] = ""  # or the leases could not have been read
    entries = {}
    for name, problem in problems.items():
        verdict = {"status": "False", "message": problem} if problem else {"status": "True", "message": "ok"}
        head = {"kind": "ComponentStatus", "apiVersion": "v1", "metadata": {"name": name}}
        entries[name] = Entry(
            kind.key("", name), 0, orjson.dumps(head | {"conditions": [{"type": "Healthy", **verdict}]})
        )
    if request.target.verb == "list":
        return await respond_with_page(request, kind, Page(list(entries.values()), api.cache.version))
    if request.target.name not in entries:
        raise NotFound.of(COMPONENT_STATUSES, request.target.name)
    return await respond_with_entry(request, kind, entries[request.target.name])


def strategies(plane: ControlPlane) -> Strategies:
    columns = [
        NAME,
        Column("Status", lambda obj: "Healthy" if obj["conditions"][0]["status"] == "True" else "Unhealthy"),
        Column("Message", lambda obj: obj["conditions"][0]["message"]),
        Column("Error", lambda _: ""),
    ]
    return {COMPONENT_STATUSES: Strategy(columns=columns, handlers={"": partial(_serve, plane.api)})}
