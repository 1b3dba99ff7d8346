"""TaintNodesByCondition and DefaultTolerationSeconds: the two ends of a node's health taints."""

from kubekit.api.resources import NODES, PODS
from kubekit.apiserver.admission import Plugin, Write
from kubekit.component_helpers.taints import NOT_READY, UNREACHABLE
from kubeling.controlplane.context import ControlPlane


def taint_new_nodes(_: ControlPlane) -> Plugin:
    """A node takes no pods until the node controller has seen that it is ready."""

    async def taint(write: Write) -> None:
        if write.creates(NODES):
            taints = write.new["spec"].setdefault("taints", [])
            if not any((taint["key"], taint["effect"]) == (NOT_READY, "NoSchedule") for taint in taints):
                taints.append({"key": NOT_READY, "effect": "NoSchedule"})

    return Plugin(mutate=taint)


def default_tolerations(plane: ControlPlane) -> Plugin:
    patience = {
        NOT_READY: plane.settings.not_ready_toleration_seconds,
        UNREACHABLE: plane.settings.unreachable_toleration_seconds,
    }

    async def tolerate(write: Write) -> None:
        if not (write.creates(PODS) or write.updates(PODS)):
            return
        tolerations = write.new["spec"].setdefault("tolerations", [])
        covered = {each.get("key") for each in tolerations if each.get("effect", "NoExecute") == "NoExecute"}
        tolerations += [
            {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}
            for key, seconds in patience.items()
            if not covered & {key, None}
        ]

    return Plugin(mutate=tolerate)
