"""The little that may change in a pod's spec, and the subresource that adds containers for debugging."""

from typing import Any

from kubekit.api.core_v1 import Pod
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid
from kubekit.apimachinery.objects import MAX_INT32, AnyObject, Object, annotations_of, clone, dig
from kubekit.apiserver.registry.strategy import Part, with_metadata_kept
from kubekit.component_helpers.pods import MIRROR_ANNOTATION
from kubeling.validation.annotations import APP_ARMOR

_LISTS = ("containers", "initContainers")

_CHANGEABLE = ("activeDeadlineSeconds", "tolerations", "schedulingGates")
_REQUIRED_AFFINITY = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
_ONLY_THESE = (
    "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"
    "`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations)"
)


def check_fixed_annotations(pod: AnyObject, previous: AnyObject) -> Errors:
    new = annotations_of(pod)
    old = annotations_of(previous)
    for key in sorted(new.keys() | old.keys()) if new != old else ():
        if new.get(key) != old.get(key) and (key == MIRROR_ANNOTATION or key.startswith(APP_ARMOR)):
            yield forbidden(f"metadata.annotations[{key}]", "may not be added, changed or removed")


def validate_update(pod: Object, previous: Object) -> Errors:
    yield from check_fixed_annotations(pod, previous)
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
    if deadline is not None and not 0 <= deadline <= (old_deadline or MAX_INT32):
        yield invalid("spec.activeDeadlineSeconds", deadline, "must be less than or equal to previous value")
        return
    if deadline is None and old_deadline is not None:
        yield invalid("spec.activeDeadlineSeconds", deadline, "may not be removed")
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
    loses_empty_affinity = old.get("affinity") == {} and "affinity" not in new  # upstream calls that a change
    if loses_empty_affinity or _fixed_part(new, gated) != _fixed_part(old, gated):
        yield forbidden("spec", _ONLY_THESE)


def _validate_narrowing(new: Object, old: Object) -> Errors:
    """While a pod is gated, its choice of nodes may be narrowed."""
    if not old.get("nodeSelector", {}).items() <= new.get("nodeSelector", {}).items():
        yield invalid("spec.nodeSelector", new.get("nodeSelector"), "only additions are allowed")
    terms, old_terms = (
        dig(spec, *_REQUIRED_AFFINITY, "nodeSelectorTerms", default=[]) for spec in (new, old)
    )
    path = f"spec.{'.'.join(_REQUIRED_AFFINITY)}.nodeSelectorTerms"
    if old_terms and len(terms) != len(old_terms):
        yield invalid(path, terms, "terms may not be added or removed")
        return
    for index, (term, old_term) in enumerate(zip(terms, old_terms, strict=False)):
        # An empty term matches no node, so an addition to it would widen the choice.
        is_narrowed = all(term.get(key, [])[: len(before)] == before for key, before in old_term.items())
        if not is_narrowed or (term and not old_term):
            yield invalid(f"{path}[{index}]", term, "only additions are allowed")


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


def copy_with_metadata(new: Any, old: Any) -> Pod:
    """The stored pod, with the little of the sent metadata that a subresource takes."""
    pod: Pod = clone(old)
    pod["metadata"] = with_metadata_kept(new, old)["metadata"]
    return pod


def _take_ephemeral_containers(new: Pod, old: Pod) -> Pod:
    pod = copy_with_metadata(new, old)
    pod["spec"].pop("ephemeralContainers", None)
    if containers := new["spec"].get("ephemeralContainers"):
        pod["spec"]["ephemeralContainers"] = containers
    return pod


def _validate_ephemeral_containers(new: Pod, old: Pod) -> Errors:
    if MIRROR_ANNOTATION in old["metadata"].get("annotations", ()):
        yield forbidden("[]", "static pods do not support ephemeral containers")
    sent = {container["name"]: container for container in new["spec"].get("ephemeralContainers", ())}
    for container in old["spec"].get("ephemeralContainers", ()):
        if sent.get(container["name"]) != container:
            detail = f'existing ephemeral containers "{container["name"]}" may not be changed or removed'
            yield forbidden("spec.ephemeralContainers", detail)


EPHEMERAL_CONTAINERS = Part(
    _take_ephemeral_containers, _validate_ephemeral_containers, checks_metadata="wholly"
)
