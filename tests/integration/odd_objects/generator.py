"""Objects that nobody would write, but that validation accepts.

A plain object gets random fields from the schema table. What the API server then refuses is taken out again.
"""

import base64
import copy
import random
import re
import time

from kubekit.apimachinery.times import format_time

NAMES = ["a", "b", "c"]
_INT32 = [0, 0, 1, 1, 2, 3, 80, 100, 65535, -1, 2**31 - 1, -(2**31)]
_ADDRESSES = ["10.244.9.1", "10.244.9.2", "10.96.0.9", "fd00::1", "010.1.1.1", "::ffff:10.0.0.1", "", "a"]
_CONDITIONS = (
    "Ready PodScheduled Initialized ContainersReady DisruptionTarget Complete Failed FailureTarget Suspended"
    " SuccessCriteriaMet Progressing Available ReplicaFailure Approved Denied MemoryPressure AbleToScale Odd"
)
# By how a field's name ends. The first that fits counts.
_TEXTS = {
    "[cC][iI][dD][rR]s?|Ranges": [
        "10.244.200.0/24",
        "10.244.200.7/24",
        "10.244.201.1/32",
        "fd00::/64",
        " 10.0.0.0/8",
    ],
    "(^ip|IP|^address|^addresse)s?": _ADDRESSES,
    "^status": ["True", "True", "False", "Unknown", ""],
    "^type": [*_CONDITIONS.split(), "InternalIP", "Hostname", "Container", "Pod", "Resource", "Utilization"],
    "^reason": ["Completed", "Evicted", "CrashLoopBackOff", "Unschedulable", "NewReplicaSetAvailable", ""],
    "Indexes": ["0", "0-2", "0-2147483646", "5-1", "x", "1,1"],
    "^schedule": ["* * * * *", "0 0 30 2 *", "@every 1s", "@yearly"],
    "^timeZone": ["UTC", "Pacific/Apia"],
    "[pP]ath": ["/a", "a", "a/b", "/", "metadata.name", "status.podIPs", "metadata.labels['app']"],
    "^kind": [
        "Pod",
        "Deployment",
        "ReplicaSet",
        "StatefulSet",
        "Job",
        "Node",
        "PersistentVolumeClaim",
        "Odd",
    ],
    "^apiVersion": ["v1", "apps/v1", "batch/v1", "odd/v1/x"],
    "[nN]odeName": ["hollow1", "hollow2", "a"],
    "[kK]eys?": ["app", "kubernetes.io/hostname", "topology.kubernetes.io/zone", "metadata.name"],
    "^operator": ["In", "NotIn", "Exists", "DoesNotExist", "Equal", "Gt", "Lt"],
    "^resource": ["limits.cpu", "requests.memory", "limits.ephemeral-storage"],
    "ID": ["hollow://x", "x", ""],
    "": [*NAMES, *NAMES, "main", "cpu", "1", "", "x" * 63, 'grüße $(A) "\n'],
}
_MAP_KEYS = ["app", "a", "kubernetes.io/hostname", "batch.kubernetes.io/job-completion-index"]
_MAP_KEYS += ["controller.kubernetes.io/pod-deletion-cost", "deployment.kubernetes.io/revision"]
_RESOURCES = ["cpu", "memory", "storage", "ephemeral-storage", "pods", "example.com/a", "hugepages-2Mi"]
_LEFT_ALONE = {"apiVersion", "kind", "metadata", "managedFields", "resourceVersion", "deletionTimestamp"}
_DEEPEST = 9


class Generator:
    def __init__(self, seed):
        self.chance = random.Random(seed)

    def varied(self, schema, plain, share, depth=0):
        """A struct, with that share of its fields added, changed or dropped."""
        result = copy.deepcopy(plain)
        for name, field in schema.fields.items():
            inner = field.schema.element or field.schema
            if depth == 0 and name in _LEFT_ALONE:
                continue
            if name in plain and self.chance.random() < share / 10:
                del result[name]
            elif type(plain.get(name)) is dict and field.schema.kind == "struct":
                result[name] = self.varied(inner, plain[name], share, depth + 1)
            elif type(plain.get(name)) is list and inner.kind == "struct":
                result[name] = [self.varied(inner, item, share, depth + 1) for item in plain[name]]
            elif depth < _DEEPEST and self.chance.random() < (
                0.95 if field.required and name not in plain else share
            ):
                result[name] = self._value(field.schema, field, share, depth + 1)
        return result

    def _value(self, schema, field, share, depth):
        pick = self.chance.choice
        if schema.kind == "struct":
            return self.varied(schema, {}, max(share, 1.5 / (len(schema.fields) or 1)), depth)
        if schema.kind == "list":
            return [self._value(schema.element, field, share, depth) for _ in range(pick([0, 1, 1, 1, 2]))]
        if schema.kind == "map":
            keys = self.chance.sample(
                _RESOURCES if schema.element.kind == "Quantity" else _MAP_KEYS, pick([0, 1, 2])
            )
            return {key: self._value(schema.element, field, share, depth) for key in keys}
        if schema.kind == "string":
            texts = next(texts for ending, texts in _TEXTS.items() if re.search(f"({ending})$", field.name))
            return pick(field.enum or texts)
        moments = [format_time(time.time() + offset) for offset in (0, -3600, 3600)]
        moments += ["1970-01-01T00:00:00Z", "0001-01-01T00:00:01Z", "9999-12-31T23:59:59Z"]
        return pick(
            {
                "bool": [True, False],
                "int32": _INT32,
                "int64": [*_INT32, 2**63 - 1],
                "IntOrString": [0, 1, 80, 2**31 - 1, "0%", "50%", "100%", "99999999999%", "a"],
                "Quantity": ["0", "1m", "1", "2Mi", "100Mi", "9e18", "1e99", "-1"],
                "Time": moments,
                "MicroTime": [moment.replace("Z", ".000000Z") for moment in moments],
                "bytes": ["", base64.b64encode(b"\xff\0").decode()],
            }.get(schema.kind, [None])
        )


def mended(obj, plain, paths):
    """The object with each refused field as it is in the plain one. None if nothing is left to take back."""
    result = copy.deepcopy(obj)
    # From the back, so that a removal moves no item that another path names.
    for steps in sorted(
        map(_steps_of, paths), key=lambda steps: [str(step).rjust(9) for step in steps], reverse=True
    ):
        while steps and not _take_back(result, plain, steps):
            steps.pop()
    return result if result != obj else None


def _steps_of(path):
    return [int(step) if step.isdigit() else step for step in re.findall(r"[^.\[\]]+", path)]


def _take_back(obj, plain, steps):
    try:
        holder = _at(obj, steps[:-1])
        refused = holder[steps[-1]]
    except (LookupError, TypeError):
        holder = refused = None
    try:
        original = _at(plain, steps)
    except (LookupError, TypeError):
        if holder is not None:
            del holder[steps[-1]]
        return holder is not None
    if holder is None or refused == original:
        return False
    holder[steps[-1]] = copy.deepcopy(original)
    return True


def _at(value, steps):
    for step in steps:
        if not isinstance(value, dict | list):
            raise TypeError(step)
        value = value[step]
    return value
