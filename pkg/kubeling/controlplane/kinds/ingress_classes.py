"""IngressClasses. They are only stored."""

from kubekit.api.resources import INGRESS_CLASSES
from kubekit.apiserver.endpoints.tables import NONE, text_column
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.stored import only_stored


def _strategies(_: ControlPlane) -> Strategies:
    return {
        INGRESS_CLASSES: only_stored(
            text_column("Controller", "spec.controller"),
            text_column("Parameters", "spec.parameters.name", NONE),
            generations=True,
        )
    }


RULES = KindRules(
    _strategies, defaults={"networking.v1.IngressClassParametersReference": constants(scope="Cluster")}
)
