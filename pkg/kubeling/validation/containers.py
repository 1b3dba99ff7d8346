"""A container by itself. What depends on the rest of its pod is in pods.py."""

import re

from kubekit.api.core_v1 import (
    Container,
    EnvFromSource,
    EnvVar,
    ObjectFieldSelector,
    Probe,
    ResourceRequirements,
    SecurityContext,
)
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required, unsupported
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.quantity import Quantity
from kubeling.validation.common import (
    Check,
    all_of,
    amounts,
    between,
    choice,
    container_resource,
    data_key,
    exactly_one,
    fields,
    inner_path,
    is_extended,
    no_back_steps,
    non_negative,
    port_name,
    port_number,
    port_or_name,
    positive,
    unique,
)

_ENV_FIELDS = (
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
)
_SUBSCRIPT = re.compile(r"metadata\.(?:labels|annotations)\['(.*)'\]")
_ENV_SOURCES = ("fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef")
_HEADER_NAME = re.compile(r"[-A-Za-z0-9]+")
_sub_paths = fields(subPath=inner_path, subPathExpr=inner_path)
user_id = between(0, 2**31 - 1)


def _container(container: Container, path: str) -> Errors:
    if container["name"] and (complaint := names.dns_label(container["name"])):
        yield invalid(f"{path}.name", container["name"], complaint)
    if "image" not in container:
        yield required(f"{path}.image")
    if "ports" in container:
        yield from unique(container["ports"], "name", f"{path}.ports")
    taken = set()
    for index, mount in enumerate(container.get("volumeMounts", ())):
        if mount["mountPath"] in taken:
            yield invalid(f"{path}.volumeMounts[{index}].mountPath", mount["mountPath"], "must be unique")
        taken.add(mount["mountPath"])
        yield from _sub_paths(mount, f"{path}.volumeMounts")
        if "subPath" in mount and "subPathExpr" in mount:
            detail = "subPathExpr and subPath are mutually exclusive"
            yield invalid(f"{path}.volumeMounts[{index}].subPathExpr", mount["subPathExpr"], detail)
        if mount.get("mountPropagation") == "Bidirectional" and not container.get("securityContext", {}).get(
            "privileged"
        ):
            detail = "Bidirectional mount propagation is available only to privileged containers"
            yield forbidden(f"{path}.volumeMounts.mountPropagation", detail)
    for name in "livenessProbe", "startupProbe":
        probe: Probe | None = container.get(name)  # type: ignore[assignment]
        if probe and probe["successThreshold"] != 1:
            yield invalid(f"{path}.{name}.successThreshold", probe["successThreshold"], "must be 1")
    if grace := container.get("readinessProbe", {}).get("terminationGracePeriodSeconds"):
        yield invalid(
            f"{path}.readinessProbe.terminationGracePeriodSeconds",
            grace,
            "must not be set for readinessProbes",
        )


def _resources(resources: ResourceRequirements, path: str) -> Errors:
    if not resources:
        return
    limits = resources.get("limits", {})
    requests = resources.get("requests", {})
    yield from amounts(limits, f"{path}.limits", container_resource)
    yield from amounts(requests, f"{path}.requests", container_resource)
    asked = limits.keys() | requests.keys()
    if not asked & {"cpu", "memory"} and any(name.startswith("hugepages-") for name in asked):
        yield forbidden(path, "HugePages require cpu or memory")
    for name, request in requests.items():
        exact = is_extended(name) or name.startswith("hugepages-")
        limit = limits.get(name)
        if limit is None:
            if exact:
                yield required(f"{path}.limits", "Limit must be set for non overcommitable resources")
        elif exact and Quantity.parse(request) != Quantity.parse(limit):
            yield invalid(f"{path}.requests", request, f"must be equal to {name} limit of {limit}")
        elif Quantity.parse(request) > Quantity.parse(limit):
            yield invalid(
                f"{path}.requests", request, f"must be less than or equal to {name} limit of {limit}"
            )


def _variable_name(name: str) -> str | None:
    valid = name.isascii() and name.isprintable() and "=" not in name
    return (
        None
        if valid
        else "a valid environment variable name must consist only of printable ASCII characters other than '='"
    )


def _variable(variable: EnvVar, path: str) -> Errors:
    if complaint := _variable_name(variable["name"]):
        yield invalid(f"{path}.name", variable["name"], complaint)
    if (source := variable.get("valueFrom")) is None:
        return
    if len(source) != 1:
        yield invalid(f"{path}.valueFrom", "", f"must specify exactly one of: {', '.join(_ENV_SOURCES)}")
    elif "value" in variable:
        yield invalid(f"{path}.valueFrom", "", "may not be specified when `value` is not empty")
    if "fieldRef" in source:
        yield from field_reference(source["fieldRef"], f"{path}.valueFrom.fieldRef", _ENV_FIELDS)


def field_reference(reference: ObjectFieldSelector, path: str, allowed: tuple[str, ...]) -> Errors:
    wanted = reference["fieldPath"]
    if subscript := _SUBSCRIPT.fullmatch(wanted):
        if complaint := names.qualified_name(subscript[1].lower()):
            yield invalid(path, subscript[1], complaint)
    elif wanted and wanted not in allowed:
        yield unsupported(f"{path}.fieldPath", wanted, allowed)


def _container_amount(resource: str) -> str | None:
    side, _, name = resource.partition(".")
    known = side in ("limits", "requests") and "/" not in name and not container_resource(name)
    return (
        None
        if known
        else "must be limits.NAME or requests.NAME, for cpu, memory, ephemeral-storage or hugepages"
    )


def _variables_from(source: EnvFromSource, path: str) -> Errors:
    if ("configMapRef" in source) == ("secretRef" in source):
        yield invalid(
            path.rpartition("[")[0], "", "must specify exactly one of: `configMapRef` or `secretRef`"
        )


def named(reference: Object, path: str) -> Errors:
    if "name" not in reference:
        yield required(f"{path}.name")


def _command(action: Object, path: str) -> Errors:
    if "command" not in action:
        yield required(f"{path}.command")


def _header_name(name: str) -> str | None:
    return (
        None
        if _HEADER_NAME.fullmatch(name)
        else "a valid HTTP header must consist of alphanumeric characters or '-'"
    )


def _profile(profile: Object, path: str) -> Errors:
    if profile["type"] == "Localhost" and "localhostProfile" not in profile:
        yield required(f"{path}.localhostProfile", "must be set when the type is Localhost")
    elif profile["type"] != "Localhost" and "localhostProfile" in profile:
        yield invalid(
            f"{path}.localhostProfile",
            profile["localhostProfile"],
            "can only be set when the type is Localhost",
        )


def security_context(allow_privileged: bool) -> Check:
    def check(context: SecurityContext, path: str) -> Errors:
        if context.get("privileged") and not allow_privileged:
            yield forbidden(f"{path}.privileged", "disallowed by cluster policy")
        escalates = context.get("privileged") or "CAP_SYS_ADMIN" in context.get("capabilities", {}).get(
            "add", ()
        )
        if escalates and context.get("allowPrivilegeEscalation") is False:
            yield invalid(
                path,
                context,
                "cannot set `allowPrivilegeEscalation` to false with `privileged` or CAP_SYS_ADMIN",
            )

    return all_of(check, fields(runAsUser=user_id, runAsGroup=user_id))


_key_selector = all_of(named, fields(name=names.dns_subdomain, key=data_key))
_whole_source = all_of(named, fields(name=names.dns_subdomain))

CHECKS: dict[str, Check] = {
    "core.v1.Container": _container,
    "core.v1.EphemeralContainer": _container,
    "core.v1.ContainerPort": fields(name=port_name, containerPort=port_number, hostPort=port_number),
    "core.v1.ContainerResizePolicy": all_of(
        choice("resourceName", "cpu", "memory"), choice("restartPolicy", "NotRequired", "RestartContainer")
    ),
    "core.v1.ResourceRequirements": _resources,
    "core.v1.VolumeDevice": fields(devicePath=no_back_steps),
    "core.v1.EnvVar": _variable,
    "core.v1.EnvFromSource": all_of(_variables_from, fields(prefix=_variable_name)),
    "core.v1.ConfigMapKeySelector": _key_selector,
    "core.v1.SecretKeySelector": _key_selector,
    "core.v1.ConfigMapEnvSource": _whole_source,
    "core.v1.SecretEnvSource": _whole_source,
    "core.v1.ResourceFieldSelector": fields(resource=_container_amount),
    "core.v1.Probe": all_of(
        exactly_one("handler type", "exec", "httpGet", "tcpSocket", "grpc"),
        fields(
            initialDelaySeconds=non_negative,
            timeoutSeconds=non_negative,
            periodSeconds=non_negative,
            successThreshold=non_negative,
            failureThreshold=non_negative,
            terminationGracePeriodSeconds=positive,
        ),
    ),
    "core.v1.LifecycleHandler": exactly_one("handler type", "exec", "httpGet", "tcpSocket", "sleep"),
    "core.v1.ExecAction": _command,
    "core.v1.HTTPGetAction": fields(port=port_or_name),
    "core.v1.HTTPHeader": fields(name=_header_name),
    "core.v1.TCPSocketAction": fields(port=port_or_name),
    "core.v1.GRPCAction": fields(port=port_number),
    "core.v1.SleepAction": fields(seconds=non_negative),
    "core.v1.SeccompProfile": all_of(_profile, fields(localhostProfile=inner_path)),
    "core.v1.AppArmorProfile": _profile,
}
