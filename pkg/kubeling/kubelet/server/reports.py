"""What the kubelet tells about itself: its pods, its machine, its configuration and their usage."""

import orjson
from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from kubeling.kubelet.config_file import effective_config
from kubeling.kubelet.kubelet import Kubelet


def _json(value: object) -> Response:
    return Response(orjson.dumps(value), media_type="application/json")


def report_routes(kubelet: Kubelet) -> APIRouter:
    router = APIRouter()

    @router.get("/pods")
    async def pods() -> Response:
        items = [worker.pod_with_status for worker in kubelet.loop.workers.values() if not worker.is_removed]
        return _json({"kind": "PodList", "apiVersion": "v1", "metadata": {}, "items": items})

    @router.get("/spec")
    async def spec() -> Response:
        machine = kubelet.context.node.machine
        return _json(
            {
                "num_cores": len(machine.cpus),
                "memory_capacity": machine.memory_bytes,
                "machine_id": machine.description["machineID"],
                "system_uuid": machine.description["systemUUID"],
                "boot_id": machine.description["bootID"],
                "filesystems": [
                    {"device": str(kubelet.context.config.root_dir), "capacity": machine.disk_bytes}
                ],
            }
        )

    @router.get("/configz")
    async def configz() -> Response:
        return _json({"kubeletconfig": effective_config(kubelet.context.config)})

    @router.get("/stats")
    @router.get("/stats/summary")
    async def summary(request: Request) -> Response:
        only_cpu_and_memory = request.scope["request"].switch("only_cpu_and_memory")
        return _json(await kubelet.stats.summary(with_disk=not only_cpu_and_memory))

    return router
