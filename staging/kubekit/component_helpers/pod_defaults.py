"""The defaults of a pod and its parts. All but `_pod` apply to pod templates too."""

import re
from collections.abc import Callable
from typing import Any

from kubekit.api.core_v1 import Container, Pod, PodSpec, PodStatus, Volume
from kubekit.apimachinery.objects import Object
from kubekit.component_helpers.pod_resources import pod_limits, pod_requests
from kubekit.component_helpers.pods import containers_of

_SHARED = ("cpu", "memory")
_HOST_PART = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
_PATH_PART = r"[a-z0-9]++(?:(?:__|[._]|-++)[a-z0-9]++)*"
_IMAGE = re.compile(
    rf"(?:(?:localhost|(?=[^/]*[.:A-Z]){_HOST_PART}(?:\.{_HOST_PART})*)(?::[0-9]+)?/)?{_PATH_PART}(?:/{_PATH_PART})*"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?(?:@(?P<digest>sha(?:256:[0-9a-f]{64}|384:[0-9a-f]{96}|512:[0-9a-f]{128})))?",
    re.ASCII,
)
_LONGEST_IMAGE = 530
_LONGEST_IMAGE_NAME = 255


def constants(**values: object) -> Callable[[Any], None]:
    """The defaults of a type whose fields do not depend on each other."""

    def fill(struct: Object) -> None:
        for name, value in values.items():
            struct.setdefault(name, value)

    return fill


def _pod(pod: Pod) -> None:
    spec = pod["spec"]
    spec.setdefault("enableServiceLinks", True)
    if spec["terminationGracePeriodSeconds"] < 0:
        spec["terminationGracePeriodSeconds"] = 1
    for container in containers_of(spec):
        resources = container["resources"]
        if "limits" in resources:
            resources["requests"] = resources["limits"] | resources.get("requests", {})
        for port in container.get("ports", ()) if spec.get("hostNetwork") else ():
            if port["containerPort"]:
                port.setdefault("hostPort", port["containerPort"])
    if spec.get("resources"):
        _pod_level_resources(spec)


def _pod_level_resources(spec: PodSpec) -> None:
    """What the pod as a whole leaves out comes from its containers, or else from its own limits."""
    resources = spec["resources"]
    parts: PodSpec = {"containers": spec["containers"], "initContainers": spec.get("initContainers", [])}
    if "limits" in resources or "requests" in resources:
        for name, amount in pod_limits(parts).items():
            if name.startswith("hugepages-") and name not in resources.get("requests", ()):
                resources.setdefault("limits", {}).setdefault(name, str(amount))
    limits = resources.get("limits", {})
    wanted = {name: limits[name] for name in limits if name in _SHARED or name.startswith("hugepages-")}
    wanted |= {name: str(amount) for name, amount in pod_requests(parts).items() if name in _SHARED}
    if limits and wanted:
        resources["requests"] = wanted | resources.get("requests", {})


def _status(status: PodStatus) -> None:
    listed = status.get("podIPs") or [{}]
    if address := status.get("podIP") or listed[0].get("ip"):
        # The older field wins, since older clients know no other.
        status["podIP"] = address
        status["podIPs"] = listed if listed[0].get("ip") == address else [{"ip": address}]


def _spec(spec: PodSpec) -> None:
    spec.setdefault("restartPolicy", "Always")
    spec.setdefault("dnsPolicy", "ClusterFirst")
    spec.setdefault("schedulerName", "default-scheduler")
    spec.setdefault("securityContext", {})
    spec.setdefault("terminationGracePeriodSeconds", 30)
    if account := spec.get("serviceAccountName") or spec.get("serviceAccount"):
        spec["serviceAccountName"] = spec["serviceAccount"] = account


def _pull_policy(image: str) -> str:
    """`latest` is pulled every time, and so is a name without a tag, which means the same."""
    match = _IMAGE.fullmatch(image) if len(image) <= _LONGEST_IMAGE else None
    is_bare = match and not match["tag"] and not match["digest"] and len(image) <= _LONGEST_IMAGE_NAME
    return "Always" if is_bare or (match and match["tag"] == "latest") else "IfNotPresent"


def _container(container: Container) -> None:
    container.setdefault("imagePullPolicy", _pull_policy(container.get("image", "")))
    container.setdefault("terminationMessagePath", "/dev/termination-log")
    container.setdefault("terminationMessagePolicy", "File")


def _volume(volume: Volume) -> None:
    if volume.keys() == {"name"}:
        volume["emptyDir"] = {}


_file_mode = constants(defaultMode=0o644)

DEFAULTS: dict[str, Callable[[Any], None]] = {
    "core.v1.Pod": _pod,
    "core.v1.PodSpec": _spec,
    "core.v1.PodStatus": _status,
    "core.v1.TypedLocalObjectReference": constants(apiGroup=None),
    "core.v1.TypedObjectReference": constants(apiGroup=None),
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
    "core.v1.AzureDiskVolumeSource": constants(readOnly=False),
    "core.v1.HostPathVolumeSource": constants(type=""),
}
