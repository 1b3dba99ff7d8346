"""IngressClasses."""

from kubekit.api.networking_v1 import IngressClassSpec
from kubekit.api.resources import INGRESS_CLASSES
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, text_column
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import Strategy, immutable_paths, spec_of
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.networking import check_object_reference
from kubeling.validation.common import at_most_bytes, domain_and_path, holds, one_of


def _check_spec(spec: IngressClassSpec, path: str) -> Errors:
    for form in domain_and_path, at_most_bytes(250):
        yield from holds(form, spec.get("controller", ""), f"{path}.controller")
    if (parameters := spec.get("parameters")) is None:
        return
    path = f"{path}.parameters"
    yield from check_object_reference(parameters, path)
    yield from one_of(parameters["scope"], f"{path}.scope", "Cluster", "Namespace")
    if parameters["scope"] == "Namespace":
        yield from holds(names.dns_label, parameters.get("namespace", ""), f"{path}.namespace")
    elif parameters["scope"] == "Cluster" and "namespace" in parameters:
        yield forbidden(f"{path}.namespace", "may not be set when the scope is Cluster")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        INGRESS_CLASSES: Strategy(
            columns=[
                NAME,
                text_column("Controller", "spec.controller"),
                text_column("Parameters", "spec.parameters.name", NONE),
                AGE,
            ],
            generation_of=spec_of,
            validate_update=immutable_paths("spec.controller"),
        )
    }


RULES = KindRules(
    _strategies,
    defaults={"networking.v1.IngressClassParametersReference": constants(scope="Cluster")},
    checks={"networking.v1.IngressClassSpec": taking_over(_check_spec)},
)
