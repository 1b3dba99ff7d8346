"""The fields of a pod whose features are switched off. They are dropped from pods and from their templates."""

from collections.abc import Callable
from functools import partial

from kubekit.apimachinery.objects import Object
from kubekit.apiserver.registry.switched_off import SwitchedOff

_OF_CONTAINER = ("restartPolicyRules", "env.valueFrom.fileKeyRef")
_LISTS = ("containers", "initContainers", "ephemeralContainers")
_OF_SPEC = (
    *(f"{name}.{field}" for name in _LISTS for field in _OF_CONTAINER),
    *("containers.restartPolicy", "ephemeralContainers.restartPolicy", "hostnameOverride"),
    *("volumes.projected.sources.clusterTrustBundle", "volumes.projected.sources.podCertificate"),
)


def switched_off_in_pod(spec_path: str, *others: str) -> SwitchedOff:
    return SwitchedOff(
        *(f"{spec_path}.{path}" for path in _OF_SPEC), *others, also=partial(_drop_more, spec_path)
    )


def _drop_more(spec_path: str, new: Object, old: Object | None) -> None:
    spec = _spec_in(new, spec_path)
    before = _spec_in(old or {}, spec_path)
    # An image volume goes whole, and its mounts with it.
    if (images := _image_volumes(spec)) and not _image_volumes(before):
        _keep(spec, "volumes", lambda volume: "image" not in volume)
        for container in _containers(spec):
            _keep(container, "volumeMounts", lambda mount: mount["name"] not in images)
    if (stopping := _with_stop_signal(spec)) and not _with_stop_signal(before):
        for container in stopping:
            del container["lifecycle"]["stopSignal"]
            if not container["lifecycle"]:
                del container["lifecycle"]
    for container in spec.get("initContainers", ()):
        if container.get("restartPolicy", "Always") != "Always":
            del container["restartPolicy"]


def _containers(spec: Object) -> list[Object]:
    return [container for name in _LISTS for container in spec.get(name) or ()]


def _with_stop_signal(spec: Object) -> list[Object]:
    return [container for container in _containers(spec) if "stopSignal" in container.get("lifecycle", ())]


def _spec_in(obj: Object, path: str) -> Object:
    for step in path.split("."):
        obj = obj.get(step, {})
    return obj


def _image_volumes(spec: Object) -> set[str]:
    return {volume["name"] for volume in spec.get("volumes", ()) if "image" in volume}


def _keep(holder: Object, name: str, is_wanted: Callable[[Object], bool]) -> None:
    if kept := list(filter(is_wanted, holder.pop(name, ()))):
        holder[name] = kept
