"""Compares how two runs ended, without what differs by chance.

Some of that we know: uids, times, generated names, and what the cluster's own controllers derive from other
objects. The rest we learn: whatever differs between the runs that had no fault is left out of the comparison.
"""

import itertools
import json
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from kubekit.api.schema import facts
from kubekit.apimachinery.objects import Object, controller_of
from kubeling.testing.debug_api import Stored
from kubeling.testing.exploration.points import INCIDENTAL

# The way to one value in an object.
Path = tuple[str, ...]
# A resource, and a name or `_ANY_NAME`.
Group = tuple[str, str]

TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?")
_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DAY = 24 * 3600
_ANY_NAME = "*"
_LONGEST_VALUE = 80

_DERIVED = (*INCIDENTAL, "endpoints", "endpointslices.discovery.k8s.io", "controllerrevisions.apps")
_OWNERS_OF_DERIVED = (
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "DaemonSet",
    "Job",
    "CronJob",
    "ReplicationController",
)
_KEPT_METADATA = ("labels", "annotations", "finalizers", "ownerReferences", "deletionTimestamp")
_CONTROLLERS_ANNOTATIONS = (
    "deployment.kubernetes.io/",
    "deprecated.daemonset.",
    "pv.kubernetes.io/",
    "volume.kubernetes.io/",
    "volume.beta.kubernetes.io/",
)
_ALLOCATED = ("clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort", "nodeName", "resourceVersion")


@dataclass(frozen=True)
class Item:
    """One object, as its values by path."""

    resource: str
    name: str  # as it is
    plain_name: str  # without what was generated
    values: Mapping[Path, str]

    def __str__(self) -> str:
        return f"{self.resource}/{self.name}"


def items_of(
    stored: Sequence[Stored], namespace: str, nodes: Collection[str], statuses: Collection[str]
) -> list[Item]:
    """`statuses` are the resources whose status the operator writes. Of built-in ones, only those count."""
    stand_ins = {namespace: "<namespace>"} | dict.fromkeys(nodes, "<node>")
    for each in stored:
        if prefix := each.content["metadata"].get("generateName"):
            stand_ins[each.key.name] = prefix.replace(namespace, "<namespace>") + "*"
    plain = _PlainText(stand_ins)
    built_in = {f"{row['group'] or 'core'}/{row['plural']}" for row in facts()["resources"]}

    items = []
    for each in stored:
        key = each.key
        if key.resource in _DERIVED or _is_derived(each.content):
            continue
        obj = {**each.content, "metadata": _kept_metadata(each.content["metadata"])}
        if key.collection in built_in and key.resource not in statuses:
            obj.pop("status", None)
        name = key.name if key.namespace in ("", namespace) else f"{key.namespace}/{key.name}"
        generation = each.content["metadata"].get("generation", 0)
        items.append(Item(key.resource, name, plain(name), dict(_values_in(obj, (), plain, generation))))
    return items


class ExpectedEnd:
    """What the runs without faults have in common."""

    def __init__(self, clean_ends: Sequence[Sequence[Item]]) -> None:
        names = [{(item.resource, item.plain_name) for item in end} for end in clean_ends]
        self._lasting_names = names[0].intersection(*names)
        self._ends = [self._grouped(end) for end in clean_ends]

    def differences(self, end: Sequence[Item]) -> list[str]:
        found = self._grouped(end)
        problems: list[str] = []
        changed: list[str] = []
        for group in sorted(found.keys() | self._ends[0].keys()):
            items = found.get(group, [])
            clean = [each.get(group, []) for each in self._ends]
            if any(len(each) != len(clean[0]) for each in clean):
                continue  # even their number is a matter of chance
            if len(items) != len(clean[0]):
                problems.append(_describe_count(group, items, len(clean[0])))
            else:
                changed += dict.fromkeys(_changed_values(items, clean))
        return problems + changed

    def _grouped(self, end: Sequence[Item]) -> dict[Group, list[Item]]:
        """Objects whose names differ from run to run can only be compared all together."""
        groups = defaultdict(list)
        for item in end:
            is_lasting = (item.resource, item.plain_name) in self._lasting_names
            groups[item.resource, item.plain_name if is_lasting else _ANY_NAME].append(item)
        return groups


def _describe_count(group: Group, items: list[Item], expected: int) -> str:
    resource, name = group
    names = ", ".join(item.name for item in items)
    if not expected:
        return f"Left behind: {', '.join(map(_with_what_holds_it, items))}"
    if not items:
        return f"Missing: {resource}/{name}"
    word = "Doubled" if len(items) > expected else "Missing"
    return f"{word}: {len(items)} of {resource}/{name} in place of {expected} ({names})"


def _with_what_holds_it(item: Item) -> str:
    finalizers = item.values.get(("metadata", "finalizers"))
    if finalizers and ("metadata", "deletionTimestamp") in item.values:
        return f"{item}, deleted but held by {finalizers}"
    return str(item)


def _changed_values(items: list[Item], clean: list[list[Item]]) -> Iterator[str]:
    found = _pooled(items)
    usual = [_pooled(each) for each in clean]
    ever = {path for each in usual for path in each}
    always = {path for path in ever if all(path in each for each in usual)}
    # Below these even the keys are a matter of chance.
    unsteady = {path[: _shared_length(path, always)] for path in ever - always}

    for path in sorted(always | found.keys()):
        values = found.get(path)
        expected = usual[0].get(path)
        if path not in always:
            if any(path[: len(start)] == start for start in unsteady):
                continue
        elif values == expected or (values and any(each[path] != expected for each in usual)):
            continue
        names = ", ".join(map(str, items))
        # Of a whole part that is absent, its top says enough.
        top = _first_step_outside(path, always if values else found)
        if top != path:
            yield f"Differs: {names}: {'.'.join(top)} is {'there, and should not be' if values else 'absent'}"
        elif items[0].resource == "secrets" and path[0] == "data":
            yield f"Differs: {names}: {'.'.join(path)}"
        else:
            yield f"Differs: {names}: {'.'.join(path)} is {_contrast(values, expected)}"


def _first_step_outside(path: Path, others: Collection[Path]) -> Path:
    """The shortest beginning of the path that no other has. One of metadata's maps counts as always there."""
    for length in range(3 if path[0] == "metadata" else 1, len(path)):
        if not any(other[:length] == path[:length] for other in others):
            return path[:length]
    return path


def _shared_length(path: Path, others: Collection[Path]) -> int:
    """How many steps of the path some other has too. At least one, so that never the whole object is meant."""
    for length in range(len(path) - 1, 1, -1):
        if any(other[:length] == path[:length] for other in others):
            return length
    return 2 if path[0] == "metadata" else 1


def _pooled(items: list[Item]) -> dict[Path, list[str]]:
    pooled = defaultdict(list)
    for item in items:
        for path, value in item.values.items():
            pooled[path].append(value)
    return {path: sorted(values) for path, values in pooled.items()}


def _contrast(found: list[str] | None, expected: list[str] | None) -> str:
    """Long values are shown from just before where they part."""
    texts = [", ".join(values) if values else "absent" for values in (found, expected)]
    shared = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False)))
    start = max(0, shared - _LONGEST_VALUE // 2)
    end = start + _LONGEST_VALUE
    return ", not ".join("..." * (start > 0) + text[start:end] + "..." * (len(text) > end) for text in texts)


class _PlainText:
    """Replaces what is generated in a text by a word that stands for it."""

    def __init__(self, stand_ins: Mapping[str, str]) -> None:
        self._stand_ins = stand_ins
        longest_first = sorted(stand_ins, key=len, reverse=True)
        self._names = re.compile(f"(?<![a-z0-9])({'|'.join(map(re.escape, longest_first))})(?![a-z0-9])")

    def __call__(self, text: str) -> str:
        text = self._names.sub(lambda match: self._stand_ins[match[0]], text)
        return TIME.sub("<time>", _UID.sub("<uid>", text))


def _values_in(value: object, path: Path, plain: _PlainText, generation: int) -> Iterator[tuple[Path, str]]:
    if path and path[-1] in _ALLOCATED:
        yield path, f"<{path[-1]}>"
    elif path and path[-1] == "observedGeneration":
        yield path, "current" if value == generation else "behind"
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _values_in(inner, (*path, plain(key)), plain, generation)
    elif isinstance(value, list) and any(isinstance(inner, dict | list) for inner in value):
        for label, inner in zip(_labels_for(value, plain), value, strict=True):
            yield from _values_in(inner, (*path, label), plain, generation)
    elif isinstance(value, list):
        if value:  # its order is often that of the work, which a fault may change
            yield path, f"[{', '.join(sorted(_plain_value(inner, plain) for inner in value))}]"
    elif value is not None:
        yield path, _plain_value(value, plain)


def _labels_for(entries: list[object], plain: _PlainText) -> list[str]:
    """Conditions go by their type and most other entries by their name, so that their order does not matter."""
    for field in "type", "name":
        labels = [plain(str(entry[field])) for entry in entries if isinstance(entry, dict) and field in entry]
        if len(set(labels)) == len(entries):
            return labels
    return [str(index) for index in range(len(entries))]


def _plain_value(value: object, plain: _PlainText) -> str:
    if _is_epoch_time(str(value)):
        return "<time>"
    return json.dumps(plain(value) if isinstance(value, str) else value, ensure_ascii=False)


def _is_epoch_time(text: str) -> bool:
    """Whether it is about now, counted since 1970 in seconds or in a finer unit."""
    if not text.replace(".", "", 1).isdecimal() or len(text) > 30:
        return False
    return any(abs(float(text) / unit - time.time()) < _DAY for unit in (1, 1e3, 1e6, 1e9))


def _is_derived(obj: Object) -> bool:
    """How many ReplicaSets a Deployment has, say, depends on which of its versions the operator got round to."""
    owner = controller_of(obj)
    is_workload = obj["kind"] in ("Pod", "ReplicaSet", "Job")
    return (
        is_workload
        and owner is not None
        and owner["kind"] in _OWNERS_OF_DERIVED
        and "." not in owner["apiVersion"]
    )


def _kept_metadata(metadata: Object) -> Object:
    kept = {key: metadata[key] for key in _KEPT_METADATA if key in metadata}
    annotations = kept.get("annotations") or {}
    kept["annotations"] = {
        key: value for key, value in annotations.items() if not key.startswith(_CONTROLLERS_ANNOTATIONS)
    }
    return kept
