"""A pod and its containers, as the runtime is asked to create them."""

import json
from collections.abc import Mapping
from typing import cast

from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Container, EphemeralContainer, Pod
from kubekit.apimachinery.objects import annotations_of, labels_of
from kubekit.component_helpers.pods import containers_of
from kubekit.component_helpers.resolv_conf import Resolver
from kubeling.kubelet.context import KubeletContext
from kubeling.kubelet.paths import PodPaths
from kubeling.kubelet.pod import dns
from kubeling.kubelet.pod.environment import expand
from kubeling.kubelet.pod.plan import next_restart_delay, spec_hash
from kubeling.kubelet.problems import Problem
from kubeling.kubelet.resources.admission import sysctl_name
from kubeling.kubelet.runtime import state
from kubeling.kubelet.runtime.security import container_security, sandbox_security

_LONGEST_HOST_NAME = 64


def _identity_labels(pod: Pod) -> dict[str, str]:
    meta = pod["metadata"]
    return {state.POD_NAME: meta["name"], state.POD_NAMESPACE: meta["namespace"], state.POD_UID: meta["uid"]}


def sandbox_config(
    kubelet: KubeletContext, pod: Pod, attempt: int, resolver: Resolver
) -> cri.PodSandboxConfig:
    """Raises Problem."""
    meta = pod["metadata"]
    spec = pod["spec"]
    host_name = dns.host_names(pod, kubelet.config.pods.cluster_domain)[
        0 if spec.get("setHostnameAsFQDN") else -1
    ]
    if len(host_name) > _LONGEST_HOST_NAME:
        raise Problem(
            "FailedCreatePodSandBox",
            f"the host name {host_name} is longer than {_LONGEST_HOST_NAME} characters",
        )
    ports = [
        cri.PortMapping(
            protocol=cri.Protocol.Value(port.get("protocol", "TCP")),
            container_port=port["containerPort"],
            host_port=port["hostPort"],
            host_ip=port.get("hostIP", ""),
        )
        for container in containers_of(spec)
        for port in container.get("ports", ())
        if "hostPort" in port
    ]
    return cri.PodSandboxConfig(
        metadata=cri.PodSandboxMetadata(
            name=meta["name"], namespace=meta["namespace"], uid=meta["uid"], attempt=attempt
        ),
        hostname="" if spec.get("hostNetwork") else host_name,
        log_directory=str(PodPaths.of(kubelet.config, pod).logs),
        dns_config=cri.DNSConfig(
            servers=resolver.servers, searches=resolver.searches, options=resolver.options
        ),
        port_mappings=ports,
        labels={**labels_of(pod), **_identity_labels(pod)},
        annotations=annotations_of(pod),
        linux=cri.LinuxPodSandboxConfig(
            cgroup_parent=kubelet.cgroups.name_of(pod),
            security_context=sandbox_security(spec),
            sysctls={
                sysctl_name(s["name"]): s["value"] for s in spec.get("securityContext", {}).get("sysctls", ())
            },
        ),
    )


def container_config(
    kubelet: KubeletContext,
    pod: Pod,
    container: Container,
    pod_state: state.PodState,
    image: cri.Image,
    environment: Mapping[str, str],
) -> cri.ContainerConfig:
    """All but its mounts and devices. Raises Problem."""
    name = container["name"]
    previous = pod_state.latest(container["name"])
    attempt = previous.attempt + 1 if previous else 0
    target = pod_state.latest(cast(EphemeralContainer, container).get("targetContainerName", ""))
    return cri.ContainerConfig(
        metadata=cri.ContainerMetadata(name=name, attempt=attempt),
        image=cri.ImageSpec(image=image.id, user_specified_image=container["image"]),
        command=[expand(word, environment) for word in container.get("command", ())],
        args=[expand(word, environment) for word in container.get("args", ())],
        working_dir=container.get("workingDir", ""),
        envs=[cri.KeyValue(key=key, value=value) for key, value in environment.items()],
        labels={**_identity_labels(pod), state.CONTAINER_NAME: name},
        annotations={
            state.SPEC_HASH: spec_hash(container),
            state.RESTART_DELAY: str(
                next_restart_delay(container, previous, kubelet.config.pods.max_container_restart_period)
            ),
            state.RESOURCES: json.dumps(container.get("resources", {})),
            state.GRACE_PERIOD: str(pod["spec"]["terminationGracePeriodSeconds"]),
        },
        log_path=f"{name}/{attempt}.log",
        stdin=container.get("stdin", False),
        stdin_once=container.get("stdinOnce", False),
        tty=container.get("tty", False),
        linux=cri.LinuxContainerConfig(
            resources=kubelet.allocator.container_limits(pod, container),
            security_context=container_security(
                pod["spec"], container, image, kubelet.config, target.id if target else ""
            ),
        ),
    )
