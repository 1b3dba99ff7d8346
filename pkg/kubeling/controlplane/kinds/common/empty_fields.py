"""The few fields that may be left out, but not be sent as an empty list or map. Elsewhere the two mean the same."""

import re

from kubekit.api.resources import STORAGE_CLASSES
from kubekit.apimachinery.field_errors import Errors, forbidden, required
from kubekit.apiserver.admission import Write

_OF_METADATA = r"metadata\.(?:finalizers|ownerReferences|managedFields)"
# The group is the field that is blamed.
_FORBIDDEN = re.compile(
    r"(spec\.ephemeralContainers\[\d+\]\.(?:ports|resizePolicy|resources))(?:\.\w+)?"
    rf"|((?:.*\.volumeClaimTemplate|spec)\.{_OF_METADATA})"
    r"|((?:.*\.)?spec\.resources\.claims)"
    r"|(spec\.versions\[\d+\]\.schema\..*\.dependencies)"
)
_NOT_ON_WINDOWS = re.compile(r"(.*spec)\.securityContext\.supplementalGroups")
_POLICIES = re.compile(r"spec\.behavior\.\w+\.policies")


def check_empty_fields(write: Write) -> Errors:
    if write.subresource not in ("", "ephemeralcontainers"):
        return
    for path in write.emptied:
        if match := _FORBIDDEN.fullmatch(path):
            yield forbidden(match[match.lastindex or 0], "cannot be set, not even to nothing")
        elif path == "parameters" and write.updates(STORAGE_CLASSES):
            yield forbidden(path, "an update may not change parameters, not even from none to empty")
        elif _POLICIES.fullmatch(path):
            yield required(path, "must specify at least one policy")
        elif (match := _NOT_ON_WINDOWS.fullmatch(path)) and _is_for_windows(write, match[1]):
            yield forbidden(path, "cannot be set for a windows pod")


def _is_for_windows(write: Write, path_of_spec: str) -> bool:
    spec = write.new
    for step in path_of_spec.split("."):
        spec = spec.get(step, {})
    return bool(spec.get("os") == {"name": "windows"})
