"""What the clients of a fault run saw. Times are seconds on one monotonic clock."""

from dataclasses import dataclass, field
from typing import Any, Literal

Object = dict[str, Any]


@dataclass
class Value:
    """A register is a ConfigMap. Each write to it counts up by one, and signs with a token of its own."""

    register: str
    count: int
    token: str

    @staticmethod
    def of(obj: Object) -> "Value":
        return Value(obj["metadata"]["name"], int(obj["data"]["count"]), obj["data"]["token"])


@dataclass
class Write:
    """A compare-and-swap on the version that had the count before."""

    value: Value
    outcome: Literal["won", "lost", "unknown"]
    ended: float


@dataclass
class Read:
    value: Value
    began: float
    ended: float


@dataclass
class Watch:
    """A list and the events after it, over as many connections as it took. Only a 410 ends it."""

    resource: str
    version: int
    listed: list[Object]
    events: list[tuple[str, Object]] = field(default_factory=list)
    expired: bool = False


@dataclass
class Recovery:
    """After a healing: what was still wrong, and what was still being written, when time ran out."""

    seconds: float
    unconverged: list[str] = field(default_factory=list)
    still_written: list[str] = field(default_factory=list)


@dataclass
class Kill:
    """A SIGKILL. Its time is the wall clock's, as in a pod's status."""

    process: str
    at: float


@dataclass
class History:
    writes: list[Write] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    watches: list[Watch] = field(default_factory=list)
    recoveries: list[Recovery] = field(default_factory=list)
    # By resource: a list made when all was over.
    final: dict[str, list[Object]] = field(default_factory=dict)
    # Written by the containers themselves, in order: (pod, its UID) twice a second, and (Job, pod) on success.
    signs_of_life: list[tuple[str, str]] = field(default_factory=list)
    job_runs: list[tuple[str, str]] = field(default_factory=list)
    # (pod, its UID), whenever a container starts.
    starts: list[tuple[str, str]] = field(default_factory=list)
    kills: list[Kill] = field(default_factory=list)
    # Programs that exited for no reason that the run gave them.
    crashes: list[str] = field(default_factory=list)
    secret_quota: int = 0
