"""The little that may change in a pod's spec, and the subresources through which more may."""

from collections.abc import Sequence
from typing import Any, Literal, cast

from kubekit.api.core_v1 import HostIP, Pod, PodIP
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, immutable, invalid
from kubekit.apimachinery.objects import Object, annotations_of, clone, dig
from kubekit.apiserver.registry.strategy import Part, take_status
from kubekit.component_helpers.pod_resources import qos_class
from kubekit.component_helpers.pods import MIRROR_ANNOTATION, containers_of, is_sidecar

_LISTS = ("containers", "initContainers")
_ADDRESS_LISTS: Sequence[Literal["podIPs", "hostIPs"]] = ("podIPs", "hostIPs")
_CHANGEABLE = ("activeDeadlineSeconds", "tolerations", "schedulingGates")
_REQUIRED_AFFINITY = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
_ONLY_THESE = (
    "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"
    "`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations)"
)


def validate_update(pod: Object, previous: Object) -> Errors:
    if annotations_of(pod).get(MIRROR_ANNOTATION) != annotations_of(previous).get(MIRROR_ANNOTATION):
        yield forbidden(
            f"metadata.annotations[{MIRROR_ANNOTATION}]", "may not change the mirror pod annotation"
        )
    new = pod["spec"]
    old = previous["spec"]
    if new == old:
        return
    for name in _LISTS:
        if len(new.get(name) or ()) != len(old.get(name) or ()):
            yield forbidden(f"spec.{name}", "pod updates may not add or remove containers")
            return
    deadline = new.get("activeDeadlineSeconds")
    old_deadline = old.get("activeDeadlineSeconds")
    if old_deadline is not None and (deadline is None or deadline > old_deadline):
        yield invalid("spec.activeDeadlineSeconds", deadline, "must be less than or equal to previous value")
    if _tolerated(old) - _tolerated(new):
        yield forbidden(
            "spec.tolerations", "existing toleration can not be modified except its tolerationSeconds"
        )
    gates = {gate["name"] for gate in old.get("schedulingGates", ())}
    for index, gate in enumerate(new.get("schedulingGates", ())):
        if gate["name"] not in gates:
            yield forbidden(f"spec.schedulingGates[{index}].name", "only deletion is allowed")
    gated = "schedulingGates" in old
    if gated:
        yield from _validate_narrowing(new, old)
    if _fixed_part(new, gated) != _fixed_part(old, gated):
        yield forbidden("spec", _ONLY_THESE)


def _validate_narrowing(new: Object, old: Object) -> Errors:
    """While a pod is gated, its choice of nodes may be narrowed."""
    if not old.get("nodeSelector", {}).items() <= new.get("nodeSelector", {}).items():
        yield invalid("spec.nodeSelector", new.get("nodeSelector"), "only additions are allowed")
    terms, old_terms = (
        dig(spec, *_REQUIRED_AFFINITY, "nodeSelectorTerms", default=[]) for spec in (new, old)
    )
    narrowed = len(terms) == len(old_terms) and all(
        term.get(key, [])[: len(before)] == before
        for term, old_term in zip(terms, old_terms, strict=True)
        for key, before in old_term.items()
    )
    if old_terms and not narrowed:
        yield invalid(
            f"spec.{'.'.join(_REQUIRED_AFFINITY)}.nodeSelectorTerms", terms, "only additions are allowed"
        )


def _without(struct: Object, *names: str) -> Object:
    return {key: value for key, value in struct.items() if key not in names}


def _tolerated(spec: Object) -> set[frozenset[tuple[str, str]]]:
    return {frozenset(_without(each, "tolerationSeconds").items()) for each in spec.get("tolerations", ())}


def _fixed_part(spec: Object, gated: bool) -> Object:
    fixed = _without(spec, *_CHANGEABLE)
    fixed |= {name: [_without(container, "image") for container in spec.get(name) or ()] for name in _LISTS}
    if gated:
        fixed |= {"nodeSelector": None, "affinity": _without(spec.get("affinity", {}), "nodeAffinity")}
    return fixed


def _take_status(new: Object, old: Object) -> Object:
    status = dict(new["status"])
    if "qosClass" in old["status"]:
        status.setdefault("qosClass", old["status"]["qosClass"])
    for single, plural in ("podIP", "podIPs"), ("hostIP", "hostIPs"):
        listed = status.get(plural) or [{}]
        address = status.get(single) or listed[0].get("ip")
        if address:  # the older field wins, since older clients know no other
            status |= {
                single: address,
                plural: listed if listed[0].get("ip") == address else [{"ip": address}],
            }
    return take_status(new | {"status": status}, old)


def _validate_status(new: Pod, old: Pod) -> Errors:
    status = new.get("status", {})
    earlier = old.get("status", {})
    for name in _ADDRESS_LISTS:
        addresses: Sequence[PodIP | HostIP] = status.get(name, ())
        for index, address in enumerate(addresses if addresses != earlier.get(name) else ()):
            if complaint := names.ip_address(address["ip"]):
                yield invalid(f"status.{name}[{index}]", address["ip"], complaint)
    if (node := new["status"].get("nominatedNodeName")) and (complaint := names.dns_subdomain(node)):
        yield invalid("status.nominatedNodeName", node, complaint)
    if new["status"].get("qosClass") != old["status"].get("qosClass"):
        yield immutable("status.qosClass", new["status"].get("qosClass"))


def _copy_with_ownership(new: Any, old: Any) -> Pod:
    pod: Pod = clone(old)
    if "managedFields" in new["metadata"]:
        pod["metadata"]["managedFields"] = new["metadata"]["managedFields"]
    return pod


def _take_ephemeral_containers(new: Pod, old: Pod) -> Pod:
    pod = _copy_with_ownership(new, old)
    pod["spec"].pop("ephemeralContainers", None)
    if containers := new["spec"].get("ephemeralContainers"):
        pod["spec"]["ephemeralContainers"] = containers
    return pod


def _validate_ephemeral_containers(new: Pod, old: Pod) -> Errors:
    if MIRROR_ANNOTATION in old["metadata"].get("annotations", ()):
        yield forbidden("spec.ephemeralContainers", "static pods do not support ephemeral containers")
    sent = {container["name"]: container for container in new["spec"].get("ephemeralContainers", ())}
    for container in old["spec"].get("ephemeralContainers", ()):
        if sent.get(container["name"]) != container:
            detail = f'existing ephemeral containers "{container["name"]}" may not be changed or removed'
            yield forbidden("spec.ephemeralContainers", detail)


def _take_resources(new: Pod, old: Pod) -> Pod:
    pod = _copy_with_ownership(new, old)
    sent = list(containers_of(new["spec"]))
    kept = list(containers_of(pod["spec"]))
    if [container["name"] for container in sent] != [container["name"] for container in kept]:
        pod["spec"] = new["spec"]  # for validation to refuse
        return pod
    for wanted, container in zip(sent, kept, strict=True):
        container["resources"] = wanted["resources"]
        container.pop("resizePolicy", None)
        if "resizePolicy" in wanted:
            container["resizePolicy"] = wanted["resizePolicy"]
    return pod


def _validate_resize(new: Pod, old: Pod) -> Errors:
    if MIRROR_ANNOTATION in old["metadata"].get("annotations", ()):
        yield forbidden("spec", "static pods cannot be resized")
    if qos_class(new["spec"]) != qos_class(old["spec"]):
        yield invalid("spec", qos_class(new["spec"]), "Pod QOS Class may not change as a result of resizing")
    for name in _LISTS:
        now, before = (cast(Object, pod["spec"]).get(name) or [] for pod in (new, old))
        if [c["name"] for c in now] != [c["name"] for c in before]:
            yield forbidden(
                f"spec.{name}", "containers may not be added, removed, renamed or reordered on resize"
            )
            continue
        for index, (container, previous) in enumerate(zip(now, before, strict=True)):
            if name == "initContainers" and container != previous and not is_sidecar(container):
                yield forbidden("spec", "resources for non-sidecar init containers are immutable")
            for side in "requests", "limits":
                amounts, old_amounts = (c["resources"].get(side, {}) for c in (container, previous))
                if _without(amounts, "cpu", "memory") != _without(old_amounts, "cpu", "memory"):
                    yield forbidden("spec", "only cpu and memory resources are mutable")
                elif old_amounts.keys() - amounts.keys():
                    yield forbidden(
                        f"spec.{name}[{index}].resources.{side}", f"resource {side} cannot be removed"
                    )


PARTS = {
    "status": Part(_take_status, _validate_status),
    "ephemeralcontainers": Part(_take_ephemeral_containers, _validate_ephemeral_containers),
    "resize": Part(_take_resources, _validate_resize),
}
