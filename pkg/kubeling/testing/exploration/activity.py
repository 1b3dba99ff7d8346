"""What an operator has done in one run, as its API server's journal tells it, and whether it is at rest."""

import time
from collections import Counter
from collections.abc import Collection

from kubekit.apimachinery.objects import Object
from kubeling.testing.debug_api import DebugApi
from kubeling.testing.exploration.points import INCIDENTAL, is_change, resource_of

# A verb and a resource.
Habit = tuple[str, str]

_TICK_SECONDS = 0.1
_SHORTEST_TICK = 0.03
_LOOP_WRITES = 5
# Requests within so many seconds are taken for one round of an operator that polls.
_ROUND_SECONDS = 1
# These change because of the runs themselves, or of the clock.
_NOT_ITS_BUSINESS = (*INCIDENTAL, "namespaces", "nodes", "customresourcedefinitions.apiextensions.k8s.io")


class Activity:
    def __init__(self, debug: DebugApi, user: str, only_namespace: str) -> None:
        self._debug = debug
        self._user = user
        self._only_namespace = only_namespace
        debug.begin_journal(user, with_events=True, only_namespace=only_namespace)
        self.calls: list[Object] = []
        self.events: list[Object] = []
        self._events_read = 0
        self.strikes = 0
        # When it last changed something, heard of a change, or made a kind of request for the first time.
        self.active_at = time.monotonic()
        self.longest_silence = 0.0
        # Since it last started.
        self.habits: set[Habit] = set()
        self.has_called = False
        self._reads_since_active: Counter[str] = Counter()
        self._read_at = 0.0
        self._writes: list[tuple[float, str]] = []

    def catch_up(self) -> None:
        """Reads the journal, after waiting a moment for news."""
        time.sleep(_SHORTEST_TICK)
        news = self._debug.read_journal(
            self._user, calls=len(self.calls), events=self._events_read, wait=_TICK_SECONDS
        )
        self.strikes = news["strikes"]
        for call in news["calls"]:
            self._note_call(call)
        self._events_read += len(news["events"])
        for event in news["events"]:
            is_elsewhere = self._only_namespace not in ("", event["namespace"])
            if event["resource"] not in _NOT_ITS_BUSINESS and not is_elsewhere:
                self.events.append(event)
                self.stir()

    def stir(self) -> None:
        """Notes that something has just happened."""
        self.longest_silence = max(self.longest_silence, self.silence)
        self.active_at = time.monotonic()
        self._reads_since_active.clear()

    def note_restart(self) -> None:
        self.habits.clear()
        self.has_called = False
        self.stir()

    @property
    def silence(self) -> float:
        return time.monotonic() - self.active_at

    def has_looked(self, expected: Collection[Habit]) -> bool:
        """Whether it has seen the present state: through the watches that it usually has, or by polling."""
        if not self.has_called or not self.habits.issuperset(expected):
            return False
        if self._watches:
            return True
        # The first read may have been under way already, and by the third the second has been acted on.
        return any(count >= 3 for count in self._reads_since_active.values())

    @property
    def is_between_polls(self) -> bool:
        """Whether it watches nothing, and has not made a whole round since anything last happened."""
        has_begun_round = self._read_at > self.active_at + _ROUND_SECONDS
        has_ended_round = time.monotonic() > self._read_at + _ROUND_SECONDS
        return not self._watches and not (has_begun_round and has_ended_round)

    @property
    def _watches(self) -> bool:
        return any(verb == "watch" for verb, _ in self.habits)

    def seconds_of_writing(self, pause: float) -> float:
        """For how long it has been making changes, with no pause as long as that."""
        now = since = time.monotonic()
        for when, _ in reversed(self._writes):
            if since - when > pause:
                break
            since = when
        return now - since

    def rewritten_again_and_again(self, seconds: float) -> str:
        """Describes the object that it has changed most often in the last seconds, if that is often."""
        recent = Counter(what for when, what in self._writes if when > time.monotonic() - seconds)
        for what, count in recent.most_common(1):
            if count >= _LOOP_WRITES:
                return f"{count} times `{what}` in the last {seconds:g} s"
        return ""

    def _note_call(self, call: Object) -> None:
        self.calls.append(call)
        self.has_called = True
        habit = call["verb"], resource_of(call)
        if is_change(call):
            # Without the name for what is made anew each time.
            name = "" if call["verb"] in ("create", "delete") else call["name"]
            self._writes.append((time.monotonic(), " ".join(filter(None, [*habit, name]))))
            self.stir()
        elif habit not in self.habits:
            self.stir()
        elif call["verb"] in ("get", "list") and habit[1] not in INCIDENTAL:
            self._reads_since_active[call["path"]] += 1
            self._read_at = time.monotonic()
        self.habits.add(habit)
