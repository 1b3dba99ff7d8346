"""Field ownership for an object that is written through more than one version of its kind.

An entry of `managedFields` names its fields as its own version spells them. If v1's `spec.size` is v2's `spec.width`,
a write through v2 must find that a manager of v1 owns that field. Nothing says which fields correspond, except the
conversion itself. So the object is converted, and compared in each manager's own version.
"""

from collections.abc import Sequence

from kubekit.apimachinery.costly import attempt, compute, weight_of
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.ownership.field_set import union
from kubekit.apimachinery.ownership.managers import View, ownable
from kubekit.apimachinery.ownership.structure import compare, without_fields
from kubekit.apiserver.registry.kind import Kind


def others_in_use(kind: Kind, versions: Sequence[Kind], obj: Object) -> dict[str, Kind]:
    """By apiVersion: those of the versions in which the object has managers, but for `kind` itself."""
    if len(versions) < 2:
        return {}
    used = {entry.get("apiVersion") for entry in obj["metadata"].get("managedFields", ())}
    used.discard(kind.resource.api_version)
    return {other.resource.api_version: other for other in versions if other.resource.api_version in used}


async def views_of(kind: Kind, others: dict[str, Kind], old: Object, new: Object) -> dict[str, View]:
    """A change, as each of the other versions sees it."""
    return {
        api_version: View(other.schema, await kind.converted(old, other), await kind.converted(new, other))
        for api_version, other in others.items()
    }


async def entries_as_of(kind: Kind, others: dict[str, Kind], live: Object) -> list[Object]:
    """The object's `managedFields`, with every entry's fields spelled as `kind` spells them."""
    entries = []
    for entry in live["metadata"].get("managedFields", ()):
        other = others.get(entry.get("apiVersion"))
        entries.append(await _translated(entry, other, kind, live) if other else entry)
    return entries


async def _translated(entry: Object, source: Kind, target: Kind, live: Object) -> Object:
    """Takes the entry's fields out of the object, and sees what is missing after the conversion."""
    weight = target.weight + weight_of(live)
    whole = await target.converted(live, source)
    rest = await compute(weight, without_fields, source.schema, whole, entry["fieldsV1"])
    rest = await attempt(weight, source.normalized, rest)
    before = ownable(await source.converted(whole, target))
    after = ownable(await source.converted(rest, target))
    changed, removed = await compute(weight, compare, target.schema, before, after)
    return entry | {"fieldsV1": union(changed, removed)}
