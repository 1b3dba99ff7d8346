"""Security contexts, and what a pod's operating system and user namespace rule out."""

import re
from typing import cast

from kubekit.api.core_v1 import (
    AppArmorProfile,
    Container,
    PodSecurityContext,
    PodSpec,
    SeccompProfile,
    SecurityContext,
    WindowsSecurityContextOptions,
)
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required, unsupported
from kubekit.apiserver.registry.checks import Check
from kubeling.validation.common import (
    between,
    fields,
    holds,
    if_present,
    inner_path,
    items_of,
    one_of,
    unique,
)

_SYSCTL = re.compile(r"[a-z0-9](?:[-_a-z0-9]*[a-z0-9])?(?:[./][a-z0-9](?:[-_a-z0-9]*[a-z0-9])?)*")
_IPC_SYSCTLS = re.compile(
    r"kernel\.(?:sem|shm(?:all|max|mni|_rmid_forced)?|msg(?:max|mnb|mni)?)|fs\.mqueue\..*"
)
_WINDOWS_DOMAIN = re.compile(
    r'[^\\/:*?"<>|.][^\\/:*?"<>|]{0,14}|[a-zA-Z0-9](?:[a-zA-Z0-9.-]{0,253}[a-zA-Z0-9])?'
)
_WINDOWS_USER = re.compile(r'(?![. ]+\Z)[^"/\\:;|=,+*?<>@\[\]]{1,104}')
_LINUX_ONLY = ("appArmorProfile", "seLinuxOptions", "seccompProfile", "runAsUser", "runAsGroup")
_LINUX_ONLY_IN_POD = (
    *_LINUX_ONLY,
    *("fsGroup", "fsGroupChangePolicy", "sysctls", "supplementalGroups", "supplementalGroupsPolicy"),
    "seLinuxChangePolicy",
)
_LINUX_ONLY_IN_CONTAINER = (
    *_LINUX_ONLY,
    *("capabilities", "readOnlyRootFilesystem", "privileged", "allowPrivilegeEscalation", "procMount"),
)
_LONGEST_PATH = 4095
_LONGEST_CREDENTIALS = 64 * 1024
user_id = between(0, 2**31 - 1)
_ids = fields(runAsUser=user_id, runAsGroup=user_id, fsGroup=user_id, supplementalGroups=user_id)


def containers_with_paths(spec: PodSpec, path: str) -> list[tuple[Container, str]]:
    found: list[tuple[Container, str]] = []
    for name in "initContainers", "containers", "ephemeralContainers":
        if name in spec:
            found += items_of(spec, name, path)
    return found


def _container_context(context: SecurityContext, path: str) -> Errors:
    yield from _ids(context, path)
    escalates = context.get("privileged") or "CAP_SYS_ADMIN" in context.get("capabilities", {}).get("add", ())
    if escalates and context.get("allowPrivilegeEscalation") is False:
        yield invalid(
            path, context, "cannot set `allowPrivilegeEscalation` to false with `privileged` or CAP_SYS_ADMIN"
        )


def _pod_context(context: PodSecurityContext, path: str) -> Errors:
    if context:
        yield from _ids(context, path)
        yield from unique(context.get("sysctls"), "name", f"{path}.sysctls")
        yield from one_of(context.get("seLinuxChangePolicy"), f"{path}.seLinuxChangePolicy", "Recursive")


def _sysctl_name(name: str) -> str | None:
    is_valid = len(name) <= 253 and _SYSCTL.fullmatch(name)
    return None if is_valid else "must be a sysctl name, such as net.ipv4.ip_forward"


def _seccomp(profile: SeccompProfile, path: str) -> Errors:
    name = profile.get("localhostProfile")
    if profile["type"] == "Localhost":
        if name is None:
            yield required(f"{path}.localhostProfile", "must be set when the type is Localhost")
        yield from holds(inner_path, name, f"{path}.localhostProfile")
    elif name is not None:
        yield invalid(f"{path}.localhostProfile", name, "can only be set when the type is Localhost")


def check_app_armor(profile: AppArmorProfile, path: str) -> Errors:
    name = profile.get("localhostProfile")
    if profile["type"] == "Localhost":
        if not name:
            yield required(f"{path}.localhostProfile", "must be set when the type is Localhost")
        elif name != name.strip() or len(name) > _LONGEST_PATH:
            yield invalid(
                f"{path}.localhostProfile", name, "must be a profile's name, with no spaces around it"
            )
    elif name is not None and profile["type"] in ("RuntimeDefault", "Unconfined"):
        yield invalid(f"{path}.localhostProfile", name, "can only be set when the type is Localhost")


def _windows_user(name: str) -> str | None:
    domain, slash, user = name.rpartition("\\")
    is_valid = (
        name.isprintable()
        and _WINDOWS_USER.fullmatch(user)
        and (not slash or _WINDOWS_DOMAIN.fullmatch(domain))
    )
    return None if is_valid else "must be a Windows user's name, with or without `DOMAIN\\` before it"


def _windows_options(options: WindowsSecurityContextOptions, path: str) -> Errors:
    yield from if_present(gmsaCredentialSpecName=names.dns_subdomain, runAsUserName=_windows_user)(
        options, path
    )
    if not 0 < len(options.get("gmsaCredentialSpec", "-")) <= _LONGEST_CREDENTIALS:
        yield invalid(f"{path}.gmsaCredentialSpec", "", f"must have from 1 to {_LONGEST_CREDENTIALS} bytes")


def check_isolation(spec: PodSpec, path: str, allow_privileged: bool) -> Errors:
    """How the security contexts must fit the namespaces that the pod shares with its node."""
    context = spec.get("securityContext", {})
    own_users = spec.get("hostUsers") is False
    if spec.get("shareProcessNamespace") and spec.get("hostPID"):
        yield invalid(
            f"{path}.securityContext.shareProcessNamespace", True, "cannot be set together with hostPID"
        )
    for sysctl, where in items_of(context, "sysctls", f"{path}.securityContext"):
        name = sysctl["name"].replace("/", ".")
        if (spec.get("hostNetwork") and name.startswith("net.")) or (
            spec.get("hostIPC") and _IPC_SYSCTLS.fullmatch(name)
        ):
            yield invalid(f"{where}.name", name, "is in a namespace that the pod shares with its node")
    if own_users:
        for name, shown in ("hostNetwork", "hostNetwork"), ("hostPID", "HostPID"), ("hostIPC", "HostIPC"):
            if spec.get(name):
                yield forbidden(f"{path}.{shown}", "when `hostUsers` is false")
    uses_windows_options = "windowsOptions" in context
    for container, where in containers_with_paths(spec, path):
        own = container.get("securityContext", {})
        uses_windows_options |= "windowsOptions" in own
        if own.get("privileged") and not allow_privileged:
            yield forbidden(f"{where}.securityContext.privileged", "disallowed by cluster policy")
        if own.get("procMount") == "Unmasked" and not own_users:
            yield invalid(f"{where}.securityContext.procMount", "Unmasked", "needs `hostUsers: false`")
        if own_users and "volumeDevices" in container:
            yield forbidden(f"{where}.volumeDevices", "when `hostUsers` is false")
    if uses_windows_options:
        yield from _host_processes(spec, path, allow_privileged)
    if "os" in spec:
        yield from _operating_system(spec, path)


def _host_processes(spec: PodSpec, path: str, allow_privileged: bool) -> Errors:
    """On Windows, all of a pod's containers run directly on the node, or none."""
    of_pod = spec.get("securityContext", {}).get("windowsOptions", {}).get("hostProcess")
    on_host = []
    for container, where in containers_with_paths(spec, path):
        own = container.get("securityContext", {}).get("windowsOptions", {}).get("hostProcess")
        if None not in (own, of_pod) and own != of_pod:
            yield invalid(
                f"{where}.securityContext.windowsOptions.hostProcess", own, "must be the same as the pod's"
            )
        on_host.append(of_pod if own is None else own)
    if any(on_host):
        if not all(on_host):
            yield invalid(path, "", "if one container is a hostProcess, all must be")
        if not spec.get("hostNetwork"):
            yield invalid(f"{path}.hostNetwork", False, "must be true for hostProcess containers")
        if not allow_privileged:
            yield forbidden(path, "hostProcess containers are disallowed by cluster policy")


def _operating_system(spec: PodSpec, path: str) -> Errors:
    system = spec["os"]["name"]
    if not system:
        return
    if system not in ("linux", "windows"):
        yield unsupported(f"{path}.os", system, ["linux", "windows"])
        return
    in_pod = _LINUX_ONLY_IN_POD if system == "windows" else ("windowsOptions",)
    in_container = _LINUX_ONLY_IN_CONTAINER if system == "windows" else ("windowsOptions",)
    in_spec = ("hostUsers", "hostPID", "hostIPC", "shareProcessNamespace") if system == "windows" else ()
    holders: list[tuple[object, str, tuple[str, ...]]] = [
        (spec, path, in_spec),
        (spec.get("securityContext", {}), f"{path}.securityContext", in_pod),
    ]
    for container, where in containers_with_paths(spec, path):
        holders.append((container.get("securityContext", {}), f"{where}.securityContext", in_container))
    for holder, where, ruled_out in holders:
        for name in ruled_out:
            if name in cast(dict[str, object], holder):
                yield forbidden(f"{where}.{name}", f"cannot be set for a {system} pod")


CHECKS: dict[str, Check] = {
    "core.v1.SecurityContext": _container_context,
    "core.v1.PodSecurityContext": _pod_context,
    "core.v1.Sysctl": fields(name=_sysctl_name),
    "core.v1.SeccompProfile": _seccomp,
    "core.v1.AppArmorProfile": check_app_armor,
    "core.v1.WindowsSecurityContextOptions": _windows_options,
}
