"""The downward API: facts about a pod, for its own environment and files."""

import json
import re
from collections.abc import Mapping

from kubekit.api.core_v1 import Pod, ResourceFieldSelector
from kubekit.apimachinery.objects import dig
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.pod_resources import stated
from kubekit.component_helpers.pods import containers_of

_SUBSCRIPT = re.compile(r"metadata\.(labels|annotations)\['(.*)'\]")


def field_value(pod: Pod, path: str) -> str:
    if subscript := _SUBSCRIPT.fullmatch(path):
        return str(dig(pod, "metadata", *subscript.groups(), default=""))
    value = dig(pod, *path.split("."), default="")
    if isinstance(value, dict):
        return "\n".join(
            f"{key}={json.dumps(text, ensure_ascii=False)}" for key, text in sorted(value.items())
        )
    return ",".join(item["ip"] for item in value) if isinstance(value, list) else str(value)


def resource_value(
    pod: Pod, selector: ResourceFieldSelector, own_container: str, allocatable: Mapping[str, Quantity]
) -> str:
    """A limit that is not set is what the pod, or else the node, can give. Raises ValueError."""
    name = selector.get("containerName", own_container)
    container = next((c for c in containers_of(pod["spec"]) if c["name"] == name), None)
    if container is None:
        raise ValueError(f"the pod has no container named {name}")
    side, _, resource = selector["resource"].partition(".")
    amount = Quantity.parse(stated(container, side, resource) or "0")
    if side == "limits" and not amount:
        amount = Quantity.parse(stated(pod["spec"], side, resource) or "0")
        amount = amount or allocatable.get(resource, amount)
    divisor = Quantity.parse(selector.get("divisor", "0")) or Quantity.of(1)
    return str(-(-amount.nanos // divisor.nanos))
