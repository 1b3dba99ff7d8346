"""Reading and building the parts that all API objects share."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, cast

import orjson

from kubekit.api.meta_v1 import OwnerReference
from kubekit.api.resource import Resource
from kubekit.apimachinery import chance
from kubekit.apimachinery.costly import load_json

# An object whose kind the code does not know: one that it may change, and one that it only reads.
Object = dict[str, Any]
AnyObject = Mapping[str, Any]

T = TypeVar("T")
C = TypeVar("C", bound=AnyObject)

# No vowels, so that a random suffix never spells a word.
NAME_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"
# Python's numbers never overflow, but a field refuses what is larger than its type.
MAX_INT32 = 2**31 - 1
MAX_INT64 = 2**63 - 1


def clone(value: T) -> T:
    """A deep copy. Objects from a cache are shared: clone one before changing it."""
    return cast(T, load_json(orjson.dumps(value)))


def share_equal_parts(value: Any, model: Any) -> None:
    """Replaces each part of `value` that equals the model's by the model's own. Neither may be changed afterwards.

    Only for objects with a schema, since to Python true equals 1.
    """
    if type(value) is not type(model):
        return
    places = value.keys() & model.keys() if type(value) is dict else range(min(len(value), len(model)))
    for place in places:
        part = value[place]
        if part == model[place]:
            value[place] = model[place]
        elif type(part) in (dict, list):
            share_equal_parts(part, model[place])


def dig(value: Any, *path: str, default: Any = None) -> Any:
    """The value at a path of keys, or `default` where a step is missing or null."""
    for key in path:
        if not isinstance(value, dict):
            return default
        value = value.get(key)
    return default if value is None else value


def join_key(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


def key_of(obj: AnyObject) -> str:
    """`namespace/name`, or the bare name of a cluster-scoped object."""
    metadata = obj["metadata"]
    return join_key(metadata.get("namespace", ""), metadata["name"])


def split_key(key: str) -> tuple[str, str]:
    namespace, _, name = key.rpartition("/")
    return namespace, name


def labels_of(obj: AnyObject) -> Mapping[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: AnyObject) -> Mapping[str, str]:
    return obj["metadata"].get("annotations") or {}


def is_terminating(obj: AnyObject) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def controller_of(obj: AnyObject) -> OwnerReference | None:
    owners: list[OwnerReference] = obj["metadata"].get("ownerReferences", [])
    for owner in owners:
        if owner.get("controller"):
            return owner
    return None


def controller_reference(resource: Resource[Any], owner: AnyObject) -> OwnerReference:
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": True,
        "blockOwnerDeletion": True,
    }


def condition_of(obj: AnyObject, condition_type: str) -> AnyObject | None:
    conditions: Iterable[AnyObject] = dig(obj, "status", "conditions", default=())
    for condition in conditions:
        if condition["type"] == condition_type:
            return condition
    return None


def has_condition(obj: AnyObject, condition_type: str, status: str = "True") -> bool:
    condition = condition_of(obj, condition_type)
    return condition is not None and condition["status"] == status


def with_condition(conditions: Iterable[C], new: C, now: str) -> list[C]:
    """The conditions with `new` in place of its type. The transition time moves only with the status."""
    by_type = {condition["type"]: condition for condition in conditions}
    old = by_type.get(new["type"])
    since = old.get("lastTransitionTime") if old and old["status"] == new["status"] else None
    by_type[new["type"]] = cast(C, {**new, "lastTransitionTime": since or now})
    return list(by_type.values())


def random_suffix(length: int = 5) -> str:
    return "".join([NAME_ALPHABET[byte % len(NAME_ALPHABET)] for byte in chance.source().randbytes(length)])
