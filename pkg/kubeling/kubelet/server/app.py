"""The kubelet's HTTP application: who may call it, and its routes."""

from fastapi import FastAPI

from kubekit.apiserver.authentication import Authentication
from kubekit.apiserver.authorization import Authorizer
from kubekit.apiserver.guard import guarded
from kubekit.apiserver.request import VERBS, Request, Target
from kubekit.component_base.health import health_routes
from kubekit.component_base.routing import application
from kubeling.kubelet.kubelet import Kubelet
from kubeling.kubelet.server.logs import log_route
from kubeling.kubelet.server.metrics import metrics_routes
from kubeling.kubelet.server.node_logs import node_log_routes
from kubeling.kubelet.server.reports import report_routes
from kubeling.kubelet.server.streams import stream_routes

# By the path's first segment: the subresource of the Node that a caller needs. For the rest it is `proxy`.
_SUBRESOURCES = {"stats": "stats", "metrics": "metrics", "logs": "log"}


def create_app(kubelet: Kubelet, authentication: Authentication, authorizer: Authorizer) -> FastAPI:
    def target_of(request: Request) -> Target:
        path = request.target.path
        subresource = _SUBRESOURCES.get(path.strip("/").partition("/")[0], "proxy")
        return Target(
            VERBS.get(request.method, ""),
            path,
            "",
            "v1",
            "nodes",
            subresource,
            name=kubelet.context.node.name,
        )

    routers = [health_routes(), metrics_routes(kubelet), report_routes(kubelet)]
    if kubelet.context.config.server.enable_debugging_handlers:
        routers += [log_route(kubelet), stream_routes(kubelet)]
        if kubelet.context.config.server.enable_system_log_handler:
            routers.append(node_log_routes())
    return guarded(application(*routers), authentication, authorizer, target_of)
