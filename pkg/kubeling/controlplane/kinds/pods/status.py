"""A pod's status, as its kubelet and the scheduler write it."""

from kubekit.api.core_v1 import LinuxContainerUser, Pod, PodSpec, PodStatus
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, immutable, invalid
from kubekit.apimachinery.objects import Object, annotations_of
from kubekit.apiserver.registry.strategy import Part, take_status
from kubekit.component_helpers.pods import is_sidecar
from kubeling.controlplane.kinds.pods.updates import check_fixed_annotations
from kubeling.validation.addresses import one_of_each_family
from kubeling.validation.annotations import check_annotations
from kubeling.validation.common import fields, holds, items_of, non_negative
from kubeling.validation.security import user_id

_STATUS_LISTS = ("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses")
SWITCHED_OFF_IN_STATUS = (
    "status.extendedResourceClaimStatus",
    *(f"status.{name}.allocatedResourcesStatus" for name in _STATUS_LISTS),
)
_observed = fields(observedGeneration=non_negative)


def _take_status(new: Object, old: Object) -> Object:
    status = dict(new["status"])
    if "qosClass" in old["status"]:
        status.setdefault("qosClass", old["status"]["qosClass"])
    if "observedGeneration" in old["status"]:  # an older client does not know the field
        status.setdefault("observedGeneration", old["status"]["observedGeneration"])
    pod: Object = take_status(new | {"status": status}, old)
    ignored = ("ownerReferences", "deletionTimestamp")
    pod["metadata"] = {key: value for key, value in pod["metadata"].items() if key not in ignored}
    if "ownerReferences" in old["metadata"]:  # a kubelet cannot give a pod to another owner
        pod["metadata"]["ownerReferences"] = old["metadata"]["ownerReferences"]
    return pod


def _validate_status(new: Pod, old: Pod) -> Errors:
    status = new["status"]
    yield from check_fixed_annotations(new, old)
    if annotations_of(new) != annotations_of(old):
        yield from check_annotations(annotations_of(new), new["spec"], "metadata.annotations")
    yield from _observed(status, "status")
    for condition, where in items_of(status, "conditions", "status"):
        yield from holds(names.qualified_name, condition["type"], f"{where}.Type")
        yield from _observed(condition, where)
    yield from holds(names.dns_subdomain, status.get("nominatedNodeName"), "status.nominatedNodeName")
    if status.get("qosClass") != old["status"].get("qosClass"):
        yield immutable("status.qosClass", status.get("qosClass"))
    yield from _addresses(status)
    yield from _claims(new)
    for name in _STATUS_LISTS:
        yield from _stay_terminated(name, new, old)
        for container, where in items_of(status, name, "status"):
            yield from _user(container.get("user", {}).get("linux"), where, new["spec"])


def _addresses(status: PodStatus) -> Errors:
    for name in "podIPs", "hostIPs":
        listed = list(items_of(status, name, "status"))
        for address, where in listed:
            yield from holds(names.ip_address, address["ip"], where)
        if len(listed) > 1 and not one_of_each_family([address["ip"] for address, _ in listed]):
            yield invalid(f"status.{name}", status.get(name), "may have one address of each IP family")
    if "hostIPs" in status and status["hostIPs"][0]["ip"] != status.get("hostIP", ""):
        yield invalid("status.hostIPs[0].ip", status["hostIPs"][0]["ip"], "must be equal to `hostIP`")


def _claims(pod: Pod) -> Errors:
    unused = {claim["name"] for claim in pod["spec"].get("resourceClaims", ())}
    for claim, where in items_of(pod["status"], "resourceClaimStatuses", "status"):
        if claim["name"] not in unused:
            yield invalid(f"{where}.name", claim["name"], "must be one of spec.resourceClaims, and come once")
        unused.discard(claim["name"])
        yield from holds(names.dns_subdomain, claim.get("resourceClaimName"), f"{where}.name")


def _stay_terminated(name: str, new: Pod, old: Pod) -> Errors:
    """A container that has ended, and that the pod's policy does not restart, cannot come back."""
    spec = old["spec"]
    policy = "Never" if name == "ephemeralContainerStatuses" else spec["restartPolicy"]
    if policy == "Always":
        return
    sidecars = {each["name"] for each in spec.get("initContainers", ()) if is_sidecar(each)}
    ended = set()
    for before, _ in items_of(old["status"], name, ""):
        end = before["state"].get("terminated")
        if end and before["name"] not in sidecars and (policy == "Never" or end["exitCode"] == 0):
            ended.add(before["name"])
    for container, where in items_of(new["status"], name, "status"):
        if container["name"] in ended and "terminated" not in container["state"]:
            yield forbidden(f"{where}.state", "may not be transitioned to non-terminated state")


def _user(user: LinuxContainerUser | None, path: str, spec: PodSpec) -> Errors:
    if user and spec.get("os", {}).get("name") == "windows":
        yield forbidden(f"{path}.user.linux", "cannot be set for a windows pod")
    elif user:
        yield from fields(uid=user_id, gid=user_id, supplementalGroups=user_id)(user, f"{path}.user.linux")


STATUS = Part(_take_status, _validate_status, unowned_metadata=("ownerReferences",))
