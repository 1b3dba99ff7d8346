"""`/api` and `/apis`: which groups, versions and resources are served."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import orjson
from fastapi import APIRouter, Request
from starlette.responses import Response

from kubekit.apimachinery.costly import compute
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.endpoints.verbs import NO_SUCH_PATH
from kubekit.apiserver.negotiation import style_of
from kubekit.apiserver.registry.api import Api, Delegate
from kubekit.apiserver.registry.kind import Kind

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
Versions = dict[str, list[Kind] | Delegate]


def served_groups(api: Api) -> dict[str, Versions]:
    """By their priorities, so a group's preferred version comes first."""
    groups: dict[str, dict[str, Any]] = {}
    for (group, version, _), kind in api.kinds.items():
        groups.setdefault(group, {}).setdefault(version, []).append(kind)
    for (group, version), delegate in api.delegates.items():
        groups.setdefault(group, {})[version] = delegate

    def rank_of_group(group: str) -> tuple[int, str]:
        return -max(api.priority_of(group, version).of_group for version in groups[group]), group

    return {group: _in_order(api, group, groups[group]) for group in sorted(groups, key=rank_of_group)}


def _in_order(api: Api, group: str, versions: Versions) -> Versions:
    names = sorted(versions, key=lambda name: (-api.priority_of(group, name).of_version, version_rank(name)))
    return {name: versions[name] for name in names}


def version_rank(version: str) -> tuple[int, int, int, str]:
    """Sorts as v2, v1, v1beta2, v1beta1, v1alpha1, and then other names by the alphabet."""
    if match := re.fullmatch(r"v([0-9]+)(?:(beta|alpha)([0-9]+))?", version):
        return (None, "beta", "alpha").index(match[2]), -int(match[1]), -int(match[3] or 0), ""
    return 3, 0, 0, version


def discovery_routes(api: Api) -> APIRouter:
    router = APIRouter()

    def versions_of(group: str) -> Versions:
        if versions := served_groups(api).get(group):
            return versions
        raise NotFound(NO_SUCH_PATH)

    @router.get("/api")
    async def core_versions(request: Request) -> Response:
        if _wants_aggregated(request):
            return _aggregated({"": versions_of("")})
        address = {"clientCIDR": "0.0.0.0/0", "serverAddress": request.url.netloc}
        document = {"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": [address]}
        return await _respond(request, document)

    @router.get("/apis")
    async def groups(request: Request) -> Response:
        named = {group: versions for group, versions in served_groups(api).items() if group}
        if _wants_aggregated(request):
            return _aggregated(named)
        listed = [_group(*item) for item in named.items()]
        return await _respond(request, {"kind": "APIGroupList", "apiVersion": "v1", "groups": listed})

    @router.get("/apis/{group}")
    async def group(group: str, request: Request) -> Response:
        document = {"kind": "APIGroup", "apiVersion": "v1", **_group(group, versions_of(group))}
        return await _respond(request, document)

    @router.get("/api/{version}")
    async def core_resources(version: str, request: Request) -> Response:
        return await resources("", version, request)

    @router.get("/apis/{group}/{version}")
    async def resources(group: str, version: str, request: Request) -> Response:
        kinds = versions_of(group).get(version)
        if not isinstance(kinds, list):
            raise NotFound(NO_SUCH_PATH)
        head = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": kinds[0].resource.api_version}
        rows = [row for kind in kinds for row in _resource_rows(kind)]
        return await _respond(request, {**head, "resources": rows})

    return router


async def _respond(request: Request, document: Object) -> Response:
    """In the style of any other answer: compact, indented or YAML."""
    style = style_of(request.scope["request"])
    compact = orjson.dumps(document)
    body = await compute(style.weight_of(compact), style.whole, compact)
    return Response(body, media_type=style.media_type)


def _wants_aggregated(request: Request) -> bool:
    offers = request.headers.get("accept", "").replace(" ", "").split(",")
    return any(set(offer.split(";")) >= set(_AGGREGATED.split(";")) for offer in offers)


def _group(name: str, versions: Versions) -> Object:
    listed = [{"groupVersion": f"{name}/{version}", "version": version} for version in versions]
    return {"name": name, "versions": listed, "preferredVersion": listed[0]}


def _aliases(kind: Kind) -> dict[str, Sequence[str]]:
    return {
        key: value
        for key, value in (("shortNames", kind.short_names), ("categories", kind.categories))
        if value
    }


def _resource_rows(kind: Kind) -> Iterator[Object]:
    resource = kind.resource
    row = {"name": resource.plural, "singularName": kind.singular, "namespaced": resource.namespaced}
    yield {**row, "kind": resource.kind, "verbs": kind.verbs, **_aliases(kind)}
    for name, subresource in kind.subresources.items():
        yield {**row, "name": f"{resource.plural}/{name}", "singularName": "", **subresource}


def _aggregated(groups: dict[str, Versions]) -> Response:
    items = [
        {
            "metadata": {"name": group} if group else {},
            "versions": [_aggregated_version(*item) for item in versions.items()],
        }
        for group, versions in groups.items()
    ]
    document = {
        "kind": "APIGroupDiscoveryList",
        "apiVersion": "apidiscovery.k8s.io/v2",
        "metadata": {},
        "items": items,
    }
    return Response(orjson.dumps(document, option=orjson.OPT_APPEND_NEWLINE), media_type=_AGGREGATED)


def _aggregated_version(version: str, served: list[Kind] | Delegate) -> Object:
    rows = served.resources if isinstance(served, Delegate) else list(map(_aggregated_row, served))
    if rows is None:
        return {"version": version, "freshness": "Stale"}
    return {"version": version, "resources": rows, "freshness": "Current"}


def _aggregated_row(kind: Kind) -> Object:
    resource = kind.resource
    own = {"group": resource.group, "version": resource.version, "kind": resource.kind}
    subresources = [
        {
            "subresource": name,
            "responseKind": {key: row.get(key, own[key]) for key in own},
            "verbs": row["verbs"],
        }
        for name, row in kind.subresources.items()
    ]
    return {
        "resource": resource.plural,
        "responseKind": own,
        "scope": "Namespaced" if resource.namespaced else "Cluster",
        "singularResource": kind.singular,
        "verbs": kind.verbs,
        **_aliases(kind),
        **({"subresources": subresources} if subresources else {}),
    }
