"""Which taints a pod's tolerations cover."""

from collections.abc import Collection, Iterable

from kubekit.api.core_v1 import Taint, Toleration

NOT_READY = "node.kubernetes.io/not-ready"
UNREACHABLE = "node.kubernetes.io/unreachable"
UNSCHEDULABLE = "node.kubernetes.io/unschedulable"
CLOUD_UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"
CLOUD_SHUTDOWN = "node.cloudprovider.kubernetes.io/shutdown"


def tolerates(toleration: Toleration, taint: Taint) -> bool:
    return (
        toleration.get("effect", "") in ("", taint["effect"])
        and toleration.get("key", "") in ("", taint["key"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )


def untolerated(
    taints: Iterable[Taint], tolerations: Collection[Toleration], effects: Collection[str]
) -> list[Taint]:
    """The taints with one of the given effects that no toleration covers."""
    return [
        taint
        for taint in taints
        if taint["effect"] in effects and not any(tolerates(toleration, taint) for toleration in tolerations)
    ]
