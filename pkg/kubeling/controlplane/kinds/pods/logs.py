"""A pod's `log` subresource, relayed from its kubelet."""

from collections.abc import AsyncIterator
from functools import partial

from starlette.responses import StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from kubekit.api.core_v1 import Pod
from kubekit.api.resources import PODS
from kubekit.apimachinery.errors import BadRequest
from kubekit.apiserver.request import Request
from kubekit.apiserver.responses import Response
from kubekit.client.rest import failure_of
from kubekit.component_helpers.pods import containers_of
from kubekit.component_helpers.process_pods import is_process_pod
from kubekit.streaming.upgrades import upgrade_of
from kubekit.streaming.websocket import send_over_websocket
from kubeling.controlplane.context import ControlPlane
from kubeling.controlplane.kinds.pods.process_logs import process_log

_OPTIONS = ("follow", "previous", "sinceSeconds", "sinceTime", "timestamps", "tailLines", "limitBytes")


def container_name(pod: Pod, asked: str) -> str:
    """The container that a request for logs, exec or attach means."""
    spec = pod["spec"]
    pod_name = pod["metadata"]["name"]
    known = [c["name"] for c in containers_of(spec)] + [
        c["name"] for c in spec.get("ephemeralContainers", ())
    ]
    if not asked and len(spec["containers"]) == 1:
        return spec["containers"][0]["name"]
    if not asked:
        raise BadRequest(
            f"a container name must be specified for pod {pod_name}, choose one of: [{' '.join(known)}]"
        )
    if asked not in known:
        raise BadRequest(f"container {asked} is not valid for pod {pod_name}")
    return asked


async def pod_log(plane: ControlPlane, request: Request) -> ASGIApp:
    target = request.target
    pod = await plane.api.get(PODS, target.namespace, target.name)
    container = container_name(pod, request.query.get("container", ""))
    if "nodeName" not in pod["spec"]:
        return Response(b"", 204, "text/plain")
    if is_process_pod(pod):
        return partial(_send_log, request, process_log(plane.settings.process_log_dir, pod, request))
    path = f"/containerLogs/{target.namespace}/{target.name}/{container}"
    query = {name: request.query.get(name) for name in _OPTIONS}

    async def relay(scope: Scope, receive: Receive, send: Send) -> None:
        async with plane.kubelets.get(pod["spec"]["nodeName"], path, query) as answer:
            if not answer.is_success:
                raise failure_of(answer.status_code, await answer.aread(), answer.headers)
            await _send_log(request, answer.aiter_raw(), scope, receive, send)

    return relay


async def _send_log(
    request: Request, pieces: AsyncIterator[bytes], scope: Scope, receive: Receive, send: Send
) -> None:
    if upgrade_of(request.headers) == "websocket":
        await send_over_websocket(scope, send, pieces)
    else:
        await StreamingResponse(pieces, headers={"content-type": "text/plain"})(scope, receive, send)
