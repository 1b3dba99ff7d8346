"""Timestamps (RFC 3339) and durations (Go's `1m30s`). In code both are seconds, as floats."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

_UNITS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TERM = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})")
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_TERM.pattern})+)")
_LONGEST_DURATION = 2**63 / 1e9
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)", re.ASCII)


def format_time(seconds: float) -> str:
    return _format_whole_seconds(seconds // 1)


@lru_cache(maxsize=64)
def _format_whole_seconds(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()[:-6] + "Z"


def format_micro_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")[:-6] + "Z"


def parse_time(text: str) -> float:
    """Raises ValueError."""
    if not _RFC_3339.fullmatch(text):
        raise ValueError(f"{text[:64]!r} is not a time such as 2006-01-02T15:04:05Z")
    return datetime.fromisoformat(text).timestamp()


def parse_duration(text: str) -> float:
    """Raises ValueError."""
    if len(text) > 64 or not _DURATION.fullmatch(text):
        raise ValueError(f"{text[:64]!r} is not a duration such as 500ms, 30s or 1h30m")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _TERM.findall(text))
    if seconds > _LONGEST_DURATION:
        raise ValueError(f"the duration {text!r} is longer than 292 years")
    return -seconds if text.startswith("-") else float(seconds)


def parse_duration_nanos(text: str) -> int:
    """Exact, where `parse_duration` rounds. Raises ValueError."""
    parse_duration(text)
    nanos = sum(int(Decimal(number) * round(_UNITS[unit] * 1e9)) for number, unit in _TERM.findall(text))
    return -nanos if text.startswith("-") else nanos


def format_duration(seconds: float) -> str:
    if seconds < 0:
        return "-" + format_duration(-seconds)
    if 0 < seconds < 1:
        unit = "ms" if seconds >= 1e-3 else "\u00b5s" if seconds >= 1e-6 else "ns"
        return _trimmed(seconds / _UNITS[unit]) + unit
    minutes, rest = divmod(seconds, 60)
    hours, minutes = divmod(int(minutes), 60)
    return (f"{hours}h" if hours else "") + (f"{minutes}m" if hours or minutes else "") + f"{_trimmed(rest)}s"


def format_age(seconds: float) -> str:
    """The rounded form in kubectl's AGE column: the older, the coarser."""
    if seconds <= -2:
        return "<invalid>"
    minute = (60, "m")
    hour = (3600, "h")
    day = (86400, "d")
    year = (365 * 86400, "y")
    second = (1, "s")
    scales = [
        (2 * 60, second, None),
        (10 * 60, minute, second),
        (3 * 3600, minute, None),
        (8 * 3600, hour, minute),
        (2 * 86400, hour, None),
        (8 * 86400, day, hour),
        (2 * year[0], day, None),
        (8 * year[0], year, day),
    ]
    major, minor = next(((major, minor) for limit, major, minor in scales if seconds < limit), (year, None))
    count, rest = divmod(max(int(seconds), 0), major[0])
    return f"{count}{major[1]}" + (f"{rest // minor[0]}{minor[1]}" if minor and rest >= minor[0] else "")


def _trimmed(number: float) -> str:
    return f"{number:.6f}".rstrip("0").rstrip(".")
