"""A pod's `exec`, `attach` and `portforward` subresources, which its kubelet serves."""

from urllib.parse import urlencode

import httpx
from starlette.types import ASGIApp

from kubekit.api.core_v1 import Pod
from kubekit.api.resources import PODS
from kubekit.apimachinery.errors import BadRequest, InternalError
from kubekit.apiserver.request import Request
from kubekit.component_helpers.pods import is_finished
from kubekit.component_helpers.process_pods import is_process_pod
from kubekit.streaming.backend import Backend
from kubekit.streaming.sessions import PortForward, RemoteCommand, Wiring, parse_ports, require_upgrade
from kubeling.controlplane.context import ControlPlane
from kubeling.controlplane.kinds.pods.logs import container_name

# By our name for a stream: the kubelet's.
_STREAMS = {"stdin": "input", "stdout": "output", "stderr": "error", "tty": "tty"}


async def remote_command(plane: ControlPlane, request: Request) -> ASGIApp:
    action = request.target.subresource
    pod = await _running_pod(plane, request)
    container = container_name(pod, request.query.get("container", ""))
    wiring = Wiring.of(*map(request.switch, _STREAMS))
    command = [value for name, value in request.query_items if name == "command" and action == "exec"]
    options = {**vars(wiring), "container": container} | ({"command": command} if command else {})
    # A webhook may change them.
    options = await plane.api.admit_connection(request, f"Pod{action.capitalize()}Options", options)
    container = container_name(pod, options.get("container", ""))
    wiring = Wiring.of(*(options.get(stream, False) for stream in _STREAMS))
    query = [(theirs, "1") for ours, theirs in _STREAMS.items() if getattr(wiring, ours)]
    query += [("command", word) for word in options.get("command") or ()]
    return RemoteCommand(await _kubelet(plane, pod, action, f"/{container}", query), wiring)


async def port_forward(plane: ControlPlane, request: Request) -> ASGIApp:
    pod = await _running_pod(plane, request)
    ports = parse_ports([value for name, value in request.query_items if name == "ports"])
    options = await plane.api.admit_connection(
        request, "PodPortForwardOptions", {"ports": ports} if ports else {}
    )
    ports = parse_ports([str(port) for port in options.get("ports", ())])
    return PortForward(await _kubelet(plane, pod, "portForward", "", []), ports)


async def _running_pod(plane: ControlPlane, request: Request) -> Pod:
    pod = await plane.api.get(PODS, request.target.namespace, request.target.name)
    if "nodeName" not in pod["spec"]:
        raise BadRequest(f"pod {request.target.name} does not have a host assigned")
    if is_process_pod(pod):
        raise BadRequest(
            f"pod {request.target.name} is a process of the lab, not a container: use `kubeling node exec`"
        )
    if is_finished(pod):
        raise BadRequest(f"pod {request.target.name} has completed; its phase is {pod['status']['phase']}")
    require_upgrade(request.headers)
    return pod


async def _kubelet(
    plane: ControlPlane, pod: Pod, action: str, rest: str, query: list[tuple[str, str]]
) -> Backend:
    host, port = await plane.kubelets.address_of(pod["spec"]["nodeName"])
    path = f"/{action}/{pod['metadata']['namespace']}/{pod['metadata']['name']}{rest}?{urlencode(query)}"
    try:
        return Backend(
            httpx.URL(scheme="https", host=host, port=port, raw_path=path.encode()), plane.kubelets.tls
        )
    except httpx.InvalidURL as error:
        raise InternalError(f"cannot reach the kubelet at {host}: {error}") from None
