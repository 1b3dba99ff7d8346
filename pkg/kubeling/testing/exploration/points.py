"""The faults to try: three for each change that the operator makes, and up to two for each event that it hears."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kubekit.apimachinery.objects import Object

CRASH = "crash"
LOST_ANSWER = "lost-answer"
REFUSAL = "refusal"
MISSED_EVENT = "missed-event"
OLD_LIST = "old-list"

# Their number and timing differ from run to run, and they are no part of what an operator achieves.
INCIDENTAL = ("events", "events.events.k8s.io", "leases.coordination.k8s.io")
REFUSAL_CODE = 500


@dataclass(frozen=True)
class Point:
    """Such as "crash after the second create of configmaps".

    It has no object's name, which may be generated, and no place among all writes, which may run side by side.
    """

    fault: str
    verb: str  # or an event's type, in lower case
    resource: str
    number: int

    @property
    def id(self) -> str:
        return f"{self.fault}:{self.verb}:{self.resource}:{self.number}"

    def as_fault(self) -> Object | None:
        """What to ask of the API server before the operator starts."""
        aim = {"resources": [self.resource], "skip": self.number - 1}
        if self.fault == MISSED_EVENT:
            return {**aim, "miss_events": True, "event_type": self.verb.upper()}
        effects: dict[str, Object] = {
            CRASH: {"freeze": True},
            LOST_ANSWER: {"lose_answer": True},
            REFUSAL: {"code": REFUSAL_CODE},
        }
        if self.fault in effects:
            return {**aim, **effects[self.fault], "verbs": [self.verb], "changes_only": True, "times": 1}
        return None

    def event_in(self, events: Sequence[Object]) -> Object | None:
        alike = [
            each for each in events if (each["type"].lower(), each["resource"]) == (self.verb, self.resource)
        ]
        return alike[self.number - 1] if len(alike) >= self.number else None

    def describe(self, calls: Sequence[Object], events: Sequence[Object]) -> str:
        """What was done to the operator, in the run that has this journal."""
        if self.fault in (MISSED_EVENT, OLD_LIST):
            event = self.event_in(events) or {"name": ""}
            change = f"{self.resource}/{event['name']} was {self.verb}"
            if self.fault == MISSED_EVENT:
                return f"The operator's watch never showed that {change}. It expired, and had to list again."
            return f"The operator was restarted, and its first lists were from when {change}."
        code = REFUSAL_CODE if self.fault == REFUSAL else 0
        struck = [
            each
            for each in calls
            if (each["verb"], resource_of(each), each["code"]) == (self.verb, self.resource, code)
        ]
        resource, _, subresource = self.resource.partition("/")
        name = struck[0]["name"] if struck else ""
        request = f"`{self.verb} {'/'.join(filter(None, [resource, name, subresource]))}`"
        if self.fault == CRASH:
            return f"The operator was killed right after {request}, and restarted."
        if self.fault == LOST_ANSWER:
            return f"The operator's {request} was carried out, but the answer was lost."
        return f"The operator's {request} was refused once, with {REFUSAL_CODE}."


def resource_of(call: Object) -> str:
    resource: str = f"{call['resource']}.{call['group']}" if call["group"] else call["resource"]
    return f"{resource}/{call['subresource']}" if call["subresource"] else resource


def is_change(call: Object) -> bool:
    return bool(call["changes"]) and resource_of(call) not in INCIDENTAL


def points_in(calls: Sequence[Object], events: Sequence[Object]) -> Iterator[Point]:
    """Those of one run without faults."""
    writes: Counter[tuple[str, str]] = Counter()
    for call in filter(is_change, calls):
        write = call["verb"], resource_of(call)
        writes[write] += 1
        for fault in CRASH, LOST_ANSWER, REFUSAL:
            yield Point(fault, *write, writes[write])

    # Only a list that accepts any version can be from the past. Informers in Go begin with one.
    takes_old_lists = {resource_of(call) for call in calls if call["verb"] == "list" and call["anyVersion"]}
    heard: Counter[tuple[str, str]] = Counter()
    for event in events:
        kind = event["type"].lower(), event["resource"]
        heard[kind] += 1
        yield Point(MISSED_EVENT, *kind, heard[kind])
        if event["resource"] in takes_old_lists and event is not events[-1]:
            yield Point(OLD_LIST, *kind, heard[kind])
