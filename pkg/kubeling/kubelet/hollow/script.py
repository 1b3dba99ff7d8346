"""How a simulated container ends, as its pod's spec and its directions have it."""

from collections.abc import Mapping
from typing import NamedTuple

from kubekit.api.core_v1 import Pod
from kubekit.apimachinery.times import parse_duration
from kubekit.component_helpers.hollow import EXIT_AFTER, EXIT_CODE
from kubekit.component_helpers.pods import is_sidecar
from kubeling.kubelet.hollow.directions import Directions


class Ending(NamedTuple):
    exit_code: int
    after: float = 0
    message: str = ""


def ending_of(pod: Pod, container_name: str, directions: Directions) -> Ending | None:
    """None for a container that runs until it is stopped."""
    annotations: Mapping[str, str] = {}
    for container in pod["spec"].get("initContainers", ()):
        if container["name"] == container_name and not is_sidecar(container):
            annotations = directions.for_init_container(pod, container)
    for container in pod["spec"]["containers"]:
        if container["name"] == container_name:
            annotations = directions.for_container(pod, container)
    if EXIT_CODE not in annotations and EXIT_AFTER not in annotations:
        return None
    code = annotations.get(EXIT_CODE, "0")
    if not (code.isascii() and code.isdigit() and len(code) <= 3 and int(code) <= 255):
        return Ending(128, message=f"the annotation {EXIT_CODE} must be a number from 0 to 255")
    try:
        return Ending(int(code), parse_duration(annotations.get(EXIT_AFTER, "0s")))
    except ValueError:
        return Ending(128, message=f"the annotation {EXIT_AFTER} must be a duration, such as 30s")
