"""ComponentStatuses are not stored: each is worked out when it is asked for."""

from functools import partial

import orjson
from starlette.types import ASGIApp

from kubekit.api.resources import COMPONENT_STATUSES, LEASES
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import NotFound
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


async def _serve(api: Api, request: Request) -> ASGIApp:
    kind = api.kind_of(COMPONENT_STATUSES)
    verdicts = {
        name: await _health_of_leader(api, f"kube-{name}") for name in ("controller-manager", "scheduler")
    }
    verdicts["etcd-0"] = _HEALTHY  # or the leases could not have been read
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
        handlers={"": partial(_serve, plane.api)},
        deprecation="v1 ComponentStatus is deprecated in v1.19+",
    )
    return {COMPONENT_STATUSES: strategy}


RULES = KindRules(_strategies)
