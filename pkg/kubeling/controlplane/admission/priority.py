"""Priority: a pod's priority comes from its class, and only one class is the default."""

from kubekit.api.core_v1 import PodSpec
from kubekit.api.resources import PODS, PRIORITY_CLASSES
from kubekit.api.scheduling_v1 import PriorityClass
from kubekit.apiserver.admission import Plugin, Write
from kubeling.controlplane.context import ControlPlane
from kubeling.controlplane.system_objects import SYSTEM_PRIORITIES

_NO_CLASS: PriorityClass = {"value": 0, "preemptionPolicy": "PreemptLowerPriority"}


def plugin(plane: ControlPlane) -> Plugin:
    classes = plane.api.mirror(PRIORITY_CLASSES)

    def default_class() -> PriorityClass | None:
        defaults = (each for each in classes.all() if each.get("globalDefault"))
        return min(defaults, key=lambda each: each["value"], default=None)

    async def class_of(write: Write, spec: PodSpec) -> PriorityClass:
        if name := spec.get("priorityClassName"):
            if found := await classes.find("", name):
                return found
            raise write.refusal(f"no PriorityClass with name {name} was found")
        if default := default_class():
            spec["priorityClassName"] = default["metadata"]["name"]
        return default or _NO_CLASS

    async def resolve(write: Write) -> None:
        if write.creates(PODS):
            spec = write.new["spec"]
            chosen = await class_of(write, spec)
            for field, value in (
                ("priority", chosen["value"]),
                ("preemptionPolicy", chosen["preemptionPolicy"]),
            ):
                if spec.setdefault(field, value) != value:
                    raise write.refusal(
                        f"the {field} ({spec[field]}) must not be provided in pod spec; its PriorityClass gives {value}"
                    )
        elif write.updates(PODS):
            for field in write.old["spec"].keys() & {"priority", "preemptionPolicy"}:
                write.new["spec"].setdefault(field, write.old["spec"][field])

    async def guard_classes(write: Write) -> None:
        if write.resource != PRIORITY_CLASSES:
            return
        if write.operation == "DELETE":
            if write.name in SYSTEM_PRIORITIES:
                raise write.refusal("this is a system priority class and cannot be deleted")
        elif write.new.get("globalDefault"):
            default = default_class()
            if default and (name := default["metadata"]["name"]) != write.name:
                raise write.refusal(
                    f"PriorityClass {name} is already marked as default. Only one default can exist"
                )

    return Plugin(resolve, guard_classes)
