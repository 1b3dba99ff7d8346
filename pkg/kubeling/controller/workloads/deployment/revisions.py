"""A Deployment's history: its ReplicaSets, numbered. `kubectl rollout undo` puts an old template back."""

from collections.abc import Sequence

from kubekit.api.apps_v1 import Deployment, ReplicaSet
from kubekit.api.core_v1 import PodTemplateSpec
from kubekit.api.resources import DEPLOYMENTS
from kubekit.apimachinery.objects import annotations_of, controller_reference, is_terminating
from kubeling.controller.metadata import name_of, namespace_of
from kubeling.controller.workloads.deployment import sizes
from kubeling.controller.workloads.deployment.sizes import annotated_number, count, size_of
from kubeling.controller.workloads.templates import template_hash

REVISION = "deployment.kubernetes.io/revision"
_FORMER_REVISIONS = "deployment.kubernetes.io/revision-history"
_FORMER_REVISIONS_KEPT = 200
_HASH_LABEL = "pod-template-hash"
_NOT_COPIED = {
    REVISION,
    _FORMER_REVISIONS,
    sizes.DESIRED,
    sizes.MOST,
    "kubectl.kubernetes.io/last-applied-configuration",
    "deprecated.deployment.rollback.to",
}


def revision_of(replica_set: ReplicaSet) -> int:
    return annotated_number(replica_set, REVISION) or 0


def runs_template_of(deployment: Deployment, replica_set: ReplicaSet) -> bool:
    return _hashed(deployment["spec"]["template"], "") == _hashed(replica_set["spec"]["template"], "")


def newest_annotations(deployment: Deployment, new: ReplicaSet, old: Sequence[ReplicaSet]) -> dict[str, str]:
    """The Deployment's own annotations, and the highest revision. A set that is used again gets a new one."""
    copied = {key: value for key, value in annotations_of(deployment).items() if key not in _NOT_COPIED}
    annotations = {**annotations_of(new), **copied}
    highest = max(map(revision_of, old), default=0)
    if revision_of(new) <= highest:
        if revision_of(new):
            former = [*filter(None, annotations.get(_FORMER_REVISIONS, "").split(",")), annotations[REVISION]]
            annotations[_FORMER_REVISIONS] = ",".join(former[-_FORMER_REVISIONS_KEPT:])
        annotations[REVISION] = str(highest + 1)
    return annotations


def new_replica_set(deployment: Deployment, old: Sequence[ReplicaSet]) -> ReplicaSet:
    spec = deployment["spec"]
    digest = template_hash(spec["template"], count(deployment, "collisionCount"))
    template = _hashed(spec["template"], digest)
    selector = spec["selector"]
    annotations = newest_annotations(deployment, {"metadata": {}}, old) | sizes.size_annotations(deployment)
    return {
        "metadata": {
            # The name follows from the template, so no retry can make a second set for it.
            "name": f"{name_of(deployment)[: 252 - len(digest)].rstrip('.')}-{digest}",
            "namespace": namespace_of(deployment),
            "labels": template["metadata"]["labels"],
            "annotations": annotations,
            "ownerReferences": [controller_reference(DEPLOYMENTS, deployment)],
        },
        "spec": {
            "replicas": sizes.grown_size(deployment, 0, old),
            "minReadySeconds": spec.get("minReadySeconds", 0),
            "selector": {**selector, "matchLabels": {**selector.get("matchLabels", {}), _HASH_LABEL: digest}},
            "template": template,
        },
    }


def beyond_history_limit(deployment: Deployment, old: Sequence[ReplicaSet]) -> list[ReplicaSet]:
    history = sorted((each for each in old if not is_terminating(each)), key=revision_of)
    excess = max(len(history) - deployment["spec"].get("revisionHistoryLimit", len(history)), 0)
    return list(filter(is_empty, history[:excess]))


def is_empty(replica_set: ReplicaSet) -> bool:
    settled = count(replica_set, "observedGeneration") >= replica_set["metadata"]["generation"]
    return settled and not size_of(replica_set) and not count(replica_set, "replicas")


def _hashed(template: PodTemplateSpec, digest: str) -> PodTemplateSpec:
    labels = {**template.get("metadata", {}).get("labels", {}), _HASH_LABEL: digest}
    return {**template, "metadata": {**template.get("metadata", {}), "labels": labels}}
