"""Spread or pack? Plays the same day of 10,000 pods on 200 nodes under two scheduler configurations.

python compare_schedulers.py [--pods N] [--nodes N] [--plot FILE.svg]
"""

import argparse
import math
import random
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.table import Table

from kubeling.testing import Simulation

HOUR = 3600
DAY = 24 * HOUR
PACK = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
CONFIGURATIONS = {"spread": {}, "pack": {"profiles": [{"pluginConfig": [PACK]}]}}
COLOURS = {"spread": "#1f6fb2", "pack": "#d9730d"}


def play_the_day(pods, nodes, configuration):
    simulation = Simulation(seed=1, scheduler_config=configuration, scheduling_only=True)
    for number in range(nodes):
        simulation.add_node(f"node-{number}", cpu=16, memory="64Gi")
    chance = random.Random(1)
    for number in range(pods):
        # Most pods are small. The few that need a whole node cannot wait, and so may preempt.
        cpu = chance.choices([1, 2, 4, 8, 16], weights=[45, 30, 20, 4.8, 0.2])[0]
        simulation.add_pod(
            f"pod-{number}",
            at=chance.triangular(0, 22 * HOUR, 12 * HOUR),
            runs_for=chance.expovariate(1 / (1.25 * HOUR)),
            cpu=cpu,
            memory=f"{3 * cpu}Gi",
            priority=100 if cpu == 16 else 0,
        )
    return simulation.run(DAY, sample_every=600)


def figures(result):
    waits = sorted(wait.seconds for wait in result.waits)
    return {
        "Pods placed": f"{len(result.placements):,}",
        "Pods that waited over a minute": f"{sum(seconds > 60 for seconds in waits):,}",
        "Mean wait, s": f"{statistics.mean(waits):,.0f}",
        "Longest wait, s": f"{waits[-1]:,.0f}",
        "Pods preempted": f"{len(result.evictions):,}",
        "Mean nodes in use": f"{statistics.mean(usage.nodes_in_use for usage in result.usage):.0f}",
        "Most CPU requested": f"{max(usage.cpu / usage.cpu_allocatable for usage in result.usage):.0%}",
    }


def print_table(results):
    table = Table("", *results)
    columns = [figures(result) for result in results.values()]
    for row in columns[0]:
        table.add_row(row, *(column[row] for column in columns))
    Console().print(table)


def chart(results, field, title, top):
    """One line for each configuration, over the day, as SVG."""
    most = max(getattr(usage, field) for result in results.values() for usage in result.usage)
    most = max(math.ceil(most / 10) * 10, 10)
    bottom = top + 180
    yield f'<text x="50" y="{top - 12}" font-weight="bold">{title}</text>'
    yield f'<path d="M50 {top}V{bottom}H650" fill="none" stroke="#888"/>'
    yield f'<text x="44" y="{top + 4}" text-anchor="end">{most}</text>'
    yield f'<text x="44" y="{bottom + 4}" text-anchor="end">0</text>'
    for hour in range(0, 25, 6):
        yield f'<text x="{50 + hour * 25}" y="{bottom + 18}" text-anchor="middle">{hour}:00</text>'
    for number, (name, result) in enumerate(results.items()):
        points = [(50 + 600 * it.at / DAY, bottom - 180 * getattr(it, field) / most) for it in result.usage]
        line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        yield f'<polyline points="{line}" fill="none" stroke="{COLOURS[name]}" stroke-width="2"/>'
        yield f'<text x="660" y="{top + 14 + 18 * number}" fill="{COLOURS[name]}">{name}</text>'


def write_plot(results, path):
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 500" font-family="sans-serif" font-size="13">',
        '<rect width="720" height="500" fill="white"/>',
        *chart(results, "nodes_in_use", "Nodes in use", top=35),
        *chart(results, "waiting_pods", "Pods that wait for a node", top=285),
        "</svg>\n",
    ]
    path.write_text("\n".join(parts))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pods", type=int, default=10_000)
    parser.add_argument("--nodes", type=int, default=200)
    parser.add_argument("--plot", type=Path, default=Path("schedulers.svg"))
    options = parser.parse_args()
    if min(options.pods, options.nodes) < 1:
        parser.error("--pods and --nodes must be at least 1")
    # A simulation uses one core, so each gets a process.
    with ProcessPoolExecutor(len(CONFIGURATIONS)) as pool:
        days = pool.map(partial(play_the_day, options.pods, options.nodes), CONFIGURATIONS.values())
        results = dict(zip(CONFIGURATIONS, days, strict=True))
    print_table(results)
    write_plot(results, options.plot)
    print(f"The plot is in {options.plot}")


if __name__ == "__main__":
    main()
