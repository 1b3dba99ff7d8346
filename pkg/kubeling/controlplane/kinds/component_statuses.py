"""ComponentStatuses are not stored: each is worked out when it is asked for."""

from functools import partial

import orjson
from starlette.types import ASGIApp

from kubekit.api.resources import COMPONENT_STATUSES, LEASES
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import NotFound, Unreachable
from kubekit.apimachinery.times import parse_time
from kubekit.apiserver.endpoints.rendering import respond_with_entry, respond_with_page
from kubekit.apiserver.endpoints.tables import NAME
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.registry.reads import Page
from kubekit.apiserver.registry.strategy import Column, Strategy
from kubekit.apiserver.request import Request
from kubekit.apiserver.storage.entry import Entry
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies

_HEALTHY = {"status": "True", "message": "ok"}
_PATIENCE_SECONDS = 5
_WORDS = {"True": "Healthy", "False": "Unhealthy", "Unknown": "Unknown"}


async def _health_of_leader(api: Api, lease_name: str) -> dict[str, str]:
    try:
        spec = (await api.get(LEASES, "kube-system", lease_name))["spec"]
    except NotFound:
        return {"status": "Unknown", "message": "it has never run with --leader-elect"}
    renewed = parse_time(spec["renewTime"]) if spec.get("renewTime") else 0
    if spec.get("holderIdentity") and renewed + spec.get("leaseDurationSeconds", 0) > clock.now():
        return _HEALTHY
    return {"status": "False", "message": f"nobody holds the lease kube-system/{lease_name}"}


async def _health_at(plane: ControlPlane, port: int) -> dict[str, str]:
    url = f"https://127.0.0.1:{port}/healthz"
    try:
        async with plane.kubelets.transport.stream("GET", url, timeout=_PATIENCE_SECONDS) as answer:
            if answer.is_success:
                return _HEALTHY
            return {"status": "False", "message": f"{url} answered {answer.status_code}"}
    except Unreachable as error:
        return {"status": "False", "message": str(error)}


async def _serve(plane: ControlPlane, request: Request) -> ASGIApp:
    api = plane.api
    kind = api.kind_of(COMPONENT_STATUSES)
    verdicts = {}
    for name, port in plane.settings.health_ports.items():
        verdicts[name] = await (_health_at(plane, port) if port else _health_of_leader(api, f"kube-{name}"))
    await api.cache.latest_version()
    verdicts["etcd-0"] = _HEALTHY  # or that would have failed
    entries = {}
    for name, verdict in verdicts.items():
        head = {"kind": "ComponentStatus", "apiVersion": "v1", "metadata": {"name": name}}
        entries[name] = Entry(
            kind.key("", name), 0, orjson.dumps(head | {"conditions": [{"type": "Healthy", **verdict}]})
        )
    if request.target.verb == "list":
        return await respond_with_page(request, kind, Page(list(entries.values()), api.cache.version))
    if request.target.name not in entries:
        raise NotFound.of(COMPONENT_STATUSES, request.target.name)
    return await respond_with_entry(request, kind, entries[request.target.name])


def _strategies(plane: ControlPlane) -> Strategies:
    columns = [
        NAME,
        Column("Status", lambda obj: _WORDS[obj["conditions"][0]["status"]]),
        Column("Message", lambda obj: obj["conditions"][0]["message"]),
        Column("Error", lambda _: ""),
    ]
    strategy = Strategy(
        columns=columns,
        handlers={"": partial(_serve, plane)},
        deprecation="v1 ComponentStatus is deprecated in v1.19+",
    )
    return {COMPONENT_STATUSES: strategy}


RULES = KindRules(_strategies)
