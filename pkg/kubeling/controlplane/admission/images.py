"""AlwaysPullImages: a pod cannot use an image just because another tenant's pod has pulled it."""

from kubekit.api.resources import PODS
from kubekit.apiserver.admission import Plugin, Write
from kubeling.controlplane.context import ControlPlane


def always_pull(_: ControlPlane) -> Plugin:
    async def force(write: Write) -> None:
        if write.creates(PODS) or write.updates(PODS) or write.updates(PODS, "ephemeralcontainers"):
            for kind in "initContainers", "containers", "ephemeralContainers":
                before = {
                    (c["name"], c.get("image"))
                    for c in (write.old["spec"].get(kind, ()) if write.old else ())
                }
                for container in write.new["spec"].get(kind) or ():
                    if (container["name"], container.get("image")) not in before:
                        container["imagePullPolicy"] = "Always"

    return Plugin(mutate=force)
