"""RuntimeClass: a pod takes on its class's overhead, node selector and tolerations."""

import math

from kubekit.api.core_v1 import Toleration
from kubekit.api.node_v1 import RuntimeClass
from kubekit.api.resources import PODS, RUNTIME_CLASSES
from kubekit.apiserver.admission import Plugin, Write
from kubekit.component_helpers.pod_resources import amounts_of
from kubekit.component_helpers.taints import tolerates
from kubeling.controlplane.context import ControlPlane


def plugin(plane: ControlPlane) -> Plugin:
    classes = plane.api.mirror(RUNTIME_CLASSES)

    async def class_of(write: Write) -> RuntimeClass:
        if not (name := write.new["spec"].get("runtimeClassName")):
            return {}
        if found := await classes.find("", name):
            return found
        raise write.refusal(f'pod rejected: RuntimeClass "{name}" not found')

    async def apply(write: Write) -> None:
        if not write.creates(PODS):
            return
        spec = write.new["spec"]
        chosen = await class_of(write)
        if (overhead := chosen.get("overhead", {}).get("podFixed")) and not spec.get("overhead"):
            spec["overhead"] = dict(overhead)
        for key, value in chosen.get("scheduling", {}).get("nodeSelector", {}).items():
            if (own := spec.setdefault("nodeSelector", {}).setdefault(key, value)) != value:
                raise write.refusal(
                    f"conflict: runtimeClass.scheduling.nodeSelector[{key}] = {value}; "
                    f"pod.spec.nodeSelector[{key}] = {own}"
                )
        if tolerations := chosen.get("scheduling", {}).get("tolerations"):
            spec["tolerations"] = _merged(spec.get("tolerations", []), tolerations)

    async def check_overhead(write: Write) -> None:
        if not write.creates(PODS):
            return
        own = write.new["spec"].get("overhead")
        fixed = (await class_of(write)).get("overhead", {}).get("podFixed")
        if (own or "spec.overhead" in write.emptied) and not fixed:
            raise write.refusal(
                "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"
            )
        if amounts_of(own) != amounts_of(fixed):
            raise write.refusal("pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead")

    return Plugin(apply, check_overhead)


def _merged(own: list[Toleration], added: list[Toleration]) -> list[Toleration]:
    for toleration in added:
        if not any(_covers(each, toleration) for each in own):
            own = [*(each for each in own if not _covers(toleration, each)), toleration.copy()]
    return own


def _covers(wide: Toleration, narrow: Toleration) -> bool:
    key = narrow.get("key", "")
    value = narrow.get("value", "")
    effect = narrow.get("effect", "")
    return (
        tolerates(wide, {"key": key, "value": value, "effect": effect})
        and (wide.get("operator") == "Exists" or narrow.get("operator") != "Exists")
        and wide.get("tolerationSeconds", math.inf) >= narrow.get("tolerationSeconds", math.inf)
    )
