"""RuntimeClasses: a choice among the container runtime's handlers."""

from collections.abc import Iterator

from kubekit.api.node_v1 import RuntimeClass
from kubekit.api.resources import RUNTIME_CLASSES
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, duplicate
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, text_column
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.metadata import validate_labels
from kubekit.apiserver.registry.strategy import Strategy, immutable_paths
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.amounts import check_requirements
from kubeling.validation.common import all_of, fields
from kubeling.validation.placement import check_toleration, node_label_warnings


def _check_runtime_class(runtime: RuntimeClass, _: str) -> Errors:
    yield from check_requirements({"limits": runtime.get("overhead", {}).get("podFixed", {})}, "overhead")
    scheduling = runtime.get("scheduling", {})
    yield from validate_labels(scheduling.get("nodeSelector", {}), "scheduling.nodeSelector")
    seen = set()
    for index, toleration in enumerate(scheduling.get("tolerations", ())):
        yield from check_toleration(toleration, f"scheduling.tolerations.tolerations[{index}]")
        identity = tuple(toleration.get(part) for part in ("key", "operator", "value", "effect"))
        if identity in seen:
            yield duplicate(f"scheduling.tolerations[{index}]", toleration)
        seen.add(identity)


def _warn(write: Write) -> Iterator[str]:
    for key in write.new.get("scheduling", {}).get("nodeSelector", ()):
        yield from node_label_warnings(key, "scheduling.nodeSelector")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        RUNTIME_CLASSES: Strategy(
            warn=_warn,
            create_on_update=True,
            update_needs_version=True,
            validate_update=immutable_paths("handler"),
            columns=[NAME, text_column("Handler", "handler"), AGE],
        )
    }


RULES = KindRules(
    _strategies,
    checks={
        "node.v1.RuntimeClass": taking_over(
            all_of(_check_runtime_class, fields(handler=names.dns_label)), "scheduling"
        )
    },
)
