"""Demands or prefers that nodes have, or lack, certain labels, whatever their values."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from pydantic import model_validator

from kubekit.apimachinery.config_files import ConfigModel
from kubeling.scheduler.arrays import Mask, Numbers, Rows
from kubeling.scheduler.attempt import Refusal
from kubeling.scheduler.framework import BuiltInPlugin
from kubeling.scheduler.plugin_api import MAX_SCORE
from kubeling.scheduler.pod_info import PodInfo


class NodeLabelArgs(ConfigModel):
    present_labels: frozenset[str] = frozenset()
    absent_labels: frozenset[str] = frozenset()
    present_labels_preference: frozenset[str] = frozenset()
    absent_labels_preference: frozenset[str] = frozenset()

    @model_validator(mode="after")
    def _check(self) -> Self:
        both = self.present_labels & self.absent_labels
        if both := both | (self.present_labels_preference & self.absent_labels_preference):
            raise ValueError(f"a label cannot be both present and absent: {', '.join(sorted(both))}")
        return self


class NodeLabel(BuiltInPlugin):
    Args = NodeLabelArgs
    args: NodeLabelArgs

    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterator[Refusal]:
        if checks := self._checks(self.args.present_labels, self.args.absent_labels):
            yield Refusal(~np.all(checks, axis=0), "node(s) didn't have the requested labels")

    def score_all(self, pod: PodInfo, rows: Rows) -> Numbers | None:
        checks = self._checks(self.args.present_labels_preference, self.args.absent_labels_preference)
        return np.floor(np.sum(checks, axis=0)[rows] * MAX_SCORE / len(checks)) if checks else None

    def _checks(self, present: frozenset[str], absent: frozenset[str]) -> list[Mask]:
        return [self.arrays.topology(label).labelled == (label in present) for label in present | absent]
