"""The completion indexes of an Indexed Job, and their text form: `0-2,5`."""

import itertools
from collections.abc import Iterable

from kubekit.api.batch_v1 import Job
from kubekit.api.core_v1 import Pod
from kubekit.apimachinery.objects import annotations_of, dig

INDEX = "batch.kubernetes.io/job-completion-index"
FAILURE_COUNT = "batch.kubernetes.io/job-index-failure-count"


def is_indexed(job: Job) -> bool:
    return job["spec"].get("completionMode") == "Indexed"


def index_of(job: Job, pod: Pod) -> int | None:
    """None also for an index that the Job no longer has."""
    index = _number(annotations_of(pod).get(INDEX, ""))
    return index if index is not None and index < dig(job, "spec", "completions", default=0) else None


def earlier_failures(pod: Pod) -> int:
    return _number(annotations_of(pod).get(FAILURE_COUNT, "")) or 0


def parse_indexes(text: str, completions: int) -> set[int]:
    indexes: set[int] = set()
    for part in text.split(","):
        first, last = _number(part.partition("-")[0]), _number(part.rpartition("-")[2])
        if first is not None and last is not None:
            indexes.update(range(first, min(last + 1, completions)))
    return indexes


def format_indexes(indexes: Iterable[int]) -> str:
    parts = []
    for _, run in itertools.groupby(enumerate(sorted(indexes)), lambda pair: pair[1] - pair[0]):
        numbers = [index for _, index in run]
        parts.append(f"{numbers[0]}-{numbers[-1]}" if len(numbers) > 2 else ",".join(map(str, numbers)))
    return ",".join(parts)


def _number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 12 else None
