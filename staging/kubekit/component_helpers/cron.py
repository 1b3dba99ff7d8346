"""A CronJob's schedule: five cron fields, a name such as `@hourly`, or `@every 90m`."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from kubekit.apimachinery import clock
from kubekit.apimachinery.times import parse_duration

_NAMED = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


class Schedule:
    def __init__(self, text: str, time_zone: str | None = None) -> None:
        """Raises ValueError. Without a zone, the machine's own counts."""
        self._zone = zone_named(time_zone) if time_zone else None
        self._period = 0
        self._fields = ""
        if text.startswith("@every "):
            self._period = max(int(parse_duration(text.removeprefix("@every "))), 1)
            return
        fields = _NAMED.get(text, text).replace("?", "*").split()
        if len(fields) != 5:
            raise ValueError(f"expected exactly 5 fields, found {len(fields)}: {text[:64]!r}")
        if "L" in fields[2].upper() or re.search(r"[L#]|(?<!/)7", fields[4].upper()):
            raise ValueError(f"days cannot be given with L or #, and Sunday is 0: {text[:64]!r}")
        # With a step, a day field is a restriction like any other, and two restrictions mean "either".
        for position, whole_range in (2, "1-31"), (4, "0-6"):
            fields[position] = re.sub(r"^\*(?=/(?!1$))", whole_range, fields[position])
        self._fields = " ".join(fields)
        try:
            for position in 2, 3:  # one by one: the 31st of February is a common way to say "never"
                CronSim(
                    " ".join([*fields[:position], "*", *fields[position + 1 :]]),
                    datetime.fromtimestamp(clock.now(), UTC),
                )
        except CronSimError as error:
            raise ValueError(f"{str(error).lower()} in {text[:64]!r}") from None

    def next_after(self, time: float, origin: float) -> float | None:
        """`origin` is the time from which `@every` counts."""
        if self._period:
            return origin + (max(time - origin, 0) // self._period + 1) * self._period
        return next(self._times(time, reverse=False), None)

    def latest_between(self, origin: float, now: float) -> float | None:
        """The last time that is after `origin` and not after `now`."""
        if self._period:
            latest: float | None = origin + (now - origin) // self._period * self._period
        else:
            latest = next(self._times(now // 1 + 1, reverse=True), None)
        return latest if latest is not None and latest > origin else None

    def has_more_than(self, count: int, origin: float, now: float) -> bool:
        """Whether more than so many times are after `origin` and not after `now`."""
        if self._period:
            return (now - origin) // self._period > count
        next_beyond = next(itertools.islice(self._times(origin, reverse=False), count, None), None)
        return next_beyond is not None and next_beyond <= now

    def _times(self, start: float, *, reverse: bool) -> Iterator[float]:
        with contextlib.suppress(CronSimError):  # a date that never comes
            for time in CronSim(self._fields, datetime.fromtimestamp(start, self._zone), reverse):
                yield time.timestamp()


def zone_named(name: str) -> ZoneInfo:
    """Raises ValueError."""
    try:
        return ZoneInfo(name)
    except (ValueError, LookupError, OSError):
        raise ValueError(f"unknown time zone {name}") from None
