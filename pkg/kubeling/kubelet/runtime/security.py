"""A pod's and a container's security context, in CRI's terms."""

from pathlib import Path
from typing import Any

from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Container, PodSpec, SecurityContext
from kubekit.apimachinery.objects import AnyObject, Object
from kubekit.component_helpers.pods import containers_of
from kubeling.kubelet.config import KubeletConfig
from kubeling.kubelet.problems import config_error

_MASKED_PATHS = [
    *(f"/proc/{name}" for name in ("asound", "acpi", "interrupts", "kcore", "keys", "latency_stats")),
    *(f"/proc/{name}" for name in ("timer_list", "timer_stats", "sched_debug", "scsi")),
    "/sys/firmware",
    "/sys/devices/virtual/powercap",
]
_READ_ONLY_PATHS = ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"]
_PROFILE = cri.SecurityProfile


def sandbox_security(spec: PodSpec) -> cri.LinuxSandboxSecurityContext:
    context = spec.get("securityContext", {})
    return cri.LinuxSandboxSecurityContext(
        namespace_options=_namespaces(spec),
        privileged=any(c.get("securityContext", {}).get("privileged") for c in containers_of(spec)),
        seccomp=_PROFILE(profile_type=_PROFILE.RuntimeDefault),
        supplemental_groups=_groups(spec),
        selinux_options=_selinux(context),
        run_as_user=_number(context.get("runAsUser")),
        run_as_group=_number(context.get("runAsGroup") if "runAsUser" in context else None),
    )


def container_security(
    spec: PodSpec, container: Container, image: cri.Image, config: KubeletConfig, target_id: str = ""
) -> cri.LinuxContainerSecurityContext:
    """`target_id` is the container whose processes an ephemeral one sees. Raises Problem."""
    own: SecurityContext = container.get("securityContext", {})
    context: Object = {**spec.get("securityContext", {}), **own}
    user = context.get("runAsUser", image.uid.value if image.HasField("uid") or not image.username else None)
    if context.get("runAsNonRoot") and not user:
        raise config_error(_why_root("runAsUser" in context, image.username))
    capabilities = own.get("capabilities", {})
    default_seccomp = {"type": "RuntimeDefault" if config.pods.seccomp_default else "Unconfined"}
    namespaces = _namespaces(spec)
    if target_id and namespaces.pid == cri.CONTAINER:
        namespaces.pid = cri.TARGET
        namespaces.target_id = target_id
    return cri.LinuxContainerSecurityContext(
        namespace_options=namespaces,
        privileged=own.get("privileged", False),
        capabilities=cri.Capability(
            add_capabilities=capabilities.get("add"), drop_capabilities=capabilities.get("drop")
        ),
        readonly_rootfs=own.get("readOnlyRootFilesystem", False),
        no_new_privs=own.get("allowPrivilegeEscalation") is False,
        run_as_user=_number(user),
        run_as_username=image.username if user is None else "",
        run_as_group=_number(context.get("runAsGroup")),
        supplemental_groups=_groups(spec),
        selinux_options=_selinux(context),
        seccomp=_profile(context.get("seccompProfile", default_seccomp), config.root_dir / "seccomp"),
        apparmor=_profile(context["appArmorProfile"], Path()) if "appArmorProfile" in context else None,
        masked_paths=_MASKED_PATHS,
        readonly_paths=_READ_ONLY_PATHS,
    )


def _why_root(explicit: bool, image_user: str) -> str:
    if explicit:
        return "container's runAsUser breaks non-root policy"
    if image_user:
        return f"container has runAsNonRoot and image has non-numeric user ({image_user}), which may be root"
    return "container has runAsNonRoot and image will run as root"


def _namespaces(spec: PodSpec) -> cri.NamespaceOption:
    return cri.NamespaceOption(
        network=cri.NODE if spec.get("hostNetwork") else cri.POD,
        ipc=cri.NODE if spec.get("hostIPC") else cri.POD,
        pid=cri.NODE
        if spec.get("hostPID")
        else cri.POD
        if spec.get("shareProcessNamespace")
        else cri.CONTAINER,
    )


def _groups(spec: PodSpec) -> list[int]:
    context = spec.get("securityContext", {})
    return [*([context["fsGroup"]] if "fsGroup" in context else []), *context.get("supplementalGroups", ())]


def _number(value: int | None) -> cri.Int64Value | None:
    return None if value is None else cri.Int64Value(value=value)


def _selinux(context: AnyObject) -> cri.SELinuxOption | None:
    return cri.SELinuxOption(**context["seLinuxOptions"]) if "seLinuxOptions" in context else None


def _profile(profile: Any, folder: Path) -> cri.SecurityProfile:
    reference = str(folder / profile["localhostProfile"]) if profile["type"] == "Localhost" else ""
    return _PROFILE(profile_type=profile["type"], localhost_ref=reference)
