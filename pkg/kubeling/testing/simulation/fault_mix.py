"""Which faults a seed makes, and when."""

from collections.abc import Iterator
from random import Random

from kubeling.testing.simulation.faults import AT_EVENTS, AT_REQUESTS, AT_THE_STORE, KINDS, SimulatedFault
from kubeling.testing.simulation.world import API_SERVER, KUBELET, MANAGER, SCHEDULER

# What `draw` chooses from: (weight, kind, target, most seconds). The faults that make a program start again
# and list everything are the rarest, or the cluster would hardly ever be up.
_MIX = [
    (100, "lose-request", "", 2),
    (130, "delay-request", "", 15),
    (110, "repeat-request", "", 15),
    (120, "lose-answer", "", 2),
    (60, "cut-watch", "", 2),
    (120, "delay-watch", "", 10),
    (70, "lose-store-answer", "", 2),
    (70, "delay-store-write", "", 5),
    (4, "crash", API_SERVER, 5),
    (3, "crash", MANAGER, 5),
    (4, "crash", SCHEDULER, 5),
    (16, "crash", KUBELET, 10),
    (30, "pause", "", 8),
    (20, "partition", "", 8),
    (5, "partition", KUBELET, 70),
    (2, "lose-leader", MANAGER, 10),
    (2, "lose-leader", SCHEDULER, 10),
    (20, "compact", "", 0),
    (12, "lag-cache", "", 6),
    (6, "restart-stale", KUBELET, 15),
    (1, "restart-stale", MANAGER, 40),
    (25, "skew-clock", "", 30),
    (5, "lose-node", "", 70),
    (3, "replace-node", "", 60),
]
# Without an aim the commonest messages would catch all the faults, and the rare ones have the most bugs.
_AIMS = [
    *("/pods", "/nodes", "/services", "/(ipaddresses|nodeports)", "/jobs", "/replicasets", "/deployments"),
    *("/statefulsets", "/persistentvolume", "/resourcequotas", "/configmaps", r"/[^/]+\.com/"),
]
_AIMS_AT_REQUESTS = [
    "POST .*/pods$",
    "DELETE .*/pods/",
    "/binding",
    "/pods/.*/status",
    "^POST",
    "^DELETE",
    "^GET",
]


def draw(seed: int, count: int, seconds: float) -> Iterator[SimulatedFault]:
    """So many faults within that time. Each seed favours other kinds, since an even mix hides some bugs."""
    chance = Random(f"faults/{seed}")
    favour = {kind: chance.choice([0.2, 1, 1, 3]) for kind in KINDS}
    weights = [weight * favour[kind] for weight, kind, _, _ in _MIX]
    for at in sorted(chance.uniform(0, seconds) for _ in range(count)):
        _, kind, target, most = chance.choices(_MIX, weights)[0]
        aim = ""
        if kind in AT_REQUESTS:
            aim = chance.choice([chance.choice(_AIMS_AT_REQUESTS), f"^(?!GET).*{chance.choice(_AIMS)}"])
        elif kind in AT_EVENTS or kind in AT_THE_STORE:
            aim = chance.choice(_AIMS)
        # Most are short.
        yield SimulatedFault(round(at, 3), kind, target, round(most * chance.random() ** 2, 3), aim)
