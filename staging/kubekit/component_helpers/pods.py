"""Questions about a pod's state that every component must answer the same way."""

from collections.abc import Iterator

from kubekit.api.core_v1 import Container, Pod, PodAffinityTerm, PodSpec
from kubekit.apimachinery.objects import condition_of, dig, has_condition, is_terminating
from kubekit.apimachinery.times import parse_time

MIRROR_ANNOTATION = "kubernetes.io/config.mirror"


def is_finished(pod: Pod) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def is_active(pod: Pod) -> bool:
    return not is_finished(pod) and not is_terminating(pod)


def is_ready(pod: Pod) -> bool:
    return has_condition(pod, "Ready")


def ready_since(pod: Pod) -> float | None:
    ready = condition_of(pod, "Ready")
    if not ready or ready["status"] != "True":
        return None
    return parse_time(ready["lastTransitionTime"]) if ready.get("lastTransitionTime") else 0


def node_name_of(pod: Pod) -> list[str]:
    """An informer index: pods by their node, and unbound ones under the empty name."""
    return [pod["spec"].get("nodeName", "")]


def is_sidecar(init_container: Container) -> bool:
    return init_container.get("restartPolicy") == "Always"


def containers_of(spec: PodSpec) -> Iterator[Container]:
    """Init containers, then ordinary ones."""
    yield from spec.get("initContainers") or ()
    yield from spec.get("containers") or ()


def affinity_terms(spec: PodSpec) -> Iterator[PodAffinityTerm]:
    """Of affinity and anti-affinity, required and preferred."""
    for kind in ("podAffinity", "podAntiAffinity") if "affinity" in spec else ():
        rules = dig(spec, "affinity", kind, default={})
        yield from rules.get("requiredDuringSchedulingIgnoredDuringExecution", ())
        for weighted in rules.get("preferredDuringSchedulingIgnoredDuringExecution", ()):
            yield weighted["podAffinityTerm"]
