"""The Node mode: a kubelet may read its own node, its pods and what they need, and little else.

What it may write is narrowed further by the NodeRestriction plugin, which sees the objects.
"""

from collections import Counter
from typing import cast

from kubekit.api.core_v1 import Pod
from kubekit.api.resources import PERSISTENT_VOLUMES, PODS, VOLUME_ATTACHMENTS
from kubekit.apimachinery.objects import annotations_of
from kubekit.apimachinery.selectors import parse_field_selector
from kubekit.apiserver.authorization import ALLOWED, NO_OPINION, Decision
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.request import Target, User
from kubekit.apiserver.storage.entry import Entry, Key
from kubekit.apiserver.storage.mirror import collection_name
from kubekit.component_helpers.identities import node_of
from kubeling.controlplane.identity.pod_references import references_of
from kubeling.controlplane.rbac.defaults import default_rules
from kubeling.controlplane.rbac.rules import allows

Need = tuple[str, str, str, str]  # node, plural, namespace, name

_MIRROR = "kubernetes.io/config.mirror"
_READS = ("get", "list", "watch")
# By (group, resource, subresource): what a node may do with one that a pod of its own needs.
_IF_NEEDED = {
    ("", "secrets", ""): _READS,
    ("", "configmaps", ""): _READS,
    ("", "persistentvolumeclaims", ""): ("get",),
    ("", "persistentvolumeclaims", "status"): ("get", "update", "patch"),
    ("", "persistentvolumes", ""): ("get",),
    ("", "serviceaccounts", ""): ("get",),
    ("", "serviceaccounts", "token"): ("create",),
    ("resource.k8s.io", "resourceclaims", ""): ("get",),
    ("storage.k8s.io", "volumeattachments", ""): ("get",),
}


class NodeAuthorizer:
    def __init__(self, api: Api) -> None:
        self._rules = default_rules("system:node")
        self._volumes = api.mirror(PERSISTENT_VOLUMES)
        self._attachments = api.mirror(VOLUME_ATTACHMENTS)
        self._needs_of_pod: dict[Key, set[Need]] = {}
        self._needs = Counter[Need]()
        # Not a mirror, which would keep every pod decoded.
        api.cache.collection(collection_name(PODS.group, PODS.plural)).listen(self._pod_changed)

    async def __call__(self, user: User, target: Target) -> Decision:
        if not (node := node_of(user.name, user.groups)):
            return NO_OPINION
        if (verbs := _IF_NEEDED.get((target.group, target.resource, target.subresource))) is not None:
            if target.verb not in verbs or not target.name:
                return Decision(False, f"a node can only {', '.join(verbs)} individual objects of this type")
            return self._if_needed(node, target)
        if not any(allows(rule, target) for rule in self._rules):
            return NO_OPINION
        match target.resource, target.verb:
            case "pods", "get":
                return self._if_needed(node, target)
            case "pods", "list" | "watch" if target.name and self._if_needed(node, target).allowed:
                return ALLOWED
            case ("pods", "list" | "watch") | ("resourceslices", "list" | "watch" | "deletecollection"):
                return _only(
                    _selected_node(target) == node, f"list {target.resource} by its own spec.nodeName"
                )
            case "nodes", "get" | "list" | "watch":
                return _only(target.name == node, "read its own Node object")
            case "leases", _ if target.namespace != "kube-node-lease":
                return _only(False, "reach Leases in kube-node-lease")
            case "leases" | "csinodes", _:
                return _only(
                    target.verb == "create" or target.name == node, "reach the object of its own name"
                )
        return ALLOWED

    def _if_needed(self, node: str, target: Target) -> Decision:
        plural = target.resource
        namespace = target.namespace
        name = target.name
        if plural == "volumeattachments":
            needed = (self._attachments.get("", name) or {}).get("spec", {}).get("nodeName") == node
        elif plural == "persistentvolumes":
            claim = (self._volumes.get("", name) or {}).get("spec", {}).get("claimRef", {})
            needed = (
                node,
                "persistentvolumeclaims",
                claim.get("namespace", ""),
                claim.get("name", ""),
            ) in self._needs
        else:
            needed = (node, plural, namespace, name) in self._needs
        return (
            ALLOWED
            if needed
            else Decision(False, f"no relationship found between node '{node}' and this object")
        )

    def _pod_changed(self, old: Entry | None, new: Entry | None) -> None:
        for need in self._needs_of_pod.pop(old.key, ()) if old else ():
            self._needs[need] -= 1
            if not self._needs[need]:
                del self._needs[need]
        if not new or b'"nodeName"' not in new.data:  # which spares decoding a pod that has no node yet
            return
        pod = new.decode()
        if node := pod["spec"].get("nodeName"):
            # A node writes its mirror pods itself, so they earn it nothing.
            references = [
                ("pods", new.key.name),
                *(() if _MIRROR in annotations_of(pod) else references_of(cast(Pod, pod))),
            ]
            needs = self._needs_of_pod[new.key] = {
                (node, plural, new.key.namespace, name) for plural, name in references
            }
            self._needs.update(needs)


def _only(allowed: bool, what: str) -> Decision:
    return ALLOWED if allowed else Decision(False, f"a node can only {what}")


def _selected_node(target: Target) -> str | None:
    try:
        return parse_field_selector(target.field_selector).exact("spec.nodeName")
    except ValueError:
        return None
