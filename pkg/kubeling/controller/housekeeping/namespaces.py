"""Empties a namespace that is being deleted, says what holds it up, and at last lets it go."""

import contextlib
from collections import Counter
from dataclasses import dataclass, field

from kubekit.api.core_v1 import Namespace, NamespaceCondition
from kubekit.api.resource import Resource
from kubekit.api.resources import NAMESPACES, PERSISTENT_VOLUME_CLAIMS, PODS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ApiError, NotFound
from kubekit.apimachinery.objects import AnyObject, Object, is_terminating, with_condition
from kubekit.client.discovery import METADATA_ONLY, Discovery, discover
from kubekit.controller import Context, Controller
from kubeling.controller.batches import in_batches
from kubeling.controller.metadata import delete, finalizers_of, name_of, namespace_of

_FINALIZER = "kubernetes"
# What remains may be of any kind, and is not watched: look again soon at first, then less often.
_FIRST_WAIT = 0.05
_LONGEST_WAIT = 5.0


@dataclass
class Sweep:
    """What one pass over a namespace met."""

    undiscovered: list[str]
    found_any: bool = False
    errors: list[str] = field(default_factory=list)
    remaining: Counter[str] = field(default_factory=Counter)
    finalizers: Counter[str] = field(default_factory=Counter)

    def conditions(self) -> list[NamespaceCondition]:
        remaining = [f"{name} has {count} resource instances" for name, count in self.remaining.items()]
        finalizers = [f"{name} in {count} resource instances" for name, count in self.finalizers.items()]
        return [
            _condition(
                "NamespaceDeletionDiscoveryFailure",
                self.undiscovered,
                bad=("DiscoveryFailed", "Discovery failed for some groups"),
                good=("ResourcesDiscovered", "All resources successfully discovered"),
            ),
            _condition(
                "NamespaceDeletionGroupVersionParsingFailure",
                [],
                bad=("GroupVersionParsingFailed", ""),
                good=("ParsedGroupVersions", "All legacy kube types successfully parsed"),
            ),
            _condition(
                "NamespaceDeletionContentFailure",
                self.errors,
                bad=("ContentDeletionFailed", "Failed to delete all resource types"),
                good=("ContentDeleted", "All content successfully deleted, may be waiting on finalization"),
            ),
            _condition(
                "NamespaceContentRemaining",
                remaining,
                bad=("SomeResourcesRemain", "Some resources are remaining"),
                good=("ContentRemoved", "All content successfully removed"),
            ),
            _condition(
                "NamespaceFinalizersRemaining",
                finalizers,
                bad=("SomeFinalizersRemain", "Some content in the namespace has finalizers remaining"),
                good=("ContentHasNoFinalizers", "All content-preserving finalizers finished"),
            ),
        ]


def _condition(
    kind: str, problems: list[str], bad: tuple[str, str], good: tuple[str, str]
) -> NamespaceCondition:
    reason, message = (bad[0], f"{bad[1]}: {', '.join(sorted(problems))}") if problems else good
    return {"type": kind, "status": str(bool(problems)), "reason": reason, "message": message}


class NamespaceController(Controller[Namespace]):
    rules = (
        "read delete on namespaces",
        "update on namespaces/finalize namespaces/status",
        "read delete deletecollection on * in *",
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, NAMESPACES)
        self._waits: dict[str, float] = {}
        for slow_to_go in PODS, PERSISTENT_VOLUME_CLAIMS:
            self.informer(slow_to_go).on_change(self._content_changed)  # type: ignore[misc]

    def concerns(self, old: Namespace | None, new: Namespace | None) -> bool:
        return not (old and new and is_terminating(old) == is_terminating(new))

    async def gone(self, key: str) -> None:
        self._waits.pop(key, None)

    async def reconcile(self, namespace: Namespace) -> None:
        finalizers = namespace.get("spec", {}).get("finalizers", [])
        name = name_of(namespace)
        if not is_terminating(namespace) or _FINALIZER not in finalizers:
            return
        sweep = await self._sweep(name)
        conditions = namespace.get("status", {}).get("conditions") or []
        for condition in sweep.conditions():
            conditions = with_condition(conditions, condition, clock.timestamp())
        namespace = await self.write_status(namespace, {**namespace["status"], "conditions": conditions})
        # Only a pass that finds nothing proves it empty: a write may have slipped in behind this one.
        if sweep.found_any or sweep.errors or sweep.undiscovered:
            wait = self._waits.get(name, _FIRST_WAIT)
            self._waits[name] = min(wait * 2, _LONGEST_WAIT)
            self.revisit(namespace, wait if sweep.remaining or not sweep.found_any else _FIRST_WAIT)
            return
        released: Namespace = {
            **namespace,
            "spec": {"finalizers": [f for f in finalizers if f != _FINALIZER]},
        }
        with contextlib.suppress(NotFound):
            await self.client.update(NAMESPACES, released, "finalize")

    def _content_changed(self, old: AnyObject | None, new: AnyObject | None) -> None:
        if old and not new and namespace_of(old) in self._waits:
            self.queue.add_after(namespace_of(old), _FIRST_WAIT)

    async def _sweep(self, namespace: str) -> Sweep:
        discovery = await discover(self.client)
        sweep = Sweep(discovery.stale)

        async def clear(resource: Resource[Object]) -> None:
            try:
                await self._clear(resource, namespace, discovery, sweep)
            except NotFound:
                pass  # the kind itself has just been removed
            except ApiError as error:
                sweep.errors.append(f"{resource.qualified_name}: {error}")

        resources = [resource for resource in discovery.supporting("list", "delete") if resource.namespaced]
        # Pods first, so that none outlives the policies that confine it.
        for first in True, False:
            if not sweep.remaining:
                await in_batches(
                    clear, [r for r in resources if (r.qualified_name == "pods") == first], width=4
                )
        return sweep

    async def _clear(
        self, resource: Resource[Object], namespace: str, discovery: Discovery, sweep: Sweep
    ) -> None:
        items = (await self.client.list(resource, namespace, accept=METADATA_ONLY)).items
        sweep.found_any |= bool(items)
        if not all(map(is_terminating, items)):
            if "deletecollection" in discovery.verbs[resource]:
                options = {"propagationPolicy": "Background"}
                await self.client.request("DELETE", resource.path(namespace), options, accept=METADATA_ONLY)
            else:
                await in_batches(
                    lambda item: delete(self.client, resource, item, propagation="Background"), items
                )
            items = (await self.client.list(resource, namespace, accept=METADATA_ONLY)).items
        for item in items:
            sweep.remaining[f"{resource.plural}.{resource.group}"] += 1
            sweep.finalizers.update(finalizers_of(item))
