"""The e2e harness. Public: what `__all__` lists keeps working in every later release."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kubekit.apimachinery.errors import ApiError, StatusError
    from kubeling.lab.errors import LabError
    from kubeling.testing.calls import Call
    from kubeling.testing.cluster import Cluster
    from kubeling.testing.exploration.findings import ExplorationError, Finding
    from kubeling.testing.faults import Fault, FaultNeverStruck, User
    from kubeling.testing.leftovers import LeftBehind
    from kubeling.testing.objects import Objects
    from kubeling.testing.simulation.records import SimulationResult
    from kubeling.testing.simulation.simulation import Simulation
    from kubeling.testing.waiting import WaitTimeout
    from kubeling.testing.webhooks import WebhookAddress

__all__ = [
    "ApiError",
    "Call",
    "Cluster",
    "ExplorationError",
    "Fault",
    "FaultNeverStruck",
    "Finding",
    "LabError",
    "LeftBehind",
    "Objects",
    "Simulation",
    "SimulationResult",
    "StatusError",
    "User",
    "WaitTimeout",
    "WebhookAddress",
]

# Imported on first use, since pytest loads this package in projects that never ask for a cluster.
_HOMES = {
    "ApiError": "kubekit.apimachinery.errors",
    "Call": "kubeling.testing.calls",
    "Cluster": "kubeling.testing.cluster",
    "ExplorationError": "kubeling.testing.exploration.findings",
    "Fault": "kubeling.testing.faults",
    "FaultNeverStruck": "kubeling.testing.faults",
    "Finding": "kubeling.testing.exploration.findings",
    "LabError": "kubeling.lab.errors",
    "LeftBehind": "kubeling.testing.leftovers",
    "Objects": "kubeling.testing.objects",
    "Simulation": "kubeling.testing.simulation.simulation",
    "SimulationResult": "kubeling.testing.simulation.records",
    "StatusError": "kubekit.apimachinery.errors",
    "User": "kubeling.testing.faults",
    "WaitTimeout": "kubeling.testing.waiting",
    "WebhookAddress": "kubeling.testing.webhooks",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
