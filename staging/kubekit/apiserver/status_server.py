"""The HTTPS endpoint of a control-plane program that serves no API: health, metrics and little else."""

import contextlib
import socket
from collections.abc import Coroutine, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI

from kubekit.apimachinery.config_files import ConfigError, Duration
from kubekit.apimachinery.tasks import run_all
from kubekit.apiserver.authentication import Authentication, BearerTokens, client_certificate
from kubekit.apiserver.authorization import allow_masters, allow_paths, any_of
from kubekit.apiserver.delegation import AccessReviews, TokenReviews
from kubekit.apiserver.guard import guarded
from kubekit.client.config import load_kubeconfig
from kubekit.client.rest import Client
from kubekit.component_base.health import Check, health_routes, metrics_route
from kubekit.component_base.options import flag
from kubekit.component_base.routing import application
from kubekit.component_base.serving import serve
from kubekit.component_base.serving_options import SecureServingOptions
from kubekit.component_base.version import user_agent


class StatusServingOptions(SecureServingOptions):
    """Serving flags"""

    authentication_kubeconfig: Path | None = flag(
        None, "The API server that reviews tokens; none is accepted if unset."
    )
    authentication_token_webhook_cache_ttl: Duration = flag("10s", "How long its verdict on a token is kept.")
    authorization_kubeconfig: Path | None = flag(
        None, "The API server that reviews requests; only system:masters is let in if unset."
    )
    authorization_webhook_cache_authorized_ttl: Duration = flag("10s", "How long its yes is kept.")
    authorization_webhook_cache_unauthorized_ttl: Duration = flag("10s", "How long its no is kept.")
    authorization_always_allow_paths: list[str] = flag(
        ["/healthz", "/readyz", "/livez"], "Paths that anyone may request; * ends a prefix."
    )

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        for path in filter(None, {self.authentication_kubeconfig, self.authorization_kubeconfig}):
            try:
                load_kubeconfig(path)
            except ConfigError as error:
                yield from error.problems


def serve_status(
    options: StatusServingOptions, ready: Mapping[str, Check] | None = None, routes: Sequence[APIRouter] = ()
) -> Coroutine[Any, Any, None]:
    """Binds the port now, and returns the job that serves it."""
    if not options.secure_port:
        return run_all()
    return _serve(
        options, application(health_routes(ready=ready), metrics_route(), *routes), options.listen()
    )


async def _serve(options: StatusServingOptions, app: FastAPI, listener: socket.socket) -> None:
    async with contextlib.AsyncExitStack() as clients:

        async def connect(path: Path) -> Client:
            return await clients.enter_async_context(Client(load_kubeconfig(path), user_agent("delegation")))

        tokens = []
        authorizers = [allow_masters, allow_paths(options.authorization_always_allow_paths)]
        if options.authentication_kubeconfig:
            client = await connect(options.authentication_kubeconfig)
            tokens.append(TokenReviews(client, options.authentication_token_webhook_cache_ttl))
        if options.authorization_kubeconfig:
            authorizers.append(
                AccessReviews(
                    await connect(options.authorization_kubeconfig),
                    options.authorization_webhook_cache_authorized_ttl,
                    options.authorization_webhook_cache_unauthorized_ttl,
                )
            )
        authentication = Authentication([client_certificate, BearerTokens(tokens)], allow_anonymous=True)
        await serve(guarded(app, authentication, any_of(authorizers)), listener, options.tls_context())
