"""What makes a pod a member of a StatefulSet: its ordinal, its name in DNS, and its claims."""

from kubekit.api.apps_v1 import ControllerRevision, StatefulSet
from kubekit.api.core_v1 import PersistentVolumeClaim, Pod, Volume
from kubekit.api.meta_v1 import OwnerReference
from kubekit.api.resources import PODS, STATEFUL_SETS
from kubekit.apimachinery.objects import annotations_of, controller_of, controller_reference, labels_of
from kubeling.controller.metadata import name_of, namespace_of
from kubeling.controller.pods import pod_from
from kubeling.controller.workloads.history import REVISION_LABEL, template_of


def ordinals_of(owner: StatefulSet) -> range:
    start = owner["spec"].get("ordinals", {}).get("start", 0)
    return range(start, start + owner["spec"]["replicas"])


def ordinal_in(prefix: str, name: str) -> int | None:
    """The 2 of `prefix-2`."""
    head, _, digits = name.rpartition("-")
    canonical = digits.isascii() and digits.isdigit() and str(int(digits)) == digits
    return int(digits) if head == prefix and canonical else None


def identity_labels(owner: StatefulSet, ordinal: int) -> dict[str, str]:
    return {
        "statefulset.kubernetes.io/pod-name": f"{name_of(owner)}-{ordinal}",
        "apps.kubernetes.io/pod-index": str(ordinal),
    }


def member_pod(owner: StatefulSet, ordinal: int, revision: ControllerRevision) -> Pod:
    pod = pod_from(template_of(revision), STATEFUL_SETS, owner)
    metadata = pod["metadata"]
    spec = pod["spec"]
    metadata["name"] = spec["hostname"] = f"{name_of(owner)}-{ordinal}"
    metadata["labels"] |= identity_labels(owner, ordinal) | {REVISION_LABEL: name_of(revision)}
    spec["subdomain"] = owner["spec"].get("serviceName", "")
    claims = claims_of(owner, ordinal)
    volumes: list[Volume] = [
        {"name": name, "persistentVolumeClaim": {"claimName": name_of(claim)}}
        for name, claim in claims.items()
    ]
    spec["volumes"] = volumes + [volume for volume in spec.get("volumes", ()) if volume["name"] not in claims]
    return pod


def claims_of(owner: StatefulSet, ordinal: int) -> dict[str, PersistentVolumeClaim]:
    """By the name of the pod's volume."""
    return {
        name_of(template): {
            "metadata": {
                "name": f"{name_of(template)}-{name_of(owner)}-{ordinal}",
                "namespace": namespace_of(owner),
                "labels": {**labels_of(template), **owner["spec"]["selector"].get("matchLabels", {})},
                "annotations": dict(annotations_of(template)),
                "ownerReferences": claim_owners(owner, template, ordinal, None),
            },
            "spec": template["spec"],
        }
        for template in owner["spec"].get("volumeClaimTemplates", ())
    }


def claim_owners(
    owner: StatefulSet, claim: PersistentVolumeClaim, ordinal: int, pod: Pod | None
) -> list[OwnerReference]:
    """The retention policy is left to the garbage collector: a claim goes when its owner does."""
    ours = {("StatefulSet", name_of(owner)), ("Pod", f"{name_of(owner)}-{ordinal}")}
    others = [
        ref for ref in claim["metadata"].get("ownerReferences", ()) if (ref["kind"], ref["name"]) not in ours
    ]
    policy = owner["spec"].get("persistentVolumeClaimRetentionPolicy", {})
    if controller_of({"metadata": {"ownerReferences": others}}):
        return others
    if pod and ordinal not in ordinals_of(owner) and policy.get("whenScaled") == "Delete":
        return [*others, controller_reference(PODS, pod)]
    return (
        [*others, controller_reference(STATEFUL_SETS, owner)]
        if policy.get("whenDeleted") == "Delete"
        else others
    )
