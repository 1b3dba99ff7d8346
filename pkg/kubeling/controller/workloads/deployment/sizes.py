"""How large each ReplicaSet of a Deployment should be next."""

import math
from collections.abc import Sequence
from typing import Literal

from kubekit.api.apps_v1 import Deployment, ReplicaSet
from kubekit.apimachinery.objects import AnyObject, annotations_of
from kubeling.controller.metadata import name_of, oldest_first
from kubeling.controller.workloads.templates import scaled

# On a ReplicaSet: the Deployment's size, without and with surge, when the set was last scaled.
DESIRED = "deployment.kubernetes.io/desired-replicas"
MOST = "deployment.kubernetes.io/max-replicas"

# By ReplicaSet name. A set that is left out stays as it is.
Sizes = dict[str, int]


def size_of(replica_set: ReplicaSet) -> int:
    return replica_set["spec"]["replicas"]


def count(
    obj: ReplicaSet | Deployment,
    field: Literal["replicas", "readyReplicas", "availableReplicas", "observedGeneration", "collisionCount"],
) -> int:
    status: AnyObject = obj.get("status", {})
    return int(status.get(field, 0))


def annotated_number(replica_set: ReplicaSet, key: str) -> int | None:
    text = annotations_of(replica_set).get(key, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else None


def is_rolling(deployment: Deployment) -> bool:
    return deployment["spec"]["strategy"]["type"] == "RollingUpdate"


def max_surge(deployment: Deployment) -> int:
    surge = deployment["spec"].get("strategy", {}).get("rollingUpdate", {}).get("maxSurge", 0)
    return scaled(surge, deployment["spec"]["replicas"], round_up=True)


def min_available(deployment: Deployment) -> int:
    replicas = deployment["spec"]["replicas"]
    if not is_rolling(deployment):
        return replicas
    limit = deployment["spec"].get("strategy", {}).get("rollingUpdate", {}).get("maxUnavailable", 0)
    # If both limits round to nothing, one pod may be missing: otherwise nothing could ever move.
    unavailable = scaled(limit, replicas, round_up=False) or (0 if max_surge(deployment) else 1)
    return max(replicas - unavailable, 0)


def size_annotations(deployment: Deployment) -> dict[str, str]:
    replicas = deployment["spec"]["replicas"]
    return {DESIRED: str(replicas), MOST: str(replicas + max_surge(deployment))}


def grown_size(deployment: Deployment, size: int, old: Sequence[ReplicaSet]) -> int:
    """As large as the surge lets the new set be. Sizes count, not pods, so an old pod may briefly be one too many."""
    replicas = deployment["spec"]["replicas"]
    if not is_rolling(deployment):
        return replicas
    others = sum(map(size_of, old))
    return min(replicas, max(size, replicas + max_surge(deployment) - others))


def rolling_step(deployment: Deployment, new: ReplicaSet, old: Sequence[ReplicaSet]) -> Sizes:
    """Grows the new set if it can. Otherwise shrinks the old ones, their unavailable pods first."""
    if (grown := grown_size(deployment, size_of(new), old)) != size_of(new):
        return {name_of(new): grown}
    sizes = {name_of(each): size_of(each) for each in oldest_first(old)}
    available = {name_of(each): _available(each) for each in old}
    # New pods that are not available yet may never be, so they buy no room.
    room = sum(sizes.values()) + _available(new) - min_available(deployment)
    for floors in available, dict.fromkeys(sizes, 0):
        for name in sizes:
            cut = max(min(room, sizes[name] - floors[name]), 0)
            sizes[name] = sizes[name] - cut
            room = room - cut
    return {name_of(each): sizes[name_of(each)] for each in old if sizes[name_of(each)] != size_of(each)}


def was_rescaled(deployment: Deployment, sets: Sequence[ReplicaSet]) -> bool:
    replicas = deployment["spec"]["replicas"]
    return any(size_of(each) and annotated_number(each, DESIRED) not in (None, replicas) for each in sets)


def rescaled(deployment: Deployment, new: ReplicaSet | None, old: Sequence[ReplicaSet]) -> Sizes:
    """Follows a change of `replicas` without moving the rollout on."""
    replicas = deployment["spec"]["replicas"]
    sets = oldest_first([*old, new] if new else old)
    active = list(filter(size_of, sets))
    if len(active) <= 1:
        return {name_of(only): replicas for only in active or ([new] if new else sets[-1:])}
    if new and annotated_number(new, DESIRED) == size_of(new) == count(new, "availableReplicas") == replicas:
        return {name_of(each): 0 for each in active if each is not new}
    return _in_proportion(deployment, active)


def _in_proportion(deployment: Deployment, active: list[ReplicaSet]) -> Sizes:
    """Spreads the change over the sets by their size, so that the risk of the new version stays the same."""
    replicas = deployment["spec"]["replicas"]
    total = sum(map(size_of, active))
    allowed = replicas + max_surge(deployment) if replicas else 0
    left = allowed - total
    growing = left > 0
    # Largest first. Among equals, the newest grows first and the oldest shrinks first.
    ordered = sorted(reversed(active) if growing else active, key=size_of, reverse=True)
    sizes = {}
    for each in ordered:
        share = math.floor(size_of(each) * allowed / (annotated_number(each, MOST) or total) + 0.5) - size_of(
            each
        )
        share = 0 if not left else min(share, left) if growing else max(share, left)
        sizes[name_of(each)] = size_of(each) + share
        left = left - share
    sizes[name_of(ordered[0])] = max(sizes[name_of(ordered[0])] + left, 0)
    return sizes


def _available(replica_set: ReplicaSet) -> int:
    return min(count(replica_set, "availableReplicas"), size_of(replica_set))
