"""NodeRestriction: a kubelet changes only its own Node, its own pods and its own Lease."""

from collections.abc import Awaitable, Callable

from kubekit.api.core_v1 import Node, PersistentVolumeClaim, Pod, Taint
from kubekit.api.resources import NODES, PODS
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import annotations_of, dig, labels_of
from kubekit.apiserver.admission import Plugin, Write
from kubekit.apiserver.registry.api import Api
from kubekit.component_helpers.identities import NODE_PREFIX, node_of
from kubekit.component_helpers.pods import MIRROR_ANNOTATION
from kubekit.pki.requests import KUBELET_CLIENT_SIGNER, KUBELET_SERVING_SIGNER, SigningRequest
from kubeling.controlplane.context import ControlPlane
from kubeling.controlplane.identity.pod_references import references_of

# Returns what the node is not allowed to do, or None.
Rule = Callable[[Api, Write, str], Awaitable[str | None]]

_OWN_LABELS = {
    *(f"kubernetes.io/{name}" for name in ("hostname", "os", "arch")),
    *(f"beta.kubernetes.io/{name}" for name in ("os", "arch", "instance-type")),
    *(
        f"{prefix}.kubernetes.io/{name}"
        for prefix in ("topology", "failure-domain.beta")
        for name in ("zone", "region")
    ),
}
_RESIZE_STATUS = ("capacity", "conditions", "allocatedResources", "allocatedResourceStatuses")


def plugin(plane: ControlPlane) -> Plugin:
    async def restrict(write: Write) -> None:
        node = node_of(write.user.name, write.user.groups)
        rule = _RULES.get(write.resource.qualified_name) if node is not None else None
        if rule and node is not None and (offence := await rule(plane.api, write, node)):
            raise write.refusal(f'node "{node}" {offence}')

    # Before other plugins add what the node itself may not, such as a taint.
    return Plugin(mutate=restrict)


async def _node(_: Api, write: Write, node: str) -> str | None:
    if write.name != node:
        return f'is not allowed to modify node "{write.name}"'
    if write.operation == "DELETE":
        return None
    new = write.new
    old = write.old or {"metadata": {}}
    if write.old and not write.subresource and _taints(write.new) != _taints(write.old):
        return "is not allowed to modify taints"
    if write.old and new["metadata"].get("ownerReferences") != old["metadata"].get("ownerReferences"):
        return "is not allowed to modify ownerReferences"
    changed = {key for key, _ in labels_of(new).items() ^ labels_of(old).items()}
    if reserved := sorted(filter(_is_reserved, changed)):
        return f"is not allowed to modify labels: {', '.join(reserved)}"
    return None


def _is_reserved(label: str) -> bool:
    """Such a label may steer workloads to a node, so the node must not award it to itself."""
    domain = "." + label.rpartition("/")[0]
    its_own = label in _OWN_LABELS or domain.endswith((".kubelet.kubernetes.io", ".node.kubernetes.io"))
    return domain.endswith((".kubernetes.io", ".k8s.io")) and not its_own


async def _pod(api: Api, write: Write, node: str) -> str | None:
    if write.creates(PODS):
        return await _mirror_pod(api, write.new, node)
    if write.subresource == "eviction":
        pod = await api.get(PODS, write.namespace, write.name)
    elif write.operation == "DELETE" or write.subresource == "status":
        pod = write.old
    else:
        return "can only create mirror pods, and delete, evict or report on its own pods"
    if pod["spec"].get("nodeName") != node:
        return "can only act on pods with spec.nodeName set to itself"
    if write.subresource == "status":
        if labels_of(write.new) != labels_of(pod):
            return "cannot update labels through pod status"
        changed: Pod = write.new
        if changed.get("status", {}).get("resourceClaimStatuses") != pod.get("status", {}).get(
            "resourceClaimStatuses"
        ):
            return "cannot update resource claim statuses"
    return None


async def _mirror_pod(api: Api, pod: Pod, node: str) -> str | None:
    if MIRROR_ANNOTATION not in annotations_of(pod):
        return f'can only create mirror pods, which have the annotation "{MIRROR_ANNOTATION}"'
    if pod["spec"].get("nodeName") != node:
        return "can only create pods with spec.nodeName set to itself"
    if reference := next(references_of({**pod, "metadata": {"name": ""}}), None):
        return f"can not create pods that reference {reference[0]}"
    try:
        own = {"apiVersion": "v1", "kind": "Node", "name": node, "controller": True}
        own["uid"] = (await api.get(NODES, "", node))["metadata"]["uid"]
    except NotFound:
        return "can not create pods before it is registered"
    owners = [
        {key: value for key, value in owner.items() if value}
        for owner in pod["metadata"].get("ownerReferences", ())
    ]
    return None if owners == [own] else "can only create pods with a controller owner reference set to itself"


async def _claim(_: Api, write: Write, __: str) -> str | None:
    def beside_resizing(claim: PersistentVolumeClaim) -> tuple[object, ...]:
        status = {key: value for key, value in claim.get("status", {}).items() if key not in _RESIZE_STATUS}
        metadata = {**claim["metadata"], "resourceVersion": None, "managedFields": None}
        return metadata, claim.get("spec"), status

    if write.subresource != "status" or beside_resizing(write.new) != beside_resizing(write.old):
        return "can only update the capacity and conditions in a claim's status"
    return None


async def _token(api: Api, write: Write, node: str) -> str | None:
    if write.subresource != "token":
        return None
    bound = write.new["spec"].get("boundObjectRef", {})
    if bound.get("kind") != "Pod" or not bound.get("name") or not bound.get("uid"):
        return "requested a token that is not bound to a pod by name and uid"
    pod = await api.get(PODS, write.namespace, bound["name"])
    if pod["spec"].get("nodeName") != node:
        return "requested a token bound to a pod scheduled on a different node"
    projected = {
        source.get("serviceAccountToken", {}).get("audience")
        for volume in pod["spec"].get("volumes", ())
        for source in volume.get("projected", {}).get("sources") or ()
    }
    asked = write.new["spec"].get("audiences") or ()
    return (
        None
        if projected.issuperset(asked)
        else "requested a token for an audience that its pod does not name"
    )


async def _own_name(_: Api, write: Write, node: str) -> str | None:
    in_place = write.namespace in ("", "kube-node-lease")
    return (
        None if in_place and write.name == node else "can only access the object with the same name as itself"
    )


async def _slice(_: Api, write: Write, node: str) -> str | None:
    its_own = dig(write.old or write.new, "spec", "nodeName") == node
    return None if its_own else "can only access ResourceSlices with spec.nodeName set to itself"


async def _signing_request(_: Api, write: Write, node: str) -> str | None:
    spec = write.new["spec"] if write.operation == "CREATE" else {}
    if spec.get("signerName") in (KUBELET_SERVING_SIGNER, KUBELET_CLIENT_SIGNER):
        try:
            if SigningRequest.from_api(spec).common_name != NODE_PREFIX + node:
                return f"can only create a node CSR with CN={NODE_PREFIX}{node}"
        except ValueError as error:
            return f"sent a request that cannot be read: {error}"
    return None


_RULES: dict[str, Rule] = {
    "nodes": _node,
    "pods": _pod,
    "persistentvolumeclaims": _claim,
    "serviceaccounts": _token,
    "leases.coordination.k8s.io": _own_name,
    "csinodes.storage.k8s.io": _own_name,
    "resourceslices.resource.k8s.io": _slice,
    "certificatesigningrequests.certificates.k8s.io": _signing_request,
}


def _taints(node: Node) -> list[Taint] | None:
    return node.get("spec", {}).get("taints")
