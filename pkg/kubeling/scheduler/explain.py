"""`GET /explain/NAMESPACE/POD`: what each plugin said of each node in a pod's last attempt."""

import orjson
from fastapi import APIRouter
from starlette.responses import Response

from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import join_key
from kubeling.scheduler.attempt import RecentAttempts


def explain_route(attempts: RecentAttempts) -> APIRouter:
    router = APIRouter()

    @router.get("/explain/{namespace}/{name}")
    async def explain(namespace: str, name: str) -> Response:
        key = join_key(namespace, name)
        attempt = attempts.get(key)
        missing = NotFound(f"this scheduler has made no recent attempt to place the pod {key}")
        answer = attempt.explain() if attempt else missing.status()
        return Response(orjson.dumps(answer), 200 if attempt else 404, media_type="application/json")

    return router
