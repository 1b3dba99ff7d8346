"""The table and the chart."""

import html
import math
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from side_by_side.sides import Sample


class Work(NamedTuple):
    title: str
    unit: str
    # Ours over upstream's: at least this for a rate, and at most this for anything else.
    target: float | None


WORKS = {
    "up": Work("`kubeling up` to two Ready nodes", "s", 0.6),
    "harness": Work("Harness to a Running pod; upstream's etcd and API server to ready", "s", None),
    "one pod": Work("One pod, create to Ready", "s", 0.35),
    "bare CRI": Work("The same by bare CRI calls", "s", None),
    "burst": Work("30 pods at once, all Ready", "s", 0.8),
    "exit": Work("A container's exit shown in its status", "s", 0.3),
    "creates": Work("Pod creates, 32 clients", "/s", 1.0),
    "gets": Work("GETs, 32 clients", "/s", 1.2),
    "list": Work("LIST of 10,000 pods, from the cache", "s", 1 / 3),
    "deliveries": Work("Watch deliveries, 100 watchers", "/s", 1.2),
    "bindings": Work("Waiting pods bound, 1,000 nodes", "/s", 1.5),
    "bindings and events": Work("The same, until their events are stored too", "/s", None),
    "idle memory": Work("Idle memory of the five programs", "MiB", 1.0),
    "peak memory": Work("API server's peak memory, 10,000 pods", "MiB", 0.4),
    "idle CPU": Work("An idle two-node lab's CPU", "% of a core", None),
}
# By work: our samples, and upstream's.
Results = dict[str, tuple[list[Sample], list[Sample]]]


def median(samples: list[Sample]) -> float:
    return statistics.median(sample.value for sample in samples)


def table(results: Results) -> Iterator[str]:
    yield "| Work | Kubeling | Upstream | Ratio | Target | Met |"
    yield "| --- | --- | --- | --- | --- | --- |"
    for name, work in WORKS.items():
        if name in results:
            ours, theirs = results[name]
            ratio = f"{median(ours) / median(theirs):.2f}" if theirs and name != "bare CRI" else ""
            cells = work.title, _cell(ours, work), _cell(theirs, work), ratio, *_verdict(name, results)
            yield f"| {' | '.join(cells)} |"


def _verdict(name: str, results: Results) -> tuple[str, str]:
    (ours, theirs) = results[name]
    work = WORKS[name]
    if name == "idle CPU":
        target = "under 5%"
        met = median(ours) < 5
    elif name == "bare CRI":
        target = "one pod within 2 times this"
        met = median(results["one pod"][0]) <= 2 * median(ours)
    elif theirs and name == "harness":
        target = "upstream + 1 s"
        met = median(ours) <= median(theirs) + 1
    elif not theirs or work.target is None:
        return "", ""
    elif work.unit == "/s":
        target = f"≥ {work.target:.2g}"
        met = median(ours) >= work.target * median(theirs)
    else:
        target = f"≤ {work.target:.2g}"
        met = median(ours) <= work.target * median(theirs)
    return target, "yes" if met else "**no**"


def _cell(samples: list[Sample], work: Work) -> str:
    if not samples:
        return ""
    values = [sample.value for sample in samples]
    text = f"{_number(median(samples))} {work.unit} ({_number(min(values))} to {_number(max(values))})"
    if cpu := [sample.server_cpu for sample in samples if sample.server_cpu]:
        text += f"; CPU {_number(statistics.median(cpu) * 1e6)} µs"
    if load := [sample.load_share for sample in samples if sample.load_share]:
        text += f", load {statistics.median(load):.0%}"
    return text


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def chart(results: Results) -> str:
    """A bar for each work: how many times better than upstream, on a logarithmic scale, with a tick at the target."""
    rows = [(WORKS[name], *results[name]) for name in WORKS if name in results and WORKS[name].target]
    even = 440
    step = 26
    height = 26 * len(rows) + 56

    def across(times_better: float) -> float:
        return even + 70 * max(-1.6, min(4.0, math.log2(times_better)))

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 790 {height}" font-family="sans-serif" font-size="13">',
        f'<rect width="790" height="{height}" fill="white"/>',
        '<text x="10" y="22" font-weight="bold">How many times better than upstream'
        " (logarithmic, from 1; a tick marks the target)</text>",
    ]
    for index, (work, ours, theirs) in enumerate(rows):
        power = 1 if work.unit == "/s" else -1
        better = (median(ours) / median(theirs)) ** power
        wanted = (work.target or 1) ** power
        top = 40 + index * step
        left = min(even, across(better))
        right = max(even, across(better))
        colour = "#2a7f62" if better >= wanted else "#c9772b"
        parts += [
            f'<text x="10" y="{top + 14}">{html.escape(work.title.replace("`", ""))}</text>',
            f'<rect x="{left:.0f}" y="{top}" width="{right - left:.0f}" height="18" fill="{colour}"/>',
            f'<path d="M{across(wanted):.0f} {top - 2}v22" stroke="black" stroke-width="2"/>',
            f'<text x="{max(right, across(wanted)) + 6:.0f}" y="{top + 14}">{better:.2f}</text>',
        ]
    return "\n".join([*parts, f'<path d="M{even} 34V{height - 12}" stroke="#666"/>', "</svg>\n"])
