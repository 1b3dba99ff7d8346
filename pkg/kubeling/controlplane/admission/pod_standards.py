"""The Pod Security Standards: what the levels `baseline` and `restricted` forbid, as of each version."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from kubekit.api.core_v1 import PodSpec
from kubekit.apimachinery.objects import AnyObject, Object, annotations_of, dig

LATEST = 34  # the minor version

_DEFAULT_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}
# Each with the version from which it is allowed.
_SYSCTLS = {
    "kernel.shm_rmid_forced": 0,
    **{
        f"net.ipv4.{name}": 0
        for name in (
            "ip_local_port_range",
            "tcp_syncookies",
            "ping_group_range",
            "ip_unprivileged_port_start",
        )
    },
    "net.ipv4.ip_local_reserved_ports": 27,
    **{
        f"net.ipv4.tcp_{name}": 29
        for name in ("keepalive_time", "fin_timeout", "keepalive_intvl", "keepalive_probes")
    },
    **{f"net.ipv4.tcp_{name}": 32 for name in ("rmem", "wmem")},
}
_SELINUX_TYPES = {"container_t": 0, "container_init_t": 0, "container_kvm_t": 0, "container_engine_t": 31}
_PLAIN_VOLUMES = {
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
}
_CONFINED = ("RuntimeDefault", "Localhost")
_APPARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"


class Violation(NamedTuple):
    reason: str
    detail: str


@dataclass
class _Pod:
    annotations: Mapping[str, str]
    spec: PodSpec
    version: int

    @property
    def containers(self) -> list[AnyObject]:
        spec = self.spec
        return [
            *spec.get("initContainers", ()),
            *(spec.get("containers") or ()),
            *spec.get("ephemeralContainers", ()),
        ]

    def settings(self, *path: str) -> list[tuple[str | None, Any]]:
        """A field of `securityContext`, by container name; the pod's own comes first, under None."""
        holders = [(None, self.spec), *((each["name"], each) for each in self.containers)]
        return [(name, dig(holder, "securityContext", *path)) for name, holder in holders]

    def forbid(self, path: str, is_bad: Callable[[Any], object]) -> Iterator[str]:
        if bad := {
            name: value
            for name, value in self.settings(*path.split("."))
            if value is not None and is_bad(value)
        }:
            values = sorted({json.dumps(value) for value in bad.values()})
            yield f"{_who(bad)} must not set securityContext.{path}={', '.join(values)}"

    def inheriting_nothing(self, *path: str) -> list[str | None]:
        (_, of_pod), *of_containers = self.settings(*path)
        return [name for name, value in of_containers if value is None and of_pod is None]


def _quoted(values: Iterable[object]) -> str:
    return ", ".join(f'"{value}"' for value in values)


def _named(noun: str, names: list[Any]) -> str:
    return f"{noun}{'s' * (len(names) > 1)} {_quoted(names)}"


def _who(names: Iterable[str | None]) -> str:
    containers = [name for name in names if name is not None]
    return " and ".join(["pod"] * (None in names) + [_named("container", containers)] * bool(containers))


def _app_armor(pod: _Pod) -> Iterator[str]:
    yield from pod.forbid("appArmorProfile.type", lambda kind: kind not in _CONFINED)
    for key, value in pod.annotations.items():
        if (
            key.startswith(_APPARMOR_ANNOTATION)
            and value not in ("", "runtime/default")
            and not value.startswith("localhost/")
        ):
            yield f'annotation must not set {key}="{value}"'


def _added_capabilities(pod: _Pod, allowed: set[str]) -> Iterator[str]:
    if added := {
        name: extra
        for name, listed in pod.settings("capabilities", "add")
        if (extra := set(listed or ()) - allowed)
    }:
        listing = _quoted(sorted(set().union(*added.values())))
        yield f"{_who(added)} must not include {listing} in securityContext.capabilities.add"


def _host_namespaces(pod: _Pod) -> Iterator[str]:
    if shared := [f"{key}=true" for key in ("hostNetwork", "hostPID", "hostIPC") if pod.spec.get(key)]:
        yield ", ".join(shared)


def _host_paths(pod: _Pod) -> Iterator[str]:
    if names := [volume["name"] for volume in pod.spec.get("volumes", ()) if "hostPath" in volume]:
        yield _named("volume", names)


def _host_ports(pod: _Pod) -> Iterator[str]:
    for container in pod.containers:
        if ports := [str(port["hostPort"]) for port in container.get("ports", ()) if port.get("hostPort")]:
            yield f"{_who([container['name']])} uses hostPort{'s' * (len(ports) > 1)} {', '.join(ports)}"


def _probe_hosts(pod: _Pod) -> Iterator[str]:
    for container in pod.containers:
        probes = (container.get(f"{key}Probe") for key in ("liveness", "readiness", "startup"))
        actions = [*probes, *container.get("lifecycle", {}).values()]
        if hosts := {
            host
            for action in actions
            for way in ("httpGet", "tcpSocket")
            if (host := dig(action, way, "host"))
        }:
            yield f"{_who([container['name']])} uses {_named('probe or lifecycle host', sorted(hosts))}"


def _selinux(pod: _Pod) -> Iterator[str]:
    yield from pod.forbid(
        "seLinuxOptions.type", lambda kind: _SELINUX_TYPES.get(kind, LATEST + 1) > pod.version
    )
    yield from pod.forbid("seLinuxOptions.user", bool)
    yield from pod.forbid("seLinuxOptions.role", bool)


def _sysctls(pod: _Pod) -> Iterator[str]:
    names = [sysctl["name"] for sysctl in pod.spec.get("securityContext", {}).get("sysctls", ())]
    if unsafe := [name for name in names if _SYSCTLS.get(name, LATEST + 1) > pod.version]:
        yield ", ".join(unsafe)


def _unconfined(pod: _Pod) -> Iterator[str]:
    return pod.forbid("seccompProfile.type", lambda kind: kind not in _CONFINED)


def _escalation(pod: _Pod) -> Iterator[str]:
    if names := [
        name for name, allowed in pod.settings("allowPrivilegeEscalation")[1:] if allowed is not False
    ]:
        yield f"{_who(names)} must set securityContext.allowPrivilegeEscalation=false"


def _any_capabilities(pod: _Pod) -> Iterator[str]:
    if names := [
        name for name, dropped in pod.settings("capabilities", "drop")[1:] if "ALL" not in (dropped or ())
    ]:
        yield f'{_who(names)} must set securityContext.capabilities.drop=["ALL"]'
    yield from _added_capabilities(pod, {"NET_BIND_SERVICE"})


def _volume_types(pod: _Pod) -> Iterator[str]:
    if bad := {
        v["name"]: kinds
        for v in pod.spec.get("volumes", ())
        if (kinds := v.keys() - _PLAIN_VOLUMES - {"name"})
    }:
        kinds_used = _named("restricted volume type", sorted(set().union(*bad.values())))
        yield f"{_named('volume', list(bad))} use{'s' * (len(bad) == 1)} {kinds_used}"


def _root(pod: _Pod) -> Iterator[str]:
    yield from (stated := list(pod.forbid("runAsNonRoot", lambda value: not value)))
    if not stated and (names := pod.inheriting_nothing("runAsNonRoot")):
        yield f"pod or {_who(names)} must set securityContext.runAsNonRoot=true"


def _no_seccomp(pod: _Pod) -> Iterator[str]:
    yield from (stated := list(_unconfined(pod)))
    if not stated and (names := pod.inheriting_nothing("seccompProfile")):
        yield f'pod or {_who(names)} must set securityContext.seccompProfile.type to "RuntimeDefault" or "Localhost"'


class _Check(NamedTuple):
    reason: str
    find: Callable[[_Pod], Iterator[str]]
    since: int = 0
    # The reason of the baseline check that it makes needless.
    replaces: str = ""
    linux_only: bool = False


_BASELINE = (
    _Check("forbidden AppArmor profile", _app_armor),
    _Check("non-default capabilities", lambda pod: _added_capabilities(pod, _DEFAULT_CAPABILITIES)),
    _Check("host namespaces", _host_namespaces),
    _Check("hostPath volumes", _host_paths),
    _Check("hostPort", _host_ports),
    _Check("probe or lifecycle host", _probe_hosts, since=34),
    _Check("privileged", lambda pod: pod.forbid("privileged", bool)),
    _Check("procMount", lambda pod: pod.forbid("procMount", lambda kind: kind != "Default")),
    _Check("seLinuxOptions", _selinux),
    _Check("seccompProfile", _unconfined, since=19),
    _Check("forbidden sysctls", _sysctls),
    _Check("hostProcess", lambda pod: pod.forbid("windowsOptions.hostProcess", bool)),
)
_RESTRICTED = (
    _Check("allowPrivilegeEscalation != false", _escalation, since=8, linux_only=True),
    _Check("unrestricted capabilities", _any_capabilities, 22, "non-default capabilities", linux_only=True),
    _Check("restricted volume types", _volume_types, replaces="hostPath volumes"),
    _Check("runAsNonRoot != true", _root),
    _Check("runAsUser=0", lambda pod: pod.forbid("runAsUser", lambda user: user == 0), since=23),
    _Check("seccompProfile", _no_seccomp, 19, "seccompProfile", linux_only=True),
)


def violations(level: str, version: int, template: Object) -> list[Violation]:
    """`template` is a pod, or a pod template."""
    pod = _Pod(annotations_of(template), template["spec"], version)
    on_windows = version >= 25 and pod.spec.get("os", {}).get("name") == "windows"
    stricter = [
        c
        for c in _RESTRICTED
        if level == "restricted" and c.since <= version and not (on_windows and c.linux_only)
    ]
    replaced = {check.replaces for check in stricter}
    basic = [
        c for c in _BASELINE if level != "privileged" and c.since <= version and c.reason not in replaced
    ]
    return [Violation(c.reason, detail) for c in (*basic, *stricter) if (detail := "; ".join(c.find(pod)))]
