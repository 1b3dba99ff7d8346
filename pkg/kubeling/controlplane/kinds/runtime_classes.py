"""RuntimeClasses: a choice among the container runtime's handlers."""

from kubekit.api.node_v1 import RuntimeClass
from kubekit.api.resources import RUNTIME_CLASSES
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, duplicate
from kubekit.apiserver.endpoints.tables import AGE, NAME, text_column
from kubekit.apiserver.registry.metadata import validate_labels
from kubekit.apiserver.registry.strategy import Strategy, immutable_paths
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.common import all_of, amounts, container_resource, fields


def _check_runtime_class(runtime: RuntimeClass, _: str) -> Errors:
    yield from amounts(runtime.get("overhead", {}).get("podFixed", {}), "overhead.limits", container_resource)
    scheduling = runtime.get("scheduling", {})
    yield from validate_labels(scheduling.get("nodeSelector", {}), "scheduling.nodeSelector")
    seen = set()
    for index, toleration in enumerate(scheduling.get("tolerations", ())):
        identity = tuple(toleration.get(part) for part in ("key", "operator", "value", "effect"))
        if identity in seen:
            yield duplicate(f"scheduling.tolerations[{index}]", toleration)
        seen.add(identity)


def _strategies(_: ControlPlane) -> Strategies:
    return {
        RUNTIME_CLASSES: Strategy(
            validate_update=immutable_paths("handler"), columns=[NAME, text_column("Handler", "handler"), AGE]
        )
    }


RULES = KindRules(
    _strategies,
    checks={"node.v1.RuntimeClass": all_of(_check_runtime_class, fields(handler=names.dns_label))},
)
