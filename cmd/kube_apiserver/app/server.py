"""Runs kube-apiserver: connects to etcd, builds the server, and listens."""

import asyncio
import contextlib
import socket

from kube_apiserver.app.options import ApiServerOptions
from kubekit.apimachinery import clock
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.errors import ServiceUnavailable, StatusError, Timeout
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import Job, background
from kubekit.apiserver.authentication import Authentication
from kubekit.apiserver.insecure_port import local_administrator
from kubekit.apiserver.storage.etcd import Etcd
from kubekit.apiserver.storage.health import keep_reclaiming_space
from kubekit.component_base.lent_listener import borrowed_listener
from kubekit.component_base.serving import listen, serve
from kubeling.controlplane.server import ApiServer, build_api_server

log = get_logger(__name__)

_ETCD_PATIENCE_SECONDS = 5


async def run(options: ApiServerOptions) -> None:
    if not options.borrow_listener:
        return await _run(options, None)
    # Before our own port opens, by which others tell that we have started.
    with borrowed_listener(options.borrow_listener, "--borrow-listener") as borrowed:
        return await _run(options, borrowed)


async def _run(options: ApiServerOptions, borrowed: socket.socket | None) -> None:
    # The ports come first, so that a busy one is reported before anything is written.
    listener = options.serving.listen()
    insecure_listener = None
    if options.insecure_port:
        insecure_listener = listen(options.insecure_bind_address, options.insecure_port, "--insecure-port")
    tls = options.serving.tls_context(options.front_proxy.authority())
    try:
        etcd = Etcd(options.etcd.config())
    except ValueError as error:
        raise ConfigError(f"--etcd-cafile, --etcd-certfile, --etcd-keyfile: {error}") from None

    async with contextlib.AsyncExitStack() as stack:
        server = await _build_once_etcd_answers(options, etcd)
        try:
            await stack.enter_async_context(server.running())
        except (ServiceUnavailable, Timeout) as error:
            raise _unreachable(options, error) from None
        beside: list[Job] = []
        if insecure_listener:
            beside.append(_serve_insecurely(server, insecure_listener))
        if options.etcd.etcd_reclaim_space:
            beside.append(keep_reclaiming_space(etcd))
        if borrowed:
            beside.append(serve(server, borrowed, tls, server.end_watches))
        async with background(*beside):
            await serve(server, listener, tls, server.end_watches)


async def _build_once_etcd_answers(options: ApiServerOptions, etcd: Etcd) -> ApiServer:
    """etcd may be starting beside us, so it gets a few seconds."""
    deadline = clock.monotonic() + _ETCD_PATIENCE_SECONDS
    while True:
        try:
            return await build_api_server(options, etcd)
        except StatusError as error:
            if clock.monotonic() > deadline:
                raise _unreachable(options, error) from None
            await asyncio.sleep(0.05)


async def _serve_insecurely(server: ApiServer, listener: socket.socket) -> None:
    port = listener.getsockname()[1]
    log.warning("The insecure port is open: every user of this machine is an administrator", port=port)
    await serve(server.app_with(Authentication([local_administrator], allow_anonymous=False)), listener)


def _unreachable(options: ApiServerOptions, error: StatusError) -> ConfigError:
    servers = ", ".join(options.etcd.etcd_servers)
    return ConfigError(f"cannot reach etcd at {servers} (--etcd-servers): {error}")
