"""Field selectors on custom resources, which must see each object as the client will.

The cache holds an object as it was stored, perhaps in another version, or before its definition had a default.
Converting it may take a webhook, and the cache cannot wait for one. So the cache selects by name and labels only,
and the other fields are tested here, afterwards.
"""

from collections.abc import Sequence

import orjson

from kubekit.apimachinery.costly import compute
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.storage.entry import Entry, size_of
from kubekit.apiserver.storage.filter import Filter
from kubekit.apiserver.storage.watcher import Event

# So that no call of a webhook, and no batch of decoded objects, is very large.
_BATCH = 500


async def selected_entries(kind: Kind, wanted: Filter, entries: list[Entry]) -> list[Entry]:
    if not wanted.late_fields:
        return entries
    selected = []
    for start in range(0, len(entries), _BATCH):
        batch = entries[start : start + _BATCH]
        shown = await kind.json_of(batch)
        selected += await compute(size_of(batch), _matching, kind, wanted, batch, shown)
    return selected


async def selected_events(kind: Kind, wanted: Filter, events: Sequence[Event]) -> list[Event]:
    """To the watcher, an object also comes and goes when one of those fields changes."""
    involved = [each for _, entry in events for each in (entry, entry.earlier) if each]
    matching = set(await selected_entries(kind, wanted, involved))
    selected = []
    for event_type, entry in events:
        earlier = entry.earlier
        if entry in matching:
            selected.append(("ADDED" if earlier and earlier not in matching else event_type, entry))
        elif earlier and earlier in matching:
            selected.append(("DELETED", earlier.at(entry.version)))
    return selected


def _matching(kind: Kind, wanted: Filter, entries: list[Entry], shown: list[bytes]) -> list[Entry]:
    readers = kind.strategy.selectable
    matching = []
    for entry, data in zip(entries, shown, strict=True):
        obj = orjson.loads(data)
        if wanted.late_fields.matches({name: read(obj) for name, read in readers.items()}):
            matching.append(entry)
    return matching
