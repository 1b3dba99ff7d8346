"""Takes a cluster back to how it was when it started.

Deleting through the API would wait for finalizers, grace periods and webhooks whose operator has stopped. So
objects are removed straight from storage. The programs hear of that through their watches, as of any deletion.
"""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from kubekit.apimachinery.objects import Object
from kubeling.lab.errors import LabError
from kubeling.testing.debug_api import DebugApi, Key, Stored
from kubeling.testing.objects import Objects

_PATIENCE_SECONDS = 30
# A controller may be about to make something for an owner that has just gone.
_SECOND_LOOK_SECONDS = 0.05
# Each goes after whatever would make it again. The rest goes first.
_TURNS = {
    "apps/replicasets": 1,
    "batch/jobs": 1,
    "core/pods": 2,
    "core/namespaces": 3,
    "core/serviceaccounts": 4,
    "core/configmaps": 4,
}
# The programs make these for themselves, some only when they first need them.
_PROGRAMS_OWN = ("core/serviceaccounts", "core/configmaps", "coordination.k8s.io/leases")
_CONTROLLERS = (
    "system:serviceaccount:kube-system:",
    "system:kube-",
    "system:node:",
    "system:cloud-",
    "kubeling:",
)


@dataclass
class Baseline:
    """What a cluster held when it started."""

    keys: set[Key]
    # The labels of its namespaces and nodes, by collection and name.
    labels: dict[str, dict[str, dict[str, str]]]

    @staticmethod
    def take(debug: DebugApi, file: Path) -> None:
        """It is kept in a file, for every process that shares the cluster."""
        keys = [each.key for each in debug.stored()]
        labelled = [key for key in keys if key.collection in ("core/namespaces", "core/nodes")]
        labels: dict[str, dict[str, dict[str, str]]] = {"core/namespaces": {}, "core/nodes": {}}
        for each in debug.stored(keys=labelled, with_content=True):
            labels[each.key.collection][each.key.name] = each.content["metadata"].get("labels", {})
        file.write_text(json.dumps({"keys": keys, "labels": labels}))

    @staticmethod
    def load(file: Path) -> "Baseline":
        saved = json.loads(file.read_text())
        return Baseline({Key(*key) for key in saved["keys"]}, saved["labels"])

    def has_node(self, name: str) -> bool:
        return name in self.labels["core/nodes"]

    def covers(self, stored: Stored) -> bool:
        key = stored.key
        is_programs_own = (
            key.collection in _PROGRAMS_OWN
            and stored.writer.startswith(_CONTROLLERS)
            and key.namespace in self.labels["core/namespaces"]
        )
        return key in self.keys or is_programs_own


def reset(objects: Objects, debug: DebugApi, baseline: Baseline) -> None:
    remove_all(debug, lambda: [each.key for each in debug.stored() if not baseline.covers(each)])
    debug.connection.forget_resources()
    for kind in "namespaces", "nodes":
        for obj in objects.list(kind):
            name = obj["metadata"]["name"]
            if patch := _undoing(obj, baseline.labels[f"core/{kind}"].get(name, {})):
                objects.patch(kind, name, patch)


def remove_all(debug: DebugApi, find: Callable[[], Iterable[Key]]) -> None:
    """Removes what `find` gives, until it gives nothing."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while keys := sorted(find(), key=lambda key: _TURNS.get(key.collection, 0)):
        if time.monotonic() > deadline:
            key = keys[0]
            raise LabError(
                f"something keeps making objects, such as {key.resource}/{key.name}: stop the operator"
            )
        debug.remove(keys)
        time.sleep(_SECOND_LOOK_SECONDS)


def _undoing(obj: Object, labels: dict[str, str]) -> Object:
    """A patch that takes back a test's labels, taints and cordon. Empty if there are none."""
    patch: Object = {}
    present = obj["metadata"].get("labels", {})
    # A controller copies a node's platform to these, perhaps after the baseline was taken.
    added = {key: None for key in present if key not in labels and not key.startswith("beta.kubernetes.io/")}
    changed = {key: value for key, value in labels.items() if present.get(key) != value}
    if added or changed:
        patch["metadata"] = {"labels": added | changed}
    taints = obj["spec"].get("taints", [])
    own_taints = [taint for taint in taints if taint["key"].startswith("node.kubernetes.io/")]
    if obj["spec"].get("unschedulable") or own_taints != taints:
        kept = [taint for taint in own_taints if taint["key"] != "node.kubernetes.io/unschedulable"]
        patch["spec"] = {"unschedulable": None, "taints": kept}
    return patch
