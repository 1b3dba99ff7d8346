"""Draws cases from a seed.

Every public manifest is created as it is, as far as the count allows. The other cases are damaged manifests, and
examples with generated edits. An update's cases come in runs that share one stored object, which saves writes.
"""

import math
import random
from collections.abc import Iterator
from functools import cache

from kubekit.api.schema import Schema, schema_of
from kubekit.apimachinery.objects import Object

from .answers import SELF_WRITTEN
from .cases import Case, Edit, Verb, edited, places
from .generating import Generator, Route, examples, routes_in
from .resources import Served, built_in, defined_by, served_as

_RUN_LENGTH = 12
_CHANGES: list[Verb] = ["update"] * 5 + [
    "json",
    "merge",
    "strategic",
    "strategic",
    "replace",
    "apply",
    "force",
]
# Each with the field that it is for.
_SUBRESOURCES = {
    "status": "status",
    "approval": "status",
    "scale": "spec",
    "finalize": "spec",
    "resize": "resources",
    "ephemeralcontainers": "ephemeralContainers",
}
# Stored, one of these would judge the requests of later cases, or be called. So only our own examples are,
# which match nothing.
_ACTIVE_GROUPS = ("admissionregistration.k8s.io", "apiregistration.k8s.io", "flowcontrol.apiserver.k8s.io")
_ACTIVE_KINDS = ("CustomResourceDefinition", "Namespace", "PriorityClass", "StorageClass", "IngressClass")
_DEFINITION = ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
# In these, upstream wraps a number around that is too large for its 32-bit field. Kubeling refuses it, on purpose.
_WRAPPING_VERBS = ("apply-new", "strategic", "replace", "apply", "force")

# An object, and its definition if it is a custom resource.
Start = tuple[Object, Object | None]


def choose_cases(seed: int, count: int, manifests: list[Object], kinds: list[str]) -> list[Case]:
    """Sorted so that cases with the same stored object follow each other. `kinds` may be empty, for all."""
    chooser = _Chooser(random.Random(seed))
    own = [start for start in own_starts() if not kinds or start[0]["kind"] in kinds]
    public = [start for start in _public_starts(manifests) if not kinds or start[0]["kind"] in kinds]
    cases = chooser.unchanged(own + public, count // 10)
    while len(cases) < count:
        cases += chooser.run(own, public)
    # Custom resources come last, because their definitions stay.
    return sorted(cases[:count], key=lambda case: (bool(case.definition), case.needs_stored_object))


def own_starts() -> Iterator[Start]:
    for served in built_in().values():
        for example in examples()[served.schema.name]:
            yield (
                {"apiVersion": served.api_version, "kind": served.kind, "metadata": {"name": "x"}} | example,
                None,
            )
    for pair in examples()["custom"]:
        yield pair["object"], pair["definition"]


def _public_starts(manifests: list[Object]) -> Iterator[Start]:
    # A cluster can hold only one definition of a name. One with a conversion would need its webhook.
    by_name = {
        obj["metadata"]["name"]: obj
        for obj in manifests
        if (obj["apiVersion"], obj["kind"]) == _DEFINITION and "conversion" not in obj["spec"]
    }
    definitions = {key: definition for definition in by_name.values() for key in defined_by(definition)}
    for obj in manifests:
        key = (obj["apiVersion"], obj["kind"])
        if key in built_in() or key in definitions:
            yield obj, definitions.get(key)


def is_active(served: Served) -> bool:
    return served.api_version.startswith(_ACTIVE_GROUPS) or served.kind in _ACTIVE_KINDS


def _would_wrap(verb: Verb, edits: list[Edit]) -> bool:
    numbers = (value for _, value in places(edits) if isinstance(value, int))
    return verb in _WRAPPING_VERBS and any(not -(2**31) <= number < 2**31 for number in numbers)


class _Chooser:
    def __init__(self, chance: random.Random) -> None:
        self._chance = chance
        self._generator = Generator(chance)

    def unchanged(self, starts: list[Start], most: int) -> list[Case]:
        chosen = self._chance.sample(starts, min(most, len(starts)))
        return [Case("create", obj, [], definition=definition) for obj, definition in chosen]

    def run(self, own: list[Start], public: list[Start]) -> Iterator[Case]:
        is_public = bool(public) and self._chance.random() < 0.25
        if is_public:
            obj, definition = self._chance.choice(public)
        else:
            obj, definition = self._chance.choices(own, [_weight(served_as(*start)) for start in own])[0]
        served = served_as(obj, definition)
        active = is_active(served)
        can_change = "update" in served.verbs and isinstance(obj["metadata"].get("name"), str)
        if can_change and not (is_public and active) and self._chance.random() < 0.45:
            yield from self._changes(served, obj, definition, enrich=not is_public and not active)
            return
        for _ in range(_RUN_LENGTH):
            verb: Verb = "apply-new" if can_change and self._chance.random() < 0.06 else "create"
            edits = self._edits(served.schema, obj, "", damage_share=0.8 if is_public else 0.2)
            if _would_wrap(verb, edits):
                verb = "create"
            yield Case(verb, obj, edits, strict=self._chance.random() < 0.8, definition=definition)

    def _changes(
        self, served: Served, obj: Object, definition: Object | None, enrich: bool
    ) -> Iterator[Case]:
        parts = [name for name in served.subresources if name in _SUBRESOURCES]
        history: list[Edit] | None = None
        if served.kind in SELF_WRITTEN:
            parts = []
        elif "status" in parts and (statuses := examples().get(served.schema.child("status").name)):
            status = self._chance.choice([None, *statuses])
            history = status and [[["status", key], value] for key, value in status.items()]
        if enrich and not definition and self._chance.random() < 0.5:
            obj = edited(obj, self._generator.set_field(obj, self._route(served.schema, ""), valid=True))
        for _ in range(_RUN_LENGTH):
            part = self._chance.choice(["", *parts])
            if part == "scale":
                edits = self._edits(schema_of("autoscaling.v1.Scale"), {}, "spec", damage_share=0)
            else:
                edits = self._edits(
                    served.schema, edited(obj, history or []), _SUBRESOURCES.get(part, ""), 0.35
                )
            verb = "update" if part == "finalize" else self._chance.choice(_CHANGES)
            if _would_wrap(verb, edits):
                verb = "merge"
            yield Case(verb, obj, edits, part, history, self._chance.random() < 0.8, definition)

    def _edits(self, schema: Schema, obj: Object, focus: str, damage_share: float) -> list[Edit]:
        """`focus` is a field that most of them are to be in."""
        edits: list[Edit] = []
        for _ in range(self._chance.choice([1, 1, 1, 2, 2, 3])):
            wanted = focus if self._chance.random() < 0.9 else ""
            if not schema.fields or self._chance.random() < damage_share:
                more = self._generator.damage(obj, schema, wanted if wanted in obj else "")
            else:
                more = self._generator.set_field(obj, self._route(schema, wanted))
            obj = edited(obj, more)
            edits += more
        return edits

    def _route(self, schema: Schema, focus: str) -> Route:
        routes, cumulative_weights = _weighted_routes(schema, focus)
        return self._chance.choices(routes, cum_weights=cumulative_weights)[0]


@cache
def _weighted_routes(schema: Schema, focus: str) -> tuple[list[Route], list[float]]:
    routes = [route for route in routes_in(schema) if any(field.name == focus for _, field in route)]
    routes = routes or routes_in(schema)
    totals: list[float] = []
    for route in routes:
        totals.append((totals[-1] if totals else 0) + _interest(route))
    return routes, totals


def _interest(route: Route) -> float:
    """What many kinds share is tried less in each, or it would drown their own fields."""
    names = [field.name for _, field in route]
    owners = [owner for owner, _ in route]
    interest = 1.0
    if "meta.v1.ObjectMeta" in owners and names[-1] not in ("annotations", "name"):
        interest *= 0.25
    if "core.v1.PodSpec" in owners and owners[0] not in ("core.v1.Pod", "core.v1.PodTemplate"):
        interest *= 0.05 if owners[-1] != "core.v1.PodSpec" else 0.3
    if names[0] == "status" or "ephemeralContainers" in names:
        interest *= 0.05
    if "initContainers" in names:
        interest *= 0.4
    if owners.count("apiextensions.v1.JSONSchemaProps") > 1:
        interest *= 0.1
    return interest


@cache
def _weight(served: Served) -> float:
    """A kind with more fields gets more cases, shared among its examples."""
    if not served.schema.fields:
        return 2
    fields = _weighted_routes(served.schema, "")[1][-1]
    return math.pow(fields, 0.75) / len(examples()[served.schema.name])
