"""APIServices with a Service: proxies their requests, and keeps asking their servers what they serve."""

import contextlib
from functools import partial
from typing import Any

from starlette.types import ASGIApp

from kubekit.api.core_v1 import Service
from kubekit.api.resources import API_SERVICES, ENDPOINT_SLICES, ENDPOINTS, SERVICES
from kubekit.api.schema import schema_of
from kubekit.apimachinery.decoding import DecodeError, Decoder
from kubekit.apimachinery.errors import NotFound, ServiceUnavailable, Unreachable
from kubekit.apimachinery.objects import Object, clone, dig
from kubekit.apiserver.paths import query_of, split_escaped_path
from kubekit.apiserver.registry.api import Delegate
from kubekit.apiserver.relay import Relay
from kubekit.apiserver.request import Request
from kubekit.apiserver.storage.entry import Entry
from kubekit.controller import Loop
from kubekit.streaming.backend import Backend
from kubeling.controlplane.aggregation.front_proxy import FrontProxyOptions, headers_for
from kubeling.controlplane.context import ControlPlane
from kubeling.controlplane.kinds.api_services import set_availability
from kubeling.controlplane.webhook_clients import fetch_json

_PROBE_SECONDS = 5
_RECHECK_SECONDS = {True: 10, False: 1}  # by whether it is available
_AS_AGGREGATOR = {"x-remote-user": "system:kube-aggregator", "x-remote-group": "system:masters"}
# Whoever could hand these away could not take them back.
_NEVER_DELEGATED = ("", "apiregistration.k8s.io")


class RemoteServices(Loop):
    workers = 8

    def __init__(self, plane: ControlPlane, options: FrontProxyOptions) -> None:
        super().__init__("api-services")
        self._api = plane.api
        self._webhook_clients = plane.webhook_clients
        self._endpoints = plane.endpoints
        self._identity = options.identity()
        self._identity_headers = options.identity_headers()
        self._services: Any = plane.api.mirror(API_SERVICES)
        self._services.on_change(self._changed)
        for resource in SERVICES, ENDPOINT_SLICES, ENDPOINTS:
            plane.api.cache.collection(plane.api.kind_of(resource).collection).listen(self._backend_changed)

    def _changed(self, old: Any, new: Any) -> None:
        if old and new and old["spec"] == new["spec"]:
            return
        if old:
            self._api.delegates.pop(_key(old["spec"]), None)
        if new and "service" in new["spec"] and _key(new["spec"])[0] not in _NEVER_DELEGATED:
            self._api.delegates[_key(new["spec"])] = Delegate(partial(self._proxy, new["spec"]))
            self.queue.add(new["metadata"]["name"])

    def _backend_changed(self, old: Entry | None, new: Entry | None) -> None:
        if self._api.delegates and (entry := new or old):
            for each in self._services.all():
                service = each["spec"].get("service")
                # The name of a slice begins with its Service's.
                if (
                    service
                    and entry.key.namespace == service["namespace"]
                    and entry.key.name.startswith(service["name"])
                ):
                    self.queue.add(each["metadata"]["name"])

    async def _proxy(self, spec: Object, request: Request) -> ASGIApp:
        try:
            if self._api.delegates[_key(spec)].resources is None:
                raise Unreachable("its APIService is not available")
            transport, url = await self._webhook_clients.locate(spec, self._identity)
        except Unreachable as error:
            raise ServiceUnavailable(f"service unavailable: {error}") from None
        backend = Backend(
            url.copy_with(raw_path=("".join(split_escaped_path(request)) + query_of(request)).encode()),
            transport.tls,
            transport.server_name,
        )
        # The other server would believe the caller's own identity headers, as coming from us.
        return Relay(request, backend, "", added=headers_for(request.user), withheld=self._identity_headers)

    async def sync(self, name: str) -> None:
        api_service = self._services.get("", name)
        delegate = api_service and self._api.delegates.get(_key(api_service["spec"]))
        if not delegate:
            return
        reason, message = await self._probe(api_service["spec"], delegate)
        available = reason == "Passed"
        delegate.resources = delegate.resources if available else None
        self.queue.add_after(name, _RECHECK_SECONDS[available])
        record = partial(set_availability, available=available, reason=reason, message=message)
        record(wanted := clone(api_service))
        if wanted != api_service and self._api.delegates.get(_key(api_service["spec"])) is delegate:
            with contextlib.suppress(NotFound):
                await self._api.update(API_SERVICES, "", name, record, "status")

    async def _probe(self, spec: Object, delegate: Delegate) -> tuple[str, str]:
        """Fills in the delegate, and returns the reason and the message of the Available condition."""
        service = spec["service"]
        path = "/apis/{}/{}".format(*_key(spec))
        subject = 'service/{name} in "{namespace}"'.format(**service)
        try:
            found = await self._api.get(SERVICES, service["namespace"], service["name"])
        except NotFound:
            return "ServiceNotFound", f"{subject} is not present"
        reason = self._reason_if_unreachable(found, service["port"])
        try:
            transport, url = await self._webhook_clients.locate(spec, self._identity)
            reason = "FailedDiscoveryCheck"
            listing = await fetch_json(transport, url.copy_with(path=path), _PROBE_SECONDS, _AS_AGGREGATOR)
            rows = Decoder().decode(schema_of("meta.v1.APIResourceList"), listing)["resources"] or []
        except (Unreachable, DecodeError) as error:
            return reason, f"{subject}: {error}"
        if delegate.resources is None:
            with contextlib.suppress(Unreachable):
                index = await fetch_json(
                    transport, url.copy_with(path="/openapi/v3"), _PROBE_SECONDS, _AS_AGGREGATOR
                )
                delegate.has_openapi = type(dig(index, "paths", path[1:])) is dict
        delegate.resources = _for_aggregated_discovery(spec, rows)
        return "Passed", "all checks passed"

    def _reason_if_unreachable(self, service: Service, port: int) -> str:
        if not any(each["port"] == port for each in service["spec"].get("ports", ())):
            return "ServicePortError"
        metadata = service["metadata"]
        if not self._endpoints.slices_of(metadata["namespace"], metadata["name"]):
            return "EndpointsNotFound"
        return "MissingEndpoints"


def _key(spec: Object) -> tuple[str, str]:
    return spec.get("group", ""), spec["version"]


def _for_aggregated_discovery(spec: Object, rows: list[Object]) -> list[Object]:
    by_plural: dict[str, Object] = {}
    for row in rows:
        plural, _, subresource = row["name"].partition("/")
        kind = {key: row.get(key, spec[key]) for key in ("group", "version")} | {"kind": row["kind"]}
        own = {"responseKind": kind, "verbs": row["verbs"] or []}
        scope = "Namespaced" if row["namespaced"] else "Cluster"
        bare = {"resource": plural, "scope": scope, "singularResource": "", "verbs": []}
        resource = by_plural.setdefault(plural, bare | {"responseKind": dict.fromkeys(kind, "")})
        if subresource:
            resource.setdefault("subresources", []).append({"subresource": subresource, **own})
        else:
            resource |= own | {"singularResource": row["singularName"]}
            resource |= {key: row[key] for key in ("shortNames", "categories") if key in row}
    return list(by_plural.values())
