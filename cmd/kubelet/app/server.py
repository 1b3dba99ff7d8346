"""Wires the kubelet together: the machine, the runtime, the API client and its two servers."""

from collections.abc import Iterator
from pathlib import Path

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
from kubeling.kubelet.kubelet import Environment, Kubelet, wait_for_runtime
from kubeling.kubelet.node.identity import NodeIdentity
from kubeling.kubelet.node.machine import default_address, inspect_machine, meminfo
from kubeling.kubelet.run_once import run_once
from kubeling.kubelet.runtime.client import Runtime, RuntimeInfo
from kubeling.kubelet.runtime.connection import CriConnection, open_channel
from kubeling.kubelet.runtime.containerd import Containerd
from kubeling.kubelet.server.access import authentication, authorizer
from kubeling.kubelet.server.app import create_app

log = get_logger(__name__)
_RUNTIME_PATIENCE_SECONDS = 30


async def run(options: KubeletOptions) -> None:
    for name in options.fields_without_effect:
        log.warning("A field of the config file has no effect", field=name)
    identity = options.kubeconfig and ClientIdentity(
        options.kubeconfig, options.certificates, options.node_name
    )
    client = identity.client if identity else None
    environment = await _environment(options, client)
    async with unwrapped_group() as tasks:
        kubelet = Kubelet(options, environment, tasks)
        if options.runonce:
            await kubelet.prepare()
            _report(await run_once(kubelet))
        else:
            servers = list(_servers(options, kubelet, client))
            await kubelet.prepare()
            await run_all(kubelet.run(), *servers, identity.run() if identity else run_all())


async def _environment(options: KubeletOptions, client: Client | None) -> Environment:
    _prepare_machine(options)
    endpoint = options.pods.container_runtime_endpoint
    runtime = Runtime(CriConnection(open_channel(endpoint)), options.pods.runtime_request_timeout)
    info = await wait_for_runtime(runtime, endpoint, _RUNTIME_PATIENCE_SECONDS)
    _warn_of_mismatches(options, info)
    return Environment(
        node=NodeIdentity(
            options, inspect_machine(options.root_dir), str(options.node_ip or default_address())
        ),
        runtime=runtime,
        runtime_info=info,
        containerd=Containerd(endpoint) if info.name == "containerd" else None,
        client=client,
    )


def _prepare_machine(options: KubeletOptions) -> None:
    if options.node.fail_swap_on and meminfo().get("SwapTotal"):
        raise ConfigError("this machine has swap: turn it off, or set --fail-swap-on=false")
    try:
        options.root_dir.mkdir(0o750, parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"--root-dir: cannot make {options.root_dir}: {error.strerror}") from None
    try:
        Path("/proc/self/oom_score_adj").write_text(str(options.node.oom_score_adj))
    except OSError as error:
        log.warning("Could not set the kubelet's OOM score", err=error.strerror)


def _warn_of_mismatches(options: KubeletOptions, info: RuntimeInfo) -> None:
    """In both the runtime has the last word."""
    if options.collection.pod_infra_container_image not in ("", info.sandbox_image) and info.sandbox_image:
        log.warning(
            "The runtime uses another sandbox image than --pod-infra-container-image",
            image=info.sandbox_image,
        )
    if info.cgroup_driver not in (None, options.resources.cgroup_driver):
        log.warning(
            "Using the runtime's cgroup driver, and not the configured one", driver=info.cgroup_driver
        )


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
