"""The rules of `metadata`, which are the same for every kind."""

from collections.abc import Mapping
from typing import Any

from kubekit.api.meta_v1 import ObjectMeta
from kubekit.apimachinery import chance, names
from kubekit.apimachinery.field_errors import Errors, forbidden, immutable, invalid, required, too_long
from kubekit.apimachinery.objects import random_suffix

ORPHAN = "orphan"
FOREGROUND = "foregroundDeletion"
_MAX_ANNOTATION_BYTES = 256 * 1024
_LONGEST_NAME_PREFIX = 58


def generated_name(prefix: str) -> str:
    return prefix[:_LONGEST_NAME_PREFIX] + random_suffix()


def initialize(metadata: dict[str, Any], now: str) -> None:
    for owned in "deletionTimestamp", "deletionGracePeriodSeconds", "selfLink":
        metadata.pop(owned, None)
    metadata.update(uid=chance.uid(), creationTimestamp=now)


def carry_over(new: dict[str, Any], old: Mapping[str, Any]) -> None:
    """Keeps what only the server may change."""
    new.pop("selfLink", None)
    new.pop("generation", None)
    new.update(
        {key: old[key] for key in ("creationTimestamp", "deletionTimestamp", "generation") if key in old}
    )
    new["resourceVersion"] = old["resourceVersion"]
    for key in "uid", "deletionGracePeriodSeconds":
        if key in old:
            new.setdefault(key, old[key])


def drop_repeated_owners(metadata: dict[str, Any]) -> list[str]:
    """Returns the warnings."""
    owners = metadata.get("ownerReferences", ())
    distinct = {tuple(sorted(owner.items())): owner for owner in owners} if len(owners) > 1 else owners
    if len(distinct) == len(owners):
        return []
    metadata["ownerReferences"] = list(distinct.values())
    return [".metadata.ownerReferences has the same owner more than once, and the repeats are dropped"]


def validate_labels(labels: Mapping[str, str], path: str) -> Errors:
    for key, value in labels.items():
        if complaint := names.qualified_name(key):
            yield invalid(path, key, complaint)
        if complaint := names.label_value(value):
            yield invalid(path, value, complaint)


def validate_annotations(annotations: Mapping[str, str], path: str) -> Errors:
    for key in annotations:
        if complaint := names.qualified_name(key.lower()):
            yield invalid(path, key, complaint)
    if sum(len(key) + len(value.encode()) for key, value in annotations.items()) > _MAX_ANNOTATION_BYTES:
        yield too_long(path, _MAX_ANNOTATION_BYTES)


def validate_prefix(metadata: ObjectMeta, check_name: names.NameCheck) -> Errors:
    prefix = metadata.get("generateName")
    if prefix and (complaint := check_name(names.as_prefix(prefix))):
        yield invalid("metadata.generateName", prefix, complaint)


def validate_new(metadata: ObjectMeta, check_name: names.NameCheck) -> Errors:
    name = metadata.get("name")
    yield from validate_prefix(metadata, check_name)
    if not name:
        yield required("metadata.name", "name or generateName is required")
    elif complaint := check_name(name) or names.path_segment(name):
        yield invalid("metadata.name", name, complaint)
    if "namespace" in metadata and (complaint := names.dns_label(metadata["namespace"])):
        yield invalid("metadata.namespace", metadata["namespace"], complaint)
    if metadata.get("generation", 0) < 0:
        yield invalid("metadata.generation", metadata["generation"], "must be greater than or equal to 0")
    yield from _validate_changeable(metadata, {})


def validate_change(new: ObjectMeta, old: ObjectMeta) -> Errors:
    for key in "name", "namespace", "uid", "deletionTimestamp", "deletionGracePeriodSeconds":
        if new.get(key) != old.get(key):
            yield immutable(f"metadata.{key}", new.get(key))
    added = sorted(set(new.get("finalizers", ())) - set(old.get("finalizers", ())))
    if added and "deletionTimestamp" in old:
        detail = f"no new finalizers can be added if the object is being deleted, found {', '.join(added)}"
        yield forbidden("metadata.finalizers", detail)
    yield from _validate_changeable(new, old)


def _validate_changeable(new: ObjectMeta, old: ObjectMeta) -> Errors:
    if new.get("labels") != old.get("labels"):
        yield from validate_labels(new.get("labels", {}), "metadata.labels")
    if new.get("annotations") != old.get("annotations"):
        yield from validate_annotations(new.get("annotations", {}), "metadata.annotations")
    finalizers = new.get("finalizers", [])
    for finalizer in finalizers:
        if complaint := names.qualified_name(finalizer):
            yield invalid("metadata.finalizers", finalizer, complaint)
    if ORPHAN in finalizers and FOREGROUND in finalizers:
        yield invalid(
            "metadata.finalizers", finalizers, f"finalizer {ORPHAN} and {FOREGROUND} cannot be both set"
        )
    owners = new.get("ownerReferences", [])
    for owner in owners:
        group_version = owner.get("apiVersion", "")
        if group_version.count("/") > 1 or not group_version.rpartition("/")[2]:
            yield invalid("metadata.ownerReferences.apiVersion", group_version, "must name a version")
        for key in "kind", "name", "uid":
            if not owner.get(key):
                yield invalid(f"metadata.ownerReferences.{key}", "", "must not be empty")
        if (group_version.removeprefix("/"), owner.get("kind")) == ("v1", "Event"):
            yield invalid("metadata.ownerReferences", owner, "an Event cannot be an owner")
    if sum(bool(owner.get("controller")) for owner in owners) > 1:
        yield invalid(
            "metadata.ownerReferences", owners, "only one reference can have controller set to true"
        )
