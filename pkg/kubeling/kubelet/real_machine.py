"""What a kubelet is given on a real machine: its size, its address, and its container runtime."""

import asyncio
from pathlib import Path

from kubekit.apimachinery import clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.klog import get_logger
from kubekit.client.rest import Client
from kubeling.kubelet.config import KubeletConfig
from kubeling.kubelet.kubelet import Environment
from kubeling.kubelet.node.identity import NodeIdentity
from kubeling.kubelet.node.machine import default_address, inspect_machine, meminfo
from kubeling.kubelet.pod.files import PodFiles
from kubeling.kubelet.probes.checks import ContainerChecker
from kubeling.kubelet.runtime.client import Runtime, RuntimeInfo
from kubeling.kubelet.runtime.connection import CriConnection, RuntimeFailure, open_channel
from kubeling.kubelet.runtime.containerd import Containerd
from kubeling.kubelet.volumes.manager import NodeMounter

log = get_logger(__name__)
_RUNTIME_PATIENCE_SECONDS = 30


async def real_environment(options: KubeletConfig, client: Client | None) -> Environment:
    """Raises ConfigError."""
    _prepare_machine(options)
    endpoint = options.pods.container_runtime_endpoint
    runtime = Runtime(CriConnection(open_channel(endpoint)), options.pods.runtime_request_timeout)
    info = await _wait_for_runtime(runtime, endpoint, _RUNTIME_PATIENCE_SECONDS)
    _warn_of_mismatches(options, info)
    return Environment(
        node=NodeIdentity(
            options, inspect_machine(options.root_dir), str(options.node_ip or default_address())
        ),
        runtime=runtime,
        runtime_info=info,
        containerd=Containerd(endpoint) if info.name == "containerd" else None,
        client=client,
        checker=ContainerChecker(runtime),
        mounter=NodeMounter(),
        files=PodFiles(options.pods.cluster_domain),
    )


def _prepare_machine(options: KubeletConfig) -> None:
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


def _warn_of_mismatches(options: KubeletConfig, info: RuntimeInfo) -> None:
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


async def _wait_for_runtime(runtime: Runtime, endpoint: str, patience: float) -> RuntimeInfo:
    deadline = clock.monotonic() + patience
    backoff = Backoff(0.02, 0.5)
    while True:
        try:
            return await runtime.info()
        except RuntimeFailure as failure:
            if clock.monotonic() > deadline:
                raise ConfigError(
                    f"no container runtime answers at {endpoint} (--container-runtime-endpoint): {failure}"
                ) from None
            await asyncio.sleep(backoff.next_delay())
