"""What can go wrong with an expression, and how a fault in its text is shown."""

from collections.abc import Sequence
from typing import NamedTuple

_MOST_SHOWN = 20
_LONGEST_SHOWN_LINE = 1000


class CelError(ValueError):
    """An expression does not compile, or its evaluation failed."""


class TooCostly(Exception):
    """An evaluation has reached its limit. Unlike a CelError, no `||` or `&&` makes up for it."""


class OutOfBudget(Exception):
    """All the evaluations for one request have reached their common limit."""


class Issue(NamedTuple):
    # The index of a character in the expression.
    position: int
    message: str


class BadSyntax(Exception):
    def __init__(self, position: int, message: str) -> None:
        self.issue = Issue(position, f"Syntax error: {message}")


def report(text: str, issues: Sequence[Issue]) -> str:
    """Each issue with its line of the expression, and a mark below the place."""
    lines = []
    for position, message in sorted(issues)[:_MOST_SHOWN]:
        number = text.count("\n", 0, position) + 1
        start = text.rfind("\n", 0, position) + 1
        column = position - start
        line = text[start:].partition("\n")[0]
        lines.append(f"ERROR: <input>:{number}:{column + 1}: {message}")
        if len(line) <= _LONGEST_SHOWN_LINE:
            lines.append(f" | {line}")
            lines.append(f" | {'.' * column}^")
    return "\n".join(lines)
