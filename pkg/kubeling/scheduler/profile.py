"""Choosing a node for one pod. This is the whole scheduling algorithm.

First the *filter* plugins strike off the nodes on which the pod cannot run: too little room, a taint that it
does not tolerate. Then each *score* plugin gives the nodes that are left 0 to 100 points. The highest weighted
sum wins, and chance breaks a tie. Every verdict goes into an `Attempt`, from which `kubeling why` answers.

A profile is the list of plugins that goes by one `schedulerName`. Upstream's twin is `schedulePod`, in
pkg/scheduler/schedule_one.go.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kubekit.apimachinery import chance, clock
from kubeling.scheduler.attempt import Attempt, Refusal, Scores
from kubeling.scheduler.framework import BuiltInPlugin, Handle, Unschedulable
from kubeling.scheduler.pod_info import PodInfo


@dataclass
class Profile:
    name: str
    handle: Handle
    plugins: Mapping[str, Sequence[BuiltInPlugin]]  # by extension point, in order
    weights: Mapping[BuiltInPlugin, int]

    def place(self, pod: PodInfo) -> Attempt:
        """Chooses a node, if any will do. Changes nothing."""
        attempt = self.filter(pod)
        if attempt.feasible.any():
            attempt.node = self._best_node(pod, attempt)
        return attempt

    def filter(self, pod: PodInfo, only_node: str | None = None) -> Attempt:
        """Finds the nodes on which the pod can run."""
        handle = self.handle
        arrays = handle.arrays
        feasible = arrays.everywhere() if only_node is None else arrays.with_name(only_node)
        attempt = Attempt(pod.key, pod.uid, clock.now(), arrays.names(), feasible)
        for plugin in self.plugins["pre_filter"]:
            try:
                _refuse(attempt, plugin, plugin.pre_filter_all(pod))
            except Unschedulable as refusal:
                attempt.verdict = str(refusal)
                attempt.refusals = []
                feasible.fill(True)
                _refuse(attempt, plugin, [Refusal(arrays.everywhere(), attempt.verdict)])
                return attempt
        # Room that is being made for a pod at least as important is not for this one. But that pod
        # may never come, so this one must also fit without it.
        promised = [
            (other, node_name)
            for other, node_name in handle.nominated.values()
            if other.priority >= pod.priority and other.uid != pod.uid
        ]
        if promised:
            elsewhere = feasible & ~arrays.with_name(*(node_name for _, node_name in promised))
            feasible &= ~elsewhere
            with handle.cache.supposing(promised):
                self._run_filters(pod, attempt)
            feasible |= elsewhere
        self._run_filters(pod, attempt)
        return attempt

    def who_refused(self, attempt: Attempt) -> set[BuiltInPlugin]:
        names = {name for name, _ in attempt.refusals}
        judges = *self.plugins["pre_filter"], *self.plugins["filter"]
        return {plugin for plugin in judges if plugin.name in names}

    def _run_filters(self, pod: PodInfo, attempt: Attempt) -> None:
        for plugin in self.plugins["filter"]:
            _refuse(attempt, plugin, plugin.filter_all(pod, attempt.feasible))

    def _best_node(self, pod: PodInfo, attempt: Attempt) -> str:
        # A pod for which others were preempted goes where that has made room.
        _, nominated = self.handle.nominated.get(pod.uid, (pod, ""))
        row = self.handle.cache.row_of(nominated)
        if row is not None and attempt.feasible[row]:
            return nominated
        rows = attempt.feasible.nonzero()[0]
        totals = np.zeros(len(rows))
        for plugin in self.plugins["score"]:
            scores = plugin.score_all(pod, rows)
            if scores is not None:
                totals += self.weights[plugin] * scores
                attempt.scores.append(Scores(plugin.name, self.weights[plugin], scores.astype(np.uint8)))
        best = (totals == totals.max()).nonzero()[0]
        return attempt.node_names[int(rows[best[chance.source().randrange(len(best))]])]


def _refuse(attempt: Attempt, plugin: BuiltInPlugin, refusals: Iterable[Refusal]) -> None:
    """One plugin may give a node several reasons, so none is struck off until it has finished."""
    first = len(attempt.refusals)
    for nodes, reason, preemption_may_help in refusals:
        nodes = nodes & attempt.feasible
        if nodes.any():
            reason = reason if isinstance(reason, str) else reason.copy()
            attempt.refusals.append((plugin.name, Refusal(nodes, reason, preemption_may_help)))
    for _, refusal in attempt.refusals[first:]:
        attempt.feasible &= ~refusal.nodes
