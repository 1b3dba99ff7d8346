"""Runs the kubelet on this machine, with its two servers."""

from collections.abc import Iterator

from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import Job, run_all, unwrapped_group
from kubekit.client.rest import Client
from kubekit.component_base.health import health_routes
from kubekit.component_base.routing import application
from kubekit.component_base.serving import listen, serve
from kubelet.app.options import KubeletOptions
from kubeling.kubelet.certificates.client import ClientIdentity
from kubeling.kubelet.certificates.serving import ServingIdentity
from kubeling.kubelet.kubelet import Kubelet
from kubeling.kubelet.real_machine import real_environment
from kubeling.kubelet.run_once import run_once
from kubeling.kubelet.server.access import authentication, authorizer
from kubeling.kubelet.server.app import create_app

log = get_logger(__name__)


async def run(options: KubeletOptions) -> None:
    for name in options.fields_without_effect:
        log.warning("A field of the config file has no effect", field=name)
    identity = options.kubeconfig and ClientIdentity(
        options.kubeconfig, options.certificates, options.node_name
    )
    client = identity.client if identity else None
    environment = await real_environment(options, client)
    async with unwrapped_group() as tasks:
        kubelet = Kubelet(options, environment, tasks)
        if options.runonce:
            await kubelet.prepare()
            _report(await run_once(kubelet))
        else:
            servers = list(_servers(options, kubelet, client))
            await kubelet.prepare()
            await run_all(kubelet.run(), *servers, identity.run() if identity else run_all())


def _servers(options: KubeletOptions, kubelet: Kubelet, client: Client | None) -> Iterator[Job]:
    settings = options.server
    health = settings.healthz_port and listen(
        settings.healthz_bind_address, settings.healthz_port, "--healthz-port"
    )
    if settings.enable_server:
        listener = listen(settings.address, settings.port, "--port")
        identity = ServingIdentity(options, kubelet.context.node.address, client)
        app = create_app(kubelet, authentication(options.access, client), authorizer(options.access, client))
        yield identity.run()
        yield serve(app, listener, identity.tls)
    if health:
        yield serve(application(health_routes()), health)


def _report(results: dict[str, str | None]) -> None:
    for name, failure in results.items():
        print(f"{name}: {'started' if failure is None else f'failed: {failure}'}")
    if failed := [name for name, failure in results.items() if failure]:
        raise ConfigError(f"{len(failed)} of {len(results)} static pods failed: {', '.join(failed)}")
