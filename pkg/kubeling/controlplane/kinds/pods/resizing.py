"""The `resize` subresource: how the CPU and memory of a running pod's containers may change."""

from kubekit.api.core_v1 import Container, Pod
from kubekit.apimachinery.errors import Invalid
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid
from kubekit.apimachinery.objects import AnyObject, annotations_of
from kubekit.apiserver.registry.strategy import Part
from kubekit.component_helpers.pod_resources import qos_class
from kubekit.component_helpers.pods import MIRROR_ANNOTATION, is_sidecar
from kubeling.controlplane.kinds.common.volumes import changed_fields
from kubeling.controlplane.kinds.pods.updates import copy_with_metadata

_RESIZABLE = ("cpu", "memory")


def _containers(pod: Pod) -> dict[str, list[Container]]:
    return {
        "containers": pod["spec"]["containers"] or [],
        "initContainers": pod["spec"].get("initContainers", []),
    }


def _take_resources(new: Pod, old: Pod) -> Pod:
    if obstacle := _obstacle(old):
        raise Invalid.of("", "Pod", old["metadata"]["name"], [forbidden("[]", obstacle)])
    pod = copy_with_metadata(new, old)
    sent = _containers(new)
    kept = _containers(pod)
    if any(len(sent[name]) != len(kept[name]) for name in kept):
        pod["spec"] = new["spec"]  # for validation to refuse
        return pod
    for name in kept:
        for wanted, container in zip(sent[name], kept[name], strict=True):
            container["name"] = wanted["name"]  # likewise, if it differs
            container["resources"] = wanted["resources"]
            container.pop("resizePolicy", None)
            if "resizePolicy" in wanted:
                container["resizePolicy"] = wanted["resizePolicy"]
    return pod


def _obstacle(old: Pod) -> str | None:
    if MIRROR_ANNOTATION in annotations_of(old):
        return "static pods cannot be resized"
    if old["spec"].get("os", {}).get("name") == "windows":
        return "windows pods cannot be resized"
    if "resources" in old["spec"]:
        return "pods with pod-level resources cannot be resized"
    return None


def _validate_resize(new: Pod, old: Pod) -> Errors:
    if qos_class(new["spec"]) != old["status"].get("qosClass"):
        yield invalid("spec", qos_class(new["spec"]), "Pod QOS Class may not change as a result of resizing")
    running = [each for each in old["status"].get("containerStatuses", ()) if "running" in each["state"]]
    if running and "resources" not in running[0]:
        yield forbidden(
            "spec", "the pod's node does not report its containers' resources, so it cannot resize"
        )
    for name, before in _containers(old).items():
        now = _containers(new)[name]
        if len(now) != len(before):
            yield forbidden(f"spec.{name}", "a resize cannot change the number of containers")
            continue
        for index, (container, previous) in enumerate(zip(now, before, strict=True)):
            path = f"spec.{name}[{index}]"
            if container["name"] != previous["name"]:
                yield forbidden(f"{path}.name", "a resize must keep the containers' names and order")
            elif container.get("resizePolicy") != previous.get("resizePolicy"):
                yield forbidden("spec", "only cpu and memory resources are mutable, and no resizePolicy")
            elif name == "containers" or is_sidecar(container):
                yield from _validate_amounts(
                    container["resources"], previous["resources"], f"{path}.resources"
                )
            elif container != previous:
                yield forbidden("spec", "resources for non-sidecar init containers are immutable")


def _validate_amounts(new: AnyObject, old: AnyObject, path: str) -> Errors:
    for side in "requests", "limits":
        amounts = new.get(side, {})
        before = old.get(side, {})
        if before.keys() - amounts.keys():
            yield forbidden(f"{path}.{side}", f"resource {side} cannot be removed")
        if before and changed_fields(amounts, before).difference(_RESIZABLE):
            yield forbidden("spec", "only cpu and memory resources are mutable")
    if "claims" in old:
        yield forbidden("spec", "a pod whose containers use resource claims cannot be resized")


RESIZE = Part(_take_resources, _validate_resize, checks_metadata="wholly")
