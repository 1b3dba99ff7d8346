"""Which objects a list or a watch asks for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kubekit.apimachinery.costly import HEAVIEST
from kubekit.apimachinery.selectors import EVERYTHING, Selector
from kubekit.apiserver.storage.entry import Entry


@dataclass(frozen=True, slots=True)
class Filter:
    namespace: str = ""
    labels: Selector = EVERYTHING
    fields: Selector = EVERYTHING
    # What only the converted object can tell. A collection leaves that to `late_selection`.
    late_fields: Selector = EVERYTHING

    def weight_on(self, entries: Sequence[Entry]) -> int:
        """For `costly.compute`. The first match against an object decodes it, and it may be large."""
        terms = (*self.labels.requirements, *self.fields.requirements)
        if not terms:
            return 0
        of_one_match = sum(2 + len(term.values) // 8 for term in terms)
        undecoded = sum(len(entry.data) for entry in entries if entry.fields is None)
        # It takes little memory, so it need not wait among the heaviest.
        return min(len(entries) * of_one_match + undecoded, HEAVIEST - 1)
