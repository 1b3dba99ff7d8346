"""Waiting longer after each failure."""

from dataclasses import dataclass

from kubekit.apimachinery import chance


@dataclass
class Backoff:
    first: float
    longest: float
    # Up to this fraction is added at random, so that clients that failed together return apart.
    jitter: float = 0.0
    failures: int = 0

    def delay_after(self, failures: int) -> float:
        delay: float = min(self.first * 2 ** min(failures - 1, 40), self.longest)
        return delay * (1 + self.jitter * chance.source().random())

    def next_delay(self) -> float:
        self.failures += 1
        return self.delay_after(self.failures)

    def reset(self) -> None:
        self.failures = 0
