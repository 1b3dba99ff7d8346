"""The kubelet's HTTP application. Starlette alone serves it: FastAPI would cost every node 7 MiB."""

from starlette.applications import Starlette

from kubekit.apiserver.authentication import Authentication
from kubekit.apiserver.authorization import Authorizer
from kubekit.apiserver.guard import Guard
from kubekit.apiserver.request import VERBS, Request, Target
from kubekit.component_base.health import health_routes, metrics_route
from kubeling.kubelet.kubelet import Kubelet
from kubeling.kubelet.server.logs import log_route
from kubeling.kubelet.server.reports import report_routes
from kubeling.kubelet.server.streams import stream_routes

# By the path's first segment: the subresource of the Node that a caller needs. For the rest it is `proxy`.
_SUBRESOURCES = {"stats": "stats", "metrics": "metrics", "logs": "log"}


def create_app(kubelet: Kubelet, authentication: Authentication, authorizer: Authorizer) -> Starlette:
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

    routes = [*health_routes(), metrics_route(), *report_routes(kubelet)]
    if kubelet.context.config.server.enable_debugging_handlers:
        routes += [log_route(kubelet), *stream_routes(kubelet)]
    app = Starlette(routes=routes)
    app.router.redirect_slashes = False
    app.add_middleware(Guard, authenticate=authentication, authorize=authorizer, target_of=target_of)
    return app
