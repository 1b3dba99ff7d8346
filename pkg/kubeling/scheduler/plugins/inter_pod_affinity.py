"""Places a pod near to or away from other pods, by its own rules and by theirs."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from kubekit.api.resources import NAMESPACES
from kubekit.apimachinery.config_files import ConfigModel
from kubekit.apimachinery.objects import labels_of
from kubekit.apimachinery.selectors import Selector
from kubeling.scheduler.arrays import Mask, Numbers, Rows
from kubeling.scheduler.attempt import Refusal
from kubeling.scheduler.cache import PodQuery
from kubeling.scheduler.framework import BuiltInPlugin, Change, Handle, scaled_to_highest
from kubeling.scheduler.pod_info import AffinityTerm, PodInfo


class InterPodAffinityArgs(ConfigModel):
    hard_pod_affinity_weight: int = Field(1, ge=0, le=100)
    ignore_preferred_terms_of_existing_pods: bool = False


class InterPodAffinity(BuiltInPlugin):
    Args = InterPodAffinityArgs
    args: InterPodAffinityArgs
    wakes_on = Change.NODE | Change.POD_PLACED | Change.POD_REMOVED | Change.NAMESPACE

    def __init__(self, handle: Handle, args: InterPodAffinityArgs) -> None:
        super().__init__(handle, args)
        self._namespaces = handle.informers.of(NAMESPACES)

    def cares_about(self, waiting: PodInfo, other: PodInfo) -> bool:
        return any(
            not term.weight and self._selects(term, target)
            for owner, target in ((waiting, other), (other, waiting))
            for term in owner.affinity_terms
        )

    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterator[Refusal]:
        required = [term for term in pod.affinity_terms if not term.weight]
        if attractions := [term for term in required if term.kind == "podAffinity"]:
            near = self._near_partners(pod, attractions)
            yield Refusal(~near, "node(s) didn't match pod affinity rules")
            feasible = feasible & near
        for term in required:
            if term.kind == "podAntiAffinity":
                taken = self._nearby(term, self._targets(term)) > 0
                yield Refusal(feasible & taken, "node(s) didn't match pod anti-affinity rules", True)
                feasible = feasible & ~taken
        for term in self.cache.affinity_terms:
            if term.kind == "podAntiAffinity" and not term.weight and self._selects(term, pod):
                taken = self._nearby(term, _owners(term)) > 0
                yield Refusal(
                    feasible & taken, "node(s) didn't satisfy existing pods anti-affinity rules", True
                )
                feasible = feasible & ~taken

    def score_all(self, pod: PodInfo, rows: Rows) -> Numbers | None:
        pulls = [(term, self._targets(term)) for term in pod.affinity_terms if term.weight]
        if pulls or not self.args.ignore_preferred_terms_of_existing_pods:
            pulls += [
                (term, _owners(term))
                for term in self.cache.affinity_terms
                if self._pull_of(term) and self._selects(term, pod)
            ]
        if not pulls:
            return None
        total = np.zeros(len(rows))
        for term, pods in pulls:
            total += self._pull_of(term) * self._nearby(term, pods)[rows]
        total -= total.min()
        return scaled_to_highest(total)

    def _pull_of(self, term: AffinityTerm) -> int:
        if term.kind == "podAntiAffinity":
            return -term.weight
        return term.weight or self.args.hard_pod_affinity_weight

    def _near_partners(self, pod: PodInfo, terms: list[AffinityTerm]) -> Mask:
        """A partner is a pod that all the terms select."""
        partners = PodQuery(
            frozenset.intersection(*map(self._namespaces_of, terms)),
            Selector(tuple(requirement for term in terms for requirement in term.selector.requirements)),
        )
        near = [self._nearby(term, partners) > 0 for term in terms]
        # The first of a group that keeps to itself has nobody to join yet.
        if not np.any(near) and partners.matches(pod):
            near = [self.arrays.topology(term.topology_key).labelled for term in terms]
        mask: Mask = np.all(near, axis=0)
        return mask

    def _nearby(self, term: AffinityTerm, pods: PodQuery) -> Numbers:
        return self.arrays.topology(term.topology_key).nearby(self.arrays.count(pods))

    def _targets(self, term: AffinityTerm) -> PodQuery:
        return PodQuery(self._namespaces_of(term), term.selector)

    def _selects(self, term: AffinityTerm, pod: PodInfo) -> bool:
        return term.selector.matches(pod.labels) and pod.namespace in self._namespaces_of(term)

    def _namespaces_of(self, term: AffinityTerm) -> frozenset[str]:
        if term.namespace_selector is None:
            return term.namespaces
        known = self._namespaces.objects.items()
        return term.namespaces | {
            name for name, ns in known if term.namespace_selector.matches(labels_of(ns))
        }


def _owners(term: AffinityTerm) -> PodQuery:
    return PodQuery(any_tag=frozenset([term]))
