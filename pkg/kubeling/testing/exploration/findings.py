"""What an exploration reports."""

from dataclasses import dataclass

_PROBLEMS_SHOWN = 6


class ExplorationError(AssertionError):
    """Nothing could be explored: the operator does not start, or the scenario fails with no fault at all."""


@dataclass(frozen=True, repr=False)
class Finding:
    id: str  # as `replay`, it makes this one run again
    fault: str  # what was done, and at which request or event
    problems: list[str]
    log: str  # the end of the operator's output

    def __str__(self) -> str:
        lines = [
            f"{self.id}",
            f"  {self.fault}",
            *(f"  - {each}" for each in self.problems[:_PROBLEMS_SHOWN]),
        ]
        if len(self.problems) > _PROBLEMS_SHOWN:
            lines.append(f"  - and {len(self.problems) - _PROBLEMS_SHOWN} more")
        return "\n".join(lines)

    def __repr__(self) -> str:
        """So that a failed `assert findings == []` tells the story."""
        return str(self)
