"""The completion indexes of an Indexed Job, and their text form: `0-2,5`."""

import bisect
from collections.abc import Iterable, Iterator
from operator import attrgetter

from kubekit.api.batch_v1 import Job
from kubekit.api.core_v1 import Pod
from kubekit.apimachinery.objects import annotations_of

INDEX = "batch.kubernetes.io/job-completion-index"
FAILURE_COUNT = "batch.kubernetes.io/job-index-failure-count"
_START = attrgetter("start")
_STOP = attrgetter("stop")


def is_indexed(job: Job) -> bool:
    return job["spec"].get("completionMode") == "Indexed"


def index_of(job: Job, pod: Pod) -> int | None:
    """None also for an index that the Job no longer has."""
    index = _number(annotations_of(pod).get(INDEX, ""))
    return index if index is not None and index < job.get("spec", {}).get("completions", 0) else None


def earlier_failures(pod: Pod) -> int:
    return _number(annotations_of(pod).get(FAILURE_COUNT, "")) or 0


class Indexes:
    """A set of indexes, kept as intervals: `0-4999999` must cost no more than its nine characters."""

    def __init__(self, intervals: Iterable[range] = ()) -> None:
        # In order, and no two overlap or touch.
        self._intervals: list[range] = []
        for interval in sorted(filter(None, intervals), key=_START):
            self._add_interval(interval)

    @staticmethod
    def parse(text: str, completions: int) -> "Indexes":
        """Leaves out what is malformed, and the indexes that the Job no longer has."""
        intervals = []
        for part in text.split(","):
            first = _number(part.partition("-")[0])
            last = _number(part.rpartition("-")[2])
            if first is not None and last is not None:
                intervals.append(range(first, min(last + 1, completions)))
        return Indexes(intervals)

    def __str__(self) -> str:
        parts = []
        for each in self._intervals:
            parts.append(f"{each[0]}-{each[-1]}" if len(each) > 2 else ",".join(map(str, each)))
        return ",".join(parts)

    def __len__(self) -> int:
        return sum(map(len, self._intervals))

    def __contains__(self, index: int | None) -> bool:
        if index is None:
            return False
        after = bisect.bisect_right(self._intervals, index, key=_START)
        return after > 0 and index in self._intervals[after - 1]

    def __or__(self, other: "Indexes") -> "Indexes":
        return Indexes(self._intervals + other._intervals)

    def add(self, index: int) -> None:
        self._add_interval(range(index, index + 1))

    def count_shared_with(self, other: "Indexes") -> int:
        return len(self) + len(other) - len(self | other)

    def missing_below(self, end: int) -> Iterator[int]:
        """In order, skipping each interval in one step."""
        start = 0
        for interval in self._intervals:
            yield from range(start, min(interval.start, end))
            start = interval.stop
        yield from range(start, end)

    def _add_interval(self, new: range) -> None:
        first = bisect.bisect_left(self._intervals, new.start, key=_STOP)
        after_last = bisect.bisect_right(self._intervals, new.stop, key=_START)
        joined = [new, *self._intervals[first:after_last]]
        self._intervals[first:after_last] = [range(min(map(_START, joined)), max(map(_STOP, joined)))]


def _number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 12 else None
