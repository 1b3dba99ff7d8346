"""The e2e harness. Public: what `__all__` lists keeps working in every later release."""

from kubekit.apimachinery.errors import ApiError, StatusError
from kubeling.lab.errors import LabError
from kubeling.testing.cluster import Cluster
from kubeling.testing.faults import Fault, User
from kubeling.testing.objects import Objects, WaitTimeout
from kubeling.testing.webhooks import WebhookAddress

__all__ = [
    "ApiError",
    "Cluster",
    "Fault",
    "LabError",
    "Objects",
    "StatusError",
    "User",
    "WaitTimeout",
    "WebhookAddress",
]
