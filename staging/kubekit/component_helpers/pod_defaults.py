"""The defaults of a pod and its parts. All but `_pod` apply to pod templates too."""

from collections.abc import Callable
from typing import Any

from kubekit.api.core_v1 import Container, ImageVolumeSource, Pod, PodSpec, Volume
from kubekit.apimachinery.objects import Object
from kubekit.component_helpers.pod_resources import pod_requests
from kubekit.component_helpers.pods import containers_of


def constants(**values: object) -> Callable[[Any], None]:
    """The defaults of a type whose fields do not depend on each other."""

    def fill(struct: Object) -> None:
        for name, value in values.items():
            struct.setdefault(name, value)

    return fill


def _pod(pod: Pod) -> None:
    spec = pod["spec"]
    spec.setdefault("enableServiceLinks", True)
    for container in containers_of(spec):
        resources = container["resources"]
        if "limits" in resources:
            resources["requests"] = resources["limits"] | resources.get("requests", {})
        for port in container.get("ports", ()) if spec.get("hostNetwork") else ():
            port.setdefault("hostPort", port["containerPort"])
    if limits := spec.get("resources", {}).get("limits"):
        summed = pod_requests(
            {"containers": spec["containers"], "initContainers": spec.get("initContainers", [])}
        )
        needed = {name: str(summed[name]) for name in ("cpu", "memory") if name in summed}
        spec["resources"]["requests"] = limits | needed | spec["resources"].get("requests", {})


def _spec(spec: PodSpec) -> None:
    spec.setdefault("restartPolicy", "Always")
    spec.setdefault("dnsPolicy", "ClusterFirst")
    spec.setdefault("schedulerName", "default-scheduler")
    spec.setdefault("securityContext", {})
    if spec.setdefault("terminationGracePeriodSeconds", 30) < 0:
        spec["terminationGracePeriodSeconds"] = 1
    if account := spec.get("serviceAccountName") or spec.get("serviceAccount"):
        spec["serviceAccountName"] = spec["serviceAccount"] = account


def _pull_policy(image: str) -> str:
    name, _, digest = image.partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return "Always" if tag == "latest" or (name and not tag and not digest) else "IfNotPresent"


def _container(container: Container) -> None:
    container.setdefault("imagePullPolicy", _pull_policy(container.get("image", "")))
    container.setdefault("terminationMessagePath", "/dev/termination-log")
    container.setdefault("terminationMessagePolicy", "File")


def _volume(volume: Volume) -> None:
    if volume.keys() == {"name"}:
        volume["emptyDir"] = {}


def _image_volume(source: ImageVolumeSource) -> None:
    source.setdefault("pullPolicy", _pull_policy(source.get("reference", "")))


_file_mode = constants(defaultMode=0o644)

DEFAULTS: dict[str, Callable[[Any], None]] = {
    "core.v1.Pod": _pod,
    "core.v1.PodSpec": _spec,
    "core.v1.Container": _container,
    "core.v1.EphemeralContainer": _container,
    "core.v1.Probe": constants(timeoutSeconds=1, periodSeconds=10, successThreshold=1, failureThreshold=3),
    "core.v1.HTTPGetAction": constants(path="/", scheme="HTTP"),
    "core.v1.GRPCAction": constants(service=""),
    "core.v1.ObjectFieldSelector": constants(apiVersion="v1"),
    "core.v1.Volume": _volume,
    "core.v1.SecretVolumeSource": _file_mode,
    "core.v1.ConfigMapVolumeSource": _file_mode,
    "core.v1.DownwardAPIVolumeSource": _file_mode,
    "core.v1.ProjectedVolumeSource": _file_mode,
    "core.v1.ServiceAccountTokenProjection": constants(expirationSeconds=3600),
    "core.v1.HostPathVolumeSource": constants(type=""),
    "core.v1.ImageVolumeSource": _image_volume,
}
