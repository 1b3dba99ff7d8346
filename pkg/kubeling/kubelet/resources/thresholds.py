"""Eviction thresholds, such as `memory.available<100Mi` or `nodefs.available<10%`."""

from typing import NamedTuple

from kubekit.apimachinery.quantity import Quantity

# By signal: the node condition that it raises, and the resource that is short.
SIGNALS = {
    "memory.available": ("MemoryPressure", "memory"),
    "nodefs.available": ("DiskPressure", "ephemeral-storage"),
    "nodefs.inodesFree": ("DiskPressure", "inodes"),
    "imagefs.available": ("DiskPressure", "ephemeral-storage"),
    "imagefs.inodesFree": ("DiskPressure", "inodes"),
    "pid.available": ("PIDPressure", "pids"),
}


class Threshold(NamedTuple):
    signal: str
    amount: int = 0
    fraction: float = 0

    def of(self, capacity: int) -> int:
        return self.amount or int(capacity * self.fraction)


def parse_threshold(text: str) -> Threshold:
    signal, _, level = text.partition("<")
    if signal not in SIGNALS or not level:
        raise ValueError(f"{text!r} must be SIGNAL<AMOUNT, with one of the signals {', '.join(SIGNALS)}")
    if not level.endswith("%"):
        return Threshold(signal, amount=Quantity.parse(level).value)
    percent = float(level[:-1])
    if not 0 <= percent <= 100:
        raise ValueError(f"{text!r}: a percentage must be between 0 and 100")
    return Threshold(signal, fraction=percent % 100 / 100)  # 100%, like 0%, switches it off
