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
    # Whether it compares the two sides. The others only help to read those that do.
    is_compared: bool = True


WORKS = {
    "up": Work("`kubeling up` to two Ready nodes", "s"),
    "harness": Work("Harness to a Running pod; upstream's etcd and API server to ready", "s"),
    "one pod": Work("One pod, create to Ready", "s"),
    "bare CRI": Work("The same by bare CRI calls", "s", is_compared=False),
    "burst": Work("30 pods at once, all Ready", "s"),
    "exit": Work("A container's exit shown in its status", "s"),
    "creates": Work("Pod creates, 32 clients", "/s"),
    "gets": Work("GETs, 32 clients", "/s"),
    "list": Work("LIST of 10,000 pods, from the cache", "s"),
    "deliveries": Work("Watch deliveries, 100 watchers", "/s"),
    "delivery delay": Work("In that flood, from a create's request to its delivery", "s"),
    "bindings": Work("Waiting pods bound, 1,000 nodes", "/s"),
    "bindings and events": Work("The same, until their events are stored too", "/s"),
    "applies": Work("Server-side applies of Deployments, 32 clients", "/s"),
    "rules": Work("Writes of a custom resource with 8 CEL rules, 32 clients", "/s"),
    "definitions": Work("50 large CRDs, up to discovery and OpenAPI", "s"),
    "helm": Work("`helm install` of 320 objects", "s"),
    "namespace": Work("Deleting a namespace with those and 1,000 more", "s"),
    "idle memory": Work("Idle memory of the five programs", "MiB"),
    "peak memory": Work("API server's peak memory, 10,000 pods", "MiB"),
    "idle CPU": Work("An idle two-node lab's CPU", "% of a core"),
}
# By work: our samples, and upstream's.
Results = dict[str, tuple[list[Sample], list[Sample]]]


def median(samples: list[Sample]) -> float:
    return statistics.median(sample.value for sample in samples)


def table(results: Results) -> Iterator[str]:
    yield "| Work | Kubeling | Upstream | Ratio |"
    yield "| --- | --- | --- | --- |"
    for name, work in WORKS.items():
        if name in results:
            ours, theirs = results[name]
            ratio = f"{median(ours) / median(theirs):.2f}" if theirs and work.is_compared else ""
            yield f"| {work.title} | {_cell(ours, work)} | {_cell(theirs, work)} | {ratio} |"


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
    """A bar for each work: how many times better than upstream, on a logarithmic scale."""
    rows = [(WORKS[name], *results[name]) for name in WORKS if name in results and WORKS[name].is_compared]
    even = 480
    step = 26
    height = 26 * len(rows) + 56

    def across(times_better: float) -> float:
        return even + 70 * max(-1.0, min(4.0, math.log2(times_better)))

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 830 {height}" font-family="sans-serif" font-size="13">',
        f'<rect width="830" height="{height}" fill="white"/>',
        '<text x="10" y="22" font-weight="bold">How many times better than upstream'
        " (logarithmic, from 1)</text>",
    ]
    for index, (work, ours, theirs) in enumerate(rows):
        power = 1 if work.unit == "/s" else -1
        better = (median(ours) / median(theirs)) ** power
        top = 40 + index * step
        left = min(even, across(better))
        right = max(even, across(better))
        colour = "#2a7f62" if better >= 1 else "#c9772b"
        parts += [
            f'<text x="10" y="{top + 14}">{html.escape(work.title.replace("`", ""))}</text>',
            f'<rect x="{left:.0f}" y="{top}" width="{right - left:.0f}" height="18" fill="{colour}"/>',
            f'<text x="{right + 6:.0f}" y="{top + 14}">{better:.2f}</text>',
        ]
    return "\n".join([*parts, f'<path d="M{even} 34V{height - 12}" stroke="#666"/>', "</svg>\n"])
