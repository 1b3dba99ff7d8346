"""The templates that a DaemonSet or StatefulSet has had, kept as ControllerRevisions for `kubectl rollout`."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, cast

from kubekit.api.apps_v1 import ControllerRevision
from kubekit.api.core_v1 import PodTemplateSpec
from kubekit.api.resources import CONTROLLER_REVISIONS
from kubekit.apimachinery.objects import (
    MAX_INT64,
    AnyObject,
    annotations_of,
    controller_reference,
    dig,
    labels_of,
)
from kubekit.controller import Controller
from kubeling.controller.dependents import Dependents
from kubeling.controller.metadata import delete, name_of, namespace_of
from kubeling.controller.workloads.templates import template_hash

# On a pod: the revision that it was made from.
REVISION_LABEL = "controller-revision-hash"


@dataclass
class Revisions:
    newest: ControllerRevision
    # Oldest first.
    older: list[ControllerRevision]
    collisions: int


def template_of(revision: ControllerRevision) -> PodTemplateSpec:
    template = dig(revision, "data", "spec", "template")  # `data` may hold anything
    if not isinstance(template, dict):
        return {}
    return cast(PodTemplateSpec, {key: value for key, value in template.items() if key != "$patch"})


class History:
    def __init__(self, controller: Controller[Any], hash_label: str) -> None:
        self._client = controller.client
        self._resource = controller.resource
        self._hash_label = hash_label
        self._revisions = Dependents(controller, CONTROLLER_REVISIONS)

    async def record(self, owner: AnyObject) -> Revisions:
        """Makes the owner's template the newest revision. One that comes back is renumbered."""
        known = sorted(await self._revisions.claim(owner), key=lambda each: each["revision"])
        newest = next(
            (each for each in reversed(known) if template_of(each) == owner["spec"]["template"]), None
        )
        older = [each for each in known if each is not newest]
        number = min(older[-1]["revision"] + 1, MAX_INT64) if older else 1
        collisions = dig(owner, "status", "collisionCount", default=0)
        if newest is None:
            for collisions in itertools.count(collisions):  # noqa: B020 - it goes on from the stored count
                newest = self._revision_of(owner, number, collisions)
                if not self._revisions.cache.get(namespace_of(owner), name_of(newest)):
                    break
            assert newest
            newest = await self._client.create(CONTROLLER_REVISIONS, newest)
        elif newest["revision"] < number:
            change = {"revision": number}
            newest = await self._client.patch(
                CONTROLLER_REVISIONS, namespace_of(owner), name_of(newest), change
            )
        return Revisions(newest, older, collisions)

    async def prune(self, owner: AnyObject, unused: Collection[ControllerRevision]) -> None:
        excess = len(unused) - owner["spec"].get("revisionHistoryLimit", len(unused))
        for revision in itertools.islice(unused, max(excess, 0)):
            await delete(self._client, CONTROLLER_REVISIONS, revision)

    def _revision_of(self, owner: AnyObject, number: int, collisions: int) -> ControllerRevision:
        template = owner["spec"]["template"]
        digest = template_hash(template, collisions)
        return {
            "metadata": {
                "name": f"{name_of(owner)[:223].rstrip('.')}-{digest}",
                "namespace": namespace_of(owner),
                "labels": {**labels_of(template), self._hash_label: digest},
                "annotations": dict(annotations_of(owner)),
                "ownerReferences": [controller_reference(self._resource, owner)],
            },
            # A strategic merge patch that puts this template back.
            "data": {"spec": {"template": {**template, "$patch": "replace"}}},
            "revision": number,
        }
