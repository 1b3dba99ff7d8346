"""`/containerLogs`."""

from collections.abc import AsyncIterator

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import BadRequest, NotFound
from kubekit.apimachinery.times import parse_time
from kubekit.apiserver.request import Request as ApiRequest
from kubeling.kubelet.kubelet import Kubelet
from kubeling.kubelet.pod.plan import all_containers
from kubeling.kubelet.pod.status import container_statuses
from kubeling.kubelet.pod.worker import PodWorker
from kubeling.kubelet.runtime.connection import RuntimeFailure
from kubeling.kubelet.runtime.logs import LogRequest, read_log
from kubeling.kubelet.runtime.state import Instance


def worker_of(kubelet: Kubelet, namespace: str, pod: str, container: str = "") -> PodWorker:
    worker = kubelet.loop.find(namespace, pod)
    if worker is None:
        raise NotFound(f'pod "{pod}" does not exist on this node')
    if container and container not in [c["name"] for c in all_containers(worker.pod)]:
        raise NotFound(f'container "{container}" not found in pod "{pod}"')
    return worker


def log_route(kubelet: Kubelet) -> APIRouter:
    router = APIRouter()

    @router.get("/containerLogs/{namespace}/{pod}/{container}")
    async def container_logs(request: Request, namespace: str, pod: str, container: str) -> Response:
        asked: ApiRequest = request.scope["request"]
        worker = worker_of(kubelet, namespace, pod, container)
        wanted = _log_request(asked, clock.now())
        instance = _instance(worker, container, asked.switch("previous"))
        path = worker.paths.log(container, instance.attempt)
        if not path.exists():
            raise NotFound(f"unable to retrieve container logs for {instance.id}: they have been removed")

        async def is_running() -> bool:
            try:
                return (await kubelet.context.runtime.instance(instance.id)).running
            except RuntimeFailure:
                return False

        lines: AsyncIterator[bytes] = read_log(path, wanted, is_running)
        return StreamingResponse(lines, headers={"content-type": "text/plain"})

    return router


def _instance(worker: PodWorker, container: str, previous: bool) -> Instance:
    subject = f'container "{container}" in pod "{worker.pod["metadata"]["name"]}"'
    states = {each["name"]: each.get("state", {}) for each in container_statuses(worker.status)}
    waiting = states.get(container, {}).get("waiting")
    # While a container waits to run again, its last run is both the current log and the previous one.
    runs = worker.seen.state.runs_of(container)[1 if previous and not waiting else 0 :]
    if runs:
        return runs[0]
    if previous:
        raise BadRequest(f"previous terminated {subject} not found")
    raise BadRequest(
        f"{subject} is waiting to start: {waiting['reason']}" if waiting else f"{subject} is not available"
    )


def _log_request(request: ApiRequest, now: float) -> LogRequest:
    tail, seconds, limit = (request.number(name) for name in ("tailLines", "sinceSeconds", "limitBytes"))
    for name, value, least in ("tailLines", tail, 0), ("sinceSeconds", seconds, 1), ("limitBytes", limit, 1):
        if value is not None and value < least:
            raise BadRequest(f"{name} must be at least {least}")
    try:
        since = (
            parse_time(request.query["sinceTime"])
            if request.query.get("sinceTime")
            else seconds and now - seconds
        )
    except ValueError as error:
        raise BadRequest(f"sinceTime: {error}") from None
    return LogRequest(request.switch("follow"), request.switch("timestamps"), tail, since, limit)
