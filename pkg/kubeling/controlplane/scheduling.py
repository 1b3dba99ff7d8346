"""`GET POD?view=scheduling`: the scheduler's account of its last attempt to place a pod.

The plain Service proxy is anonymous, and the scheduler tells strangers nothing. So the server checks the
caller's rights itself, and asks with the identity that it shows to kubelets.
"""

import httpx
from starlette.types import ASGIApp

from kubekit.api.resources import PODS, SERVICES
from kubekit.apimachinery.errors import BadRequest, NotFound, Unreachable
from kubekit.apimachinery.objects import dig, key_of
from kubekit.apiserver.authorization import require
from kubekit.apiserver.request import Request, Target
from kubekit.apiserver.responses import json_response
from kubeling.controlplane.context import ControlPlane
from kubeling.controlplane.webhook_clients import fetch_json

_SERVICE = "kube-system", "kube-scheduler"
_PATIENCE_SECONDS = 2


async def serve_scheduling(plane: ControlPlane, request: Request) -> ASGIApp:
    target = request.target
    if (target.group, target.resource) != ("", "pods"):
        raise BadRequest("only a pod has the view `scheduling`")
    await require(plane.api.authorizer, request.user, Target("list", version="v1", resource="nodes"))
    pod = await plane.api.get(PODS, target.namespace, target.name)
    failures = []
    for host, port in await _schedulers(plane):  # only the leader knows
        url = httpx.URL(scheme="https", host=host, port=port, path=f"/explain/{key_of(pod)}")
        try:
            attempt = await fetch_json(plane.kubelets.transport, url, _PATIENCE_SECONDS)
        except Unreachable as error:
            failures.append(str(error))
            continue
        if dig(attempt, "pod", "uid") == pod["metadata"]["uid"]:
            return json_response({"kind": "Scheduling", **attempt})
    raise NotFound("; ".join([f"no scheduler told of an attempt to place {key_of(pod)}", *failures]))


async def _schedulers(plane: ControlPlane) -> list[tuple[str, int]]:
    spec = (await plane.api.get(SERVICES, *_SERVICE))["spec"]
    if spec["type"] == "ExternalName":
        return [(spec["externalName"], port["port"]) for port in spec.get("ports", ())]
    return sorted({(each.address, each.port) for each in plane.endpoints.ready(*_SERVICE, "https")})
