"""What one probe of one container has found so far, for `/metrics/probes`."""

from collections import Counter

from prometheus_client import Histogram


class Tally:
    def __init__(self) -> None:
        # By result: "successful", "failed", or "unknown" when the runtime could not ask.
        self.results = Counter[str]()
        # Of the successful ones: how many took at most so many seconds, and how long they took together.
        self.passed_within = dict.fromkeys(Histogram.DEFAULT_BUCKETS, 0)
        self.seconds = 0.0

    def add(self, passed: bool | None, seconds: float) -> None:
        self.results["unknown" if passed is None else "successful" if passed else "failed"] += 1
        if passed:
            self.seconds += seconds
            for bound in self.passed_within:
                if seconds <= bound:
                    self.passed_within[bound] += 1
