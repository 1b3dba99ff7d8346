"""What a pod may ask for that this kubelet cannot give. Such a pod must not start, or it would silently go without.

It stays Pending, as it does upstream on a runtime that lacks the feature. Were it failed, its ReplicaSet would
replace it at once, and fill the cluster with failed pods.
"""

from kubekit.api.core_v1 import Container, PodSpec
from kubeling.kubelet.problems import Problem, config_error


def check_sandbox(spec: PodSpec) -> None:
    """Raises Problem."""
    if spec.get("hostUsers") is False:
        raise Problem("FailedCreatePodSandBox", _lacking("user namespaces (hostUsers: false)"))
    if spec.get("resourceClaims"):
        raise Problem("FailedPrepareDynamicResources", _lacking("resource claims"))


def check_container(container: Container) -> None:
    """Raises Problem."""
    if container.get("volumeDevices"):
        raise config_error(_lacking("block devices (volumeDevices)"))
    for mount in container.get("volumeMounts", ()):
        if mount.get("recursiveReadOnly") == "Enabled":
            raise config_error(_lacking("recursive read-only mounts"))


def _lacking(feature: str) -> str:
    return f"this kubelet does not support {feature}"
