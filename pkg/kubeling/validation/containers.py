"""A container by itself. What depends on the rest of its pod is in pods.py."""

import re

from kubekit.api.core_v1 import Container, HTTPGetAction, VolumeMount
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, duplicate, forbidden, invalid, required
from kubekit.apimachinery.objects import AnyObject
from kubekit.apiserver.registry.checks import Check, TakingOver, taking_over
from kubeling.validation import security
from kubeling.validation.amounts import check_requirements
from kubeling.validation.common import (
    all_of,
    exactly_one,
    fields,
    holds,
    if_present,
    inner_path,
    items_of,
    needing,
    needs,
    no_back_steps,
    non_negative,
    one_of,
    port_name,
    port_number,
    port_or_name,
    positive,
    repeats,
    unique,
)
from kubeling.validation.environment import check_environment

_HEADER_NAME = re.compile(r"[-A-Za-z0-9]+")
_HANDLERS = ("exec", "httpGet", "tcpSocket", "grpc", "sleep")
_sub_paths = fields(subPath=inner_path, subPathExpr=inner_path)


def _container(container: Container, path: str) -> Errors:
    if container["name"]:
        yield from holds(names.dns_label, container["name"], f"{path}.name")
    if "image" not in container:
        yield required(f"{path}.image")
    if "ports" in container:
        yield from unique(container["ports"], "name", f"{path}.ports")
    if "env" in container or "envFrom" in container:
        yield from check_environment(container, path)
    if "volumeMounts" in container:
        yield from _mounts(container, f"{path}.volumeMounts")
    if "volumeDevices" in container:
        yield from _devices(container, path)
    if "resizePolicy" in container:
        yield from _resize_policy(container, f"{path}.resizePolicy")
    for name, probe in (
        ("liveness", container.get("livenessProbe")),
        ("startup", container.get("startupProbe")),
    ):
        if probe and probe["successThreshold"] != 1:
            yield invalid(f"{path}.{name}Probe.successThreshold", probe["successThreshold"], "must be 1")
    if (grace := container.get("readinessProbe", {}).get("terminationGracePeriodSeconds")) is not None:
        where = f"{path}.readinessProbe.terminationGracePeriodSeconds"
        yield invalid(where, grace, "must not be set for readinessProbes")


def _mounts(container: Container, path: str) -> Errors:
    taken = set()
    for index, mount in enumerate(container["volumeMounts"]):
        where = f"{path}[{index}]"
        yield from needs(mount, where, "name", "mountPath")
        if mount["mountPath"] in taken:
            yield invalid(f"{where}.mountPath", mount["mountPath"], "must be unique")
        taken.add(mount["mountPath"])
        if "subPath" in mount and "subPathExpr" in mount:
            yield invalid(
                f"{where}.subPathExpr", mount["subPathExpr"], "may not be set together with subPath"
            )
        # These are blamed without the mount's index.
        yield from _sub_paths(mount, path)
        if "mountPropagation" in mount or "recursiveReadOnly" in mount:
            yield from _mount_modes(
                mount, path, container.get("securityContext", {}).get("privileged", False)
            )


def _mount_modes(mount: VolumeMount, path: str, privileged: bool) -> Errors:
    propagation = mount.get("mountPropagation", "None")
    yield from one_of(propagation, f"{path}.mountPropagation", "Bidirectional", "HostToContainer", "None")
    if propagation == "Bidirectional" and not privileged:
        yield forbidden(f"{path}.mountPropagation", "only a privileged container may use Bidirectional")
    recursive = mount.get("recursiveReadOnly")
    yield from one_of(recursive, f"{path}.recursiveReadOnly", "Disabled", "IfPossible", "Enabled")
    if recursive in ("IfPossible", "Enabled") and (not mount.get("readOnly") or propagation != "None"):
        yield forbidden(f"{path}.recursiveReadOnly", "needs readOnly, and no mountPropagation")


def _devices(container: Container, path: str) -> Errors:
    """A volume is either mounted or a device, and so is a path."""
    devices = list(items_of(container, "volumeDevices", path))
    mounts = list(items_of(container, "volumeMounts", path))
    for device_key, mount_key in ("name", "name"), ("devicePath", "mountPath"):
        of_devices = {device[device_key] for device, _ in devices}
        taken = {mount[mount_key] for mount, _ in mounts}
        for device, where in devices:
            if device[device_key] in taken:
                yield invalid(
                    f"{where}.{device_key}", device[device_key], "is used by another device or mount"
                )
            taken.add(device[device_key])
        for mount, where in mounts:
            if mount[mount_key] in of_devices:
                yield invalid(f"{where}.{mount_key}", mount[mount_key], "is used in volumeDevices too")


def _resize_policy(container: Container, path: str) -> Errors:
    policies = container["resizePolicy"]
    for index, name in repeats(policy["resourceName"] for policy in policies):
        yield duplicate(f"{path}[{index}]", name)
    for policy in policies:
        yield from one_of(policy["resourceName"], path, "cpu", "memory")
        yield from one_of(policy["restartPolicy"], path, "NotRequired", "RestartContainer")


def _http_get(action: HTTPGetAction, path: str) -> Errors:
    yield from holds(port_or_name, action["port"], f"{path}.port")
    for header in action.get("httpHeaders", ()):
        if not _HEADER_NAME.fullmatch(header["name"]):
            yield invalid(
                f"{path}.httpHeaders", header["name"], "a header's name has letters, digits and '-'"
            )


def _surplus_handlers(holder: AnyObject) -> list[str]:
    return [name for name in _HANDLERS if name in holder][1:]


_one_handler = exactly_one("handler type", *_HANDLERS)
_probe_numbers = fields(
    initialDelaySeconds=non_negative,
    timeoutSeconds=non_negative,
    periodSeconds=non_negative,
    successThreshold=non_negative,
    failureThreshold=non_negative,
    terminationGracePeriodSeconds=positive,
)

CHECKS: dict[str, Check] = security.CHECKS | {
    "core.v1.Container": taking_over(_container, "env", "envFrom", "volumeMounts", "resizePolicy"),
    "core.v1.ContainerPort": fields(name=port_name, containerPort=port_number, hostPort=port_number),
    "core.v1.ResourceRequirements": taking_over(check_requirements),
    "core.v1.VolumeDevice": fields(devicePath=no_back_steps),
    "core.v1.Probe": TakingOver(all_of(_one_handler, _probe_numbers), _surplus_handlers),
    "core.v1.LifecycleHandler": TakingOver(_one_handler, _surplus_handlers),
    "core.v1.ExecAction": needing("command"),
    "core.v1.HTTPGetAction": taking_over(_http_get, "httpHeaders"),
    "core.v1.TCPSocketAction": if_present(port=port_or_name),
    "core.v1.GRPCAction": fields(port=port_number),
}
