"""The few fields that may be left out, but not be sent as an empty list or map. Elsewhere the two mean the same."""

import re
from typing import Any

from kubekit.api.resources import STORAGE_CLASSES
from kubekit.apimachinery.field_errors import Errors, forbidden, required
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.admission import Write

# In each pattern, the group is the field that is blamed.
_FORBIDDEN = [
    # What a container for debugging cannot have
    re.compile(r"(spec\.ephemeralContainers\[\d+\]\.(?:ports|resizePolicy|resources))(?:\.\w+)?"),
    # In the template of a volume claim or a resource claim
    re.compile(r"((?:.*\.volumeClaimTemplate|spec)\.metadata\.(?:finalizers|ownerReferences|managedFields))"),
    # Among the resources of a whole pod
    re.compile(r"((?:.*\.)?spec\.resources\.claims)"),
    # In a definition's schema
    re.compile(r"(spec\.versions\[\d+\]\.schema\..*\.dependencies)"),
]
_NOT_ON_WINDOWS = re.compile(r"(.*spec)\.securityContext\.supplementalGroups")
_POLICIES = re.compile(r"spec\.behavior\.\w+\.policies")


def check_empty_fields(write: Write) -> Errors:
    if write.subresource not in ("", "ephemeralcontainers"):
        return
    for path in write.emptied:
        for pattern in _FORBIDDEN:
            # What held the field may have been dropped, as an `image` volume is.
            if (match := pattern.fullmatch(path)) and _value_at(
                write.new, path.rpartition(".")[0]
            ) is not None:
                yield forbidden(match[1], "cannot be set, not even to nothing")
        if path == "parameters" and write.updates(STORAGE_CLASSES):
            yield forbidden(path, "an update may not change parameters, not even from none to empty")
        elif _POLICIES.fullmatch(path):
            yield required(path, "must specify at least one policy")
        elif (match := _NOT_ON_WINDOWS.fullmatch(path)) and _value_at(
            write.new, f"{match[1]}.os.name"
        ) == "windows":
            yield forbidden(path, "cannot be set for a windows pod")


def _value_at(obj: Object, path: str) -> Any:
    """Of a path such as `spec.volumes[0].name`. None if there is none."""
    value: Any = obj
    for step in re.findall(r"[^.\[\]]+", path):
        try:
            value = value[int(step) if isinstance(value, list) else step]
        except (LookupError, TypeError, ValueError):
            return None
    return value
