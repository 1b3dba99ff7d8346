"""The HTTPS endpoint of a control-plane program that serves no API: health, metrics and little else."""

from collections.abc import Coroutine, Mapping, Sequence
from typing import Any

from starlette.routing import BaseRoute, Router

from kubekit.apimachinery.tasks import run_all
from kubekit.apiserver.authentication import Authentication, client_certificate
from kubekit.apiserver.authorization import allow_authenticated
from kubekit.apiserver.guard import Guard
from kubekit.component_base.health import Check, health_routes, metrics_route
from kubekit.component_base.serving import serve
from kubekit.component_base.serving_options import SecureServingOptions


def serve_status(
    options: SecureServingOptions, ready: Mapping[str, Check] | None = None, routes: Sequence[BaseRoute] = ()
) -> Coroutine[Any, Any, None]:
    """Binds the port now, and returns the job that serves it."""
    if not options.secure_port:
        return run_all()
    router = Router([*health_routes(ready=ready), metrics_route(), *routes])
    guarded = Guard(router, Authentication([client_certificate], allow_anonymous=True), allow_authenticated)
    return serve(guarded, options.listen(), options.tls_context())
