"""What a StatefulSet does next. In order, that is one thing at a time, and only while all before it is well."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from kubekit.api.apps_v1 import StatefulSet, StatefulSetStatus
from kubekit.api.core_v1 import Pod
from kubekit.apimachinery.objects import is_terminating, labels_of
from kubekit.component_helpers.pods import is_active, is_finished
from kubeling.controller.pods import BURST, is_available, readiness_of
from kubeling.controller.workloads.history import REVISION_LABEL
from kubeling.controller.workloads.statefulset.members import ordinals_of


class Action(NamedTuple):
    verb: Literal["create", "delete", "wait"]
    ordinal: int


def first_to_update(owner: StatefulSet) -> int:
    """Pods below this ordinal stay at the current revision, even when they are made again."""
    partition: int = owner["spec"].get("updateStrategy", {}).get("rollingUpdate", {}).get("partition", 0)
    return ordinals_of(owner).start + partition


def next_actions(owner: StatefulSet, pods: Mapping[int, Pod], newest: str, now: float) -> list[Action]:
    min_ready = owner["spec"].get("minReadySeconds", 0)
    well = {ordinal for ordinal, pod in pods.items() if is_active(pod) and is_available(pod, min_ready, now)}
    if owner["spec"].get("podManagementPolicy") == "Parallel":
        urgent = (action for action in _scaling(owner, pods, well, ordered=False) if action.verb != "wait")
        actions = list(itertools.islice(urgent, BURST))
    else:
        actions = list(itertools.islice(_scaling(owner, pods, well, ordered=True), 1))
    actions = actions or list(itertools.islice(_updating(owner, pods, well, newest), 1))
    return [action for action in actions if action.verb != "wait"]


def _scaling(
    owner: StatefulSet, pods: Mapping[int, Pod], well: set[int], *, ordered: bool
) -> Iterator[Action]:
    wanted = ordinals_of(owner)
    for ordinal in wanted:
        pod = pods.get(ordinal)
        if pod is None:
            yield Action("create", ordinal)
        elif ordinal not in well:
            yield Action("delete" if is_finished(pod) and not is_terminating(pod) else "wait", ordinal)
    surplus = sorted((ordinal for ordinal in pods if ordinal not in wanted), reverse=True)
    unwell = [ordinal for ordinal in surplus if ordinal not in well]
    for ordinal in surplus:
        # One unwell pod may go. Of several, the higher ones wait for the lowest to recover.
        blocked = is_terminating(pods[ordinal]) or (ordered and ordinal in unwell[:-1])
        yield Action("wait" if blocked else "delete", ordinal)


def _updating(owner: StatefulSet, pods: Mapping[int, Pod], well: set[int], newest: str) -> Iterator[Action]:
    if owner["spec"]["updateStrategy"]["type"] != "RollingUpdate":
        return
    for ordinal in reversed(range(first_to_update(owner), ordinals_of(owner).stop)):
        if revision_of(pods[ordinal]) != newest and not is_terminating(pods[ordinal]):
            yield Action("delete", ordinal)
        elif ordinal not in well:
            yield Action("wait", ordinal)


def revision_of(pod: Pod) -> str:
    return labels_of(pod).get(REVISION_LABEL, "")


def status_of(
    owner: StatefulSet, pods: list[Pod], current: str, newest: str, now: float
) -> StatefulSetStatus:
    readiness = readiness_of(pods, owner["spec"].get("minReadySeconds", 0), now)
    revisions = [revision_of(pod) for pod in pods if not is_terminating(pod)]
    rolling = owner["spec"]["updateStrategy"]["type"] == "RollingUpdate"
    if rolling and revisions.count(newest) == readiness.ready == len(pods) == owner["spec"]["replicas"]:
        current = newest
    return {
        "observedGeneration": owner["metadata"]["generation"],
        "replicas": len(pods),
        "readyReplicas": readiness.ready,
        "availableReplicas": readiness.available,
        "currentRevision": current,
        "currentReplicas": revisions.count(current),
        "updateRevision": newest,
        "updatedReplicas": revisions.count(newest),
    }
