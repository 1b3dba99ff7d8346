"""One run: sends every case to both servers, groups the differences by cause, and reports them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import orjson

from .answers import VERDICT, Answer, Difference, difference, shape, unequal_values
from .cases import Case
from .oracle import Oracle
from .sending import Sender
from .servers import NO_ANSWER
from .shrinking import shrink

_SHOWN_CHARACTERS = 700


@dataclass
class Finding:
    case: Case
    ours: Answer
    theirs: Answer

    @property
    def size(self) -> int:
        return len(orjson.dumps(self.case.base)) + 4 * len(orjson.dumps(self.case.edits))


@dataclass
class Run:
    ours: Sender
    oracle: Oracle
    counts: Counter[str] = field(default_factory=Counter)
    unanswered: int = 0
    findings: dict[Difference, list[Finding]] = field(default_factory=lambda: defaultdict(list))
    # Of the cases without a difference, the smallest for each thing that upstream has objected to.
    samples: dict[tuple[str, ...], Finding] = field(default_factory=dict)

    async def compare(self, case: Case) -> Finding:
        return Finding(case, await self.ours.answer(case), await self.oracle.answer(case))

    async def judge(self, case: Case) -> None:
        finding = await self.compare(case)
        if finding.theirs.code == NO_ANSWER:
            self.unanswered += 1
            return
        self.counts["cases"] += 1
        self.counts["accepted"] += finding.theirs.accepted
        if found := difference(finding.ours, finding.theirs):
            self.counts[found.aspect] += 1
            self.findings[found].append(finding)
        elif len(subjects := finding.theirs.fields or finding.theirs.warnings) == 1:
            key = (case.subresource, shape(subjects[0]), str(finding.theirs.code))
            self.samples[key] = min(self.samples.get(key, finding), finding, key=lambda each: each.size)

    async def shrunk(self, cause: Difference) -> Finding:
        async def still_differs(case: Case) -> bool:
            tried = await self.compare(case)
            return difference(tried.ours, tried.theirs) == cause

        return await self.compare(await shrink(self.smallest(cause).case, still_differs))

    def smallest(self, cause: Difference) -> Finding:
        return min(self.findings[cause], key=lambda finding: finding.size)

    def causes(self) -> list[Difference]:
        """Other verdicts first, and the frequent before the rare."""
        return sorted(self.findings, key=lambda cause: (cause.aspect != VERDICT, -len(self.findings[cause])))

    def summary(self) -> str:
        counts = self.counts
        aspects = [name for name in counts if name not in ("cases", "accepted", VERDICT)]
        others = sum(counts[name] for name in aspects)
        return (
            f"{counts['cases']} cases, of which upstream accepts {counts['accepted']}."
            f" {counts[VERDICT]} get another verdict, and {others} ({others / counts['cases']:.2%}) differ otherwise"
            f" ({', '.join(f'{name}: {counts[name]}' for name in sorted(aspects))})."
            f" Upstream gave no answer to {self.unanswered} more."
        )


def describe(cause: Difference, count: int, finding: Finding) -> Iterator[str]:
    case = finding.case
    yield f"{cause.aspect}, {count} x: {cause.cause}"
    yield f"  {case.verb} {case.base['apiVersion']} {case.base['kind']} {case.subresource}".rstrip()
    yield f"  object:   {_short({key: value for key, value in case.base.items() if key not in ('apiVersion', 'kind')})}"
    if case.history:
        yield f"  history:  {_short(case.history)}"
    if case.edits:
        yield f"  edits:    {_short(case.edits)}"
    if cause.aspect in ("object", "ownership"):
        for path, ours, theirs in unequal_values(finding.ours.object, finding.theirs.object)[:3]:
            yield f"  {path}: Kubeling {_short(ours)}, upstream {_short(theirs)}"
        return
    for name, answer in ("Kubeling", finding.ours), ("upstream", finding.theirs):
        yield f"  {name}: {answer.code} {answer.text[:_SHOWN_CHARACTERS]}"


def _short(value: Any) -> str:
    return orjson.dumps(value).decode()[:_SHOWN_CHARACTERS]
