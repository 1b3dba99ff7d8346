"""How the parts of a pod must fit together."""

import re
from collections.abc import Sequence
from typing import cast

from kubekit.api.core_v1 import Container, Pod, PodDNSConfig, PodSpec, PodTemplateSpec
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import (
    Errors,
    duplicate,
    forbidden,
    invalid,
    not_found,
    required,
    unsupported,
)
from kubekit.apimachinery.objects import AnyObject
from kubekit.apiserver.registry.metadata import validate_annotations, validate_labels
from kubekit.component_helpers.pod_resources import amounts_of, pod_requests
from kubeling.validation.common import Check, all_of, between, choice, fields, unique
from kubeling.validation.containers import user_id

_LISTS = ("containers", "initContainers", "ephemeralContainers")
_OF_LONG_RUNNERS = ("lifecycle", "livenessProbe", "readinessProbe", "startupProbe")
_SYSCTL = re.compile(r"[a-z0-9](?:[-_a-z0-9]*[a-z0-9])?(?:[./][a-z0-9](?:[-_a-z0-9]*[a-z0-9])?)*")
_MAX_NAME_SERVERS = 3
_MAX_SEARCH_DOMAINS = 32

_plain_fields = fields(
    serviceAccountName=names.dns_subdomain,
    nodeName=names.dns_subdomain,
    priorityClassName=names.dns_subdomain,
    runtimeClassName=names.dns_subdomain,
    hostname=names.dns_label,
    subdomain=names.dns_label,
    activeDeadlineSeconds=between(1, 2**31 - 1),
)


def _pod(pod: Pod, _: str) -> Errors:
    spec = pod["spec"]
    if "nodeName" in spec and "schedulingGates" in spec:
        yield forbidden("spec.nodeName", "cannot be set until all schedulingGates have been cleared")
    for index, container in enumerate(spec["containers"] or ()):
        if (image := container.get("image", "")) != image.strip():
            yield invalid(
                f"spec.containers[{index}].image", image, "must not have leading or trailing whitespace"
            )


def _template(template: PodTemplateSpec, path: str) -> Errors:
    yield from validate_labels(template["metadata"].get("labels", {}), f"{path}.labels")
    yield from validate_annotations(template["metadata"].get("annotations", {}), f"{path}.annotations")
    if "ephemeralContainers" in template["spec"]:
        yield forbidden(
            f"{path}.spec.ephemeralContainers", "ephemeral containers not allowed in pod template"
        )


def _spec(spec: PodSpec, path: str) -> Errors:
    yield from _plain_fields(spec, path)
    volumes: set[str] = set()
    yield from unique(spec.get("volumes"), "name", f"{path}.volumes", volumes)
    container_names: set[str] = set()
    lists = (
        spec.get("containers"),
        spec.get("initContainers"),
        cast(list[Container], spec.get("ephemeralContainers")),
    )
    for kind, containers in zip(_LISTS, lists, strict=True):
        if containers:
            yield from unique(containers, "name", f"{path}.{kind}", container_names)
            for index, container in enumerate(containers):
                yield from _container_in_pod(container, f"{path}.{kind}[{index}]", kind, volumes)
                yield from _container_within_spec(container, f"{path}.{kind}[{index}]", spec)
    yield from _host_ports(spec, path)
    yield from _pod_resources(spec, path)
    yield from _spread_once(spec, path)
    if spec.get("hostUsers") is False:
        for name in filter(spec.get, ("hostNetwork", "hostPID", "hostIPC")):
            yield forbidden(f"{path}.{name}", "when `hostUsers` is false")
    if "nodeSelector" in spec:
        yield from validate_labels(spec["nodeSelector"], f"{path}.nodeSelector")
    if spec["dnsPolicy"] == "None" and "nameservers" not in spec.get("dnsConfig", ()):
        where = f"{path}.dnsConfig.nameservers" if "dnsConfig" in spec else f"{path}.dnsConfig"
        yield required(where, "must provide at least one DNS nameserver when `dnsPolicy` is None")
    if spec.get("shareProcessNamespace") and spec.get("hostPID"):
        yield invalid(
            f"{path}.shareProcessNamespace", True, "ShareProcessNamespace and HostPID cannot both be enabled"
        )
    for index, container in enumerate(spec.get("ephemeralContainers", ())):
        if (target := container.get("targetContainerName")) and target not in container_names:
            yield not_found(f"{path}.ephemeralContainers[{index}].targetContainerName", target)
    if "schedulingGates" in spec:
        yield from unique(spec["schedulingGates"], "name", f"{path}.schedulingGates")


def _container_in_pod(container: Container, path: str, kind: str, volumes: set[str]) -> Errors:
    uses = {
        "volumeMounts": container.get("volumeMounts", ()),
        "volumeDevices": container.get("volumeDevices", ()),
    }
    for field, entries in uses.items():
        for index, use in enumerate(cast(Sequence[AnyObject], entries)):
            if use["name"] and use["name"] not in volumes:
                yield not_found(f"{path}.{field}[{index}].name", use["name"])
    policy = container.get("restartPolicy")
    if kind == "initContainers":
        if policy not in (None, "Always"):
            yield unsupported(f"{path}.restartPolicy", policy, ["Always"])
        for name in sorted(container.keys() & _OF_LONG_RUNNERS) if policy is None else ():
            yield forbidden(
                f"{path}.{name}", "may not be set for init containers without restartPolicy=Always"
            )
    elif policy:
        yield forbidden(f"{path}.restartPolicy", "may not be set for non-init containers")
    if kind == "ephemeralContainers":
        for name in *_OF_LONG_RUNNERS, "ports", "resources", "resizePolicy":
            if container.get(name):
                yield forbidden(f"{path}.{name}", "cannot be set for an Ephemeral Container")


def _container_within_spec(container: Container, path: str, spec: PodSpec) -> Errors:
    grace = spec.get("terminationGracePeriodSeconds", 30)
    lifecycle = container.get("lifecycle", {})
    for hook, handler in (
        ("postStart", lifecycle.get("postStart", {})),
        ("preStop", lifecycle.get("preStop", {})),
    ):
        seconds = handler.get("sleep", {}).get("seconds")
        if seconds and not 0 < seconds <= grace:
            detail = f"must be from 0 to terminationGracePeriodSeconds ({grace})"
            yield invalid(f"{path}.lifecycle.{hook}.sleep", seconds, detail)
    for index, claim in enumerate((container.get("resources") or {}).get("claims", ())):
        if all(claim["name"] != each["name"] for each in spec.get("resourceClaims", ())):
            yield not_found(f"{path}.resources.claims[{index}]", claim["name"])


def _pod_resources(spec: PodSpec, path: str) -> Errors:
    if requests := (spec.get("resources") or {}).get("requests"):
        needed = pod_requests(
            {"containers": spec["containers"], "initContainers": spec.get("initContainers", [])}
        )
        for name, amount in amounts_of(requests).items():
            if name in needed and amount < needed[name]:
                detail = "must be greater than or equal to the containers' requests together"
                yield invalid(f"{path}.resources.requests[{name}]", requests[name], detail)
    for index, claim in enumerate(spec.get("resourceClaims", ())):
        if ("resourceClaimName" in claim) == ("resourceClaimTemplateName" in claim):
            detail = "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`"
            yield invalid(f"{path}.resourceClaims[{index}]", claim, detail)


def _spread_once(spec: PodSpec, path: str) -> Errors:
    pairs = [
        (each["topologyKey"], each["whenUnsatisfiable"]) for each in spec.get("topologySpreadConstraints", ())
    ]
    last = {pair: index for index, pair in enumerate(pairs)}
    for index, pair in enumerate(pairs):
        if last[pair] != index:
            yield duplicate(
                f"{path}.topologySpreadConstraints[{index}].{{topologyKey, whenUnsatisfiable}}", list(pair)
            )


def _host_ports(spec: PodSpec, path: str) -> Errors:
    taken = set()
    for index, container in enumerate(spec["containers"] or ()):
        for position, port in enumerate(container.get("ports", ())):
            if "hostPort" not in port:
                continue
            where = f"{path}.containers[{index}].ports[{position}].hostPort"
            claim = f"{port['protocol']}/{port.get('hostIP', '')}/{port['hostPort']}"
            if claim in taken:
                yield duplicate(where, claim)
            taken.add(claim)
            if spec.get("hostNetwork") and port["hostPort"] != port["containerPort"]:
                yield invalid(
                    where, port["hostPort"], "must match `containerPort` when `hostNetwork` is true"
                )


def _search_domain(domain: str) -> str | None:
    return None if domain == "." else names.dns_subdomain(domain.removesuffix(".").replace("_", "a"))


def _dns_limits(config: PodDNSConfig, path: str) -> Errors:
    for name, limit in ("nameservers", _MAX_NAME_SERVERS), ("searches", _MAX_SEARCH_DOMAINS):
        if isinstance(listed := config.get(name), list) and len(listed) > limit:
            yield invalid(f"{path}.{name}", listed, f"must not have more than {limit} {name}")
    for index, option in enumerate(config.get("options", ())):
        if "name" not in option:
            yield required(f"{path}.options[{index}]", "must not be empty")


def _sysctl_name(name: str) -> str | None:
    return (
        None
        if len(name) <= 253 and _SYSCTL.fullmatch(name)
        else "must be a sysctl name, such as net.ipv4.ip_forward"
    )


CHECKS: dict[str, Check] = {
    "core.v1.Pod": _pod,
    "core.v1.PodTemplateSpec": _template,
    "core.v1.PodSpec": _spec,
    "core.v1.PodSecurityContext": fields(
        runAsUser=user_id, runAsGroup=user_id, fsGroup=user_id, supplementalGroups=user_id
    ),
    "core.v1.Sysctl": fields(name=_sysctl_name),
    "core.v1.PodDNSConfig": all_of(
        _dns_limits, fields(nameservers=names.ip_address, searches=_search_domain)
    ),
    "core.v1.HostAlias": fields(ip=names.ip_address, hostnames=names.dns_subdomain),
    "core.v1.PodReadinessGate": fields(conditionType=names.qualified_name),
    "core.v1.PodSchedulingGate": fields(name=names.qualified_name),
    "core.v1.PodOS": choice("name", "linux", "windows"),
}
