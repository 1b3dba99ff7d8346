"""What `why` finds: statements, each with the statements that explain it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from kubekit.apimachinery.objects import AnyObject, dig

MOST_NAMED = 5


@dataclass
class Finding:
    text: str
    causes: list["Finding"] = field(default_factory=list)
    healthy: bool = False


def some(names: Iterable[str]) -> str:
    """The first few, and how many more there are."""
    remaining = iter(names)
    named = ", ".join(islice(remaining, MOST_NAMED))
    return f"{named} and {more} more" if (more := sum(1 for _ in remaining)) else named


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def told(report: AnyObject | None) -> list[Finding]:
    """What an event, a condition or a container's state says, if anything."""
    text = ": ".join(str(part) for part in (dig(report, "reason"), dig(report, "message")) if part)
    return [Finding(" ".join(text.split()))] if text else []
