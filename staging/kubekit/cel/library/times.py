"""Timestamps and durations. Both count whole nanoseconds, which is finer than Python's own can."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo

from kubekit.apimachinery.times import parse_duration_nanos
from kubekit.cel.library.operators import as_int, quotient
from kubekit.cel.library.overload import Overload, function, method
from kubekit.cel.values import Duration, Timestamp

_SECOND = 10**9
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# In seconds: the years 1 to 9999.
_ALLOWED = range(-62135596800, 253402300800)
_RFC_3339 = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:[.,](\d+))?(Z|[+-]\d\d:\d\d)", re.ASCII)
_OFFSET = re.compile(r"([+-]?)(\d{1,6}):(\d{1,6})", re.ASCII)

# Several count from 0.
_PARTS_OF_A_TIME: dict[str, Callable[[datetime], int]] = {
    "getFullYear": lambda time: time.year,
    "getMonth": lambda time: time.month - 1,
    "getDayOfYear": lambda time: time.timetuple().tm_yday - 1,
    "getDayOfMonth": lambda time: time.day - 1,
    "getDate": lambda time: time.day,
    "getDayOfWeek": lambda time: time.isoweekday() % 7,
    "getHours": lambda time: time.hour,
    "getMinutes": lambda time: time.minute,
    "getSeconds": lambda time: time.second,
    "getMilliseconds": lambda time: time.microsecond // 1000,
}
_UNITS = {
    "getHours": 3600 * _SECOND,
    "getMinutes": 60 * _SECOND,
    "getSeconds": _SECOND,
    "getMilliseconds": 10**6,
}


def parse_timestamp(text: str) -> Timestamp:
    """Raises ValueError."""
    match = _RFC_3339.fullmatch(text)
    if not match:
        raise ValueError(f"{text[:64]!r} is not a timestamp such as 2006-01-02T15:04:05Z")
    time = datetime.fromisoformat(match[1] + match[3])
    seconds = (time - _EPOCH) // timedelta(seconds=1)
    nanos = int((match[2] or "")[:9].ljust(9, "0"))
    offset = time.utcoffset() or timedelta()
    return _timestamp(seconds * _SECOND + nanos, int(offset.total_seconds()))


def timestamp_text(timestamp: Timestamp) -> str:
    local = _in_zone(timestamp, timezone(timedelta(seconds=timestamp.offset))).isoformat(timespec="seconds")
    fraction = f".{timestamp.nanos % _SECOND:09d}".rstrip("0").rstrip(".")
    return local[:-6] + fraction + (local[-6:] if timestamp.offset else "Z")


def duration_text(duration: Duration) -> str:
    return f"{Decimal(repr(duration.nanos / _SECOND)).normalize():f}s"


def add_durations(left: Duration, right: Duration) -> Duration:
    return Duration(as_int(left.nanos + right.nanos))


def _timestamp(nanos: int, offset: int = 0) -> Timestamp:
    if nanos // _SECOND not in _ALLOWED:
        raise ValueError("timestamp overflow")
    return Timestamp(nanos, offset)


def _later(timestamp: Timestamp, duration: Duration) -> Timestamp:
    return _timestamp(timestamp.nanos + duration.nanos, timestamp.offset)


def _between(left: Timestamp | Duration, right: Timestamp | Duration) -> Duration:
    return Duration(as_int(left.nanos - right.nanos))


def _zone(name: str) -> tzinfo:
    if name in ("", "UTC"):
        return UTC
    try:
        return ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError(f"unknown time zone {name[:64]}") from None


def _in_zone(timestamp: Timestamp, zone: tzinfo) -> datetime:
    try:
        return (_EPOCH + timedelta(microseconds=timestamp.nanos // 1000)).astimezone(zone)
    except OverflowError:
        raise ValueError("timestamp overflow") from None


def _local_time(timestamp: Timestamp, zone: str) -> datetime:
    """The zone is a name such as `Europe/Paris`, or an offset such as `+01:00`, which may exceed a day."""
    match = _OFFSET.fullmatch(zone)
    if not match:
        return _in_zone(timestamp, _zone(zone))
    nanos = (int(match[2]) * 60 + int(match[3])) * 60 * _SECOND
    return _in_zone(Timestamp(timestamp.nanos + (-nanos if match[1] == "-" else nanos)), UTC)


def _part_of_timestamp(name: str, read: Callable[[datetime], int]) -> list[Overload]:
    def part(timestamp: Timestamp, zone: str = "UTC") -> int:
        return read(_local_time(timestamp, zone))

    return [method(name, "timestamp -> int", part), method(name, "timestamp, string -> int", part)]


def _whole_units(name: str, unit: int) -> Overload:
    return method(name, "duration -> int", lambda duration: quotient(duration.nanos, unit))


OVERLOADS = [
    function("timestamp", "string -> timestamp", parse_timestamp),
    function("timestamp", "int -> timestamp", lambda seconds: _timestamp(seconds * _SECOND)),
    function("duration", "string -> duration", lambda text: Duration(parse_duration_nanos(text))),
    function("string", "timestamp -> string", timestamp_text),
    function("string", "duration -> string", duration_text),
    function("int", "timestamp -> int", lambda timestamp: timestamp.nanos // _SECOND),
    function("int", "duration -> int", lambda duration: duration.nanos),
    function("_+_", "duration, duration -> duration", add_durations),
    function("_+_", "timestamp, duration -> timestamp", _later),
    function("_+_", "duration, timestamp -> timestamp", lambda duration, time: _later(time, duration)),
    function("_-_", "duration, duration -> duration", _between),
    function("_-_", "timestamp, timestamp -> duration", _between),
    function(
        "_-_", "timestamp, duration -> timestamp", lambda time, span: _later(time, Duration(-span.nanos))
    ),
    *(overload for name, read in _PARTS_OF_A_TIME.items() for overload in _part_of_timestamp(name, read)),
    *(_whole_units(name, unit) for name, unit in _UNITS.items()),
]
