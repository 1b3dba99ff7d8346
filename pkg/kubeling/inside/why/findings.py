"""What `why` finds: statements, each with the statements that explain it, and what to do about it."""

import difflib
import shlex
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
    fix: str = ""  # a command, or the field to change

    def add(self, causes: Iterable["Finding"]) -> "Finding":
        """Nothing stays healthy that has a cause which is not."""
        for cause in causes:
            self.causes.append(cause)
            self.healthy = self.healthy and cause.healthy
        return self


def note(text: str) -> Finding:
    """Worth knowing, but no trouble."""
    return Finding(text, healthy=True)


def verdict(title: str, causes: list[Finding], when_healthy: str, otherwise: str) -> Finding:
    healthy = all(cause.healthy for cause in causes)
    return Finding(f"{title} {when_healthy if healthy else otherwise}.", causes, healthy)


def some(names: Iterable[str]) -> str:
    """The first few, and how many more there are."""
    remaining = iter(names)
    named = ", ".join(islice(remaining, MOST_NAMED))
    return f"{named} and {more} more" if (more := sum(1 for _ in remaining)) else named


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def told(report: AnyObject | None, fix: str = "") -> list[Finding]:
    """What an event, a condition or a container's state says, if anything."""
    text = ": ".join(str(part) for part in (dig(report, "reason"), dig(report, "message")) if part)
    return [Finding(" ".join(text.split()), fix=fix)] if text else []


def closest(wanted: str, known: Iterable[str]) -> str | None:
    """The one that was probably meant, whatever its letter case."""
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(wanted.lower(), by_lower_case, n=1, cutoff=0.65)
    return by_lower_case[close[0]] if close else None


def instead(wanted: str, known: Iterable[str]) -> str:
    """A sentence that says what is there, and which of it was probably meant."""
    names = sorted(known)
    if meant := closest(wanted, names):
        return f"Did you mean {meant}?"
    return f"There is only {some(names)}." if names else "There are none at all."


def kubectl(namespace: str, *words: str) -> str:
    """A command that is safe to paste, whatever the names in it are."""
    options = ["-n", namespace] if namespace else []
    return f"`{shlex.join(['kubectl', *words, *options])}`"
