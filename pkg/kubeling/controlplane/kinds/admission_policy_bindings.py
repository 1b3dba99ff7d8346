"""ValidatingAdmissionPolicyBindings: where a policy holds, and with which parameters."""

from kubekit.api.resources import VALIDATING_ADMISSION_POLICY_BINDINGS
from kubekit.apimachinery.field_errors import Errors, invalid, required
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.endpoints.tables import AGE, NAME, text_column
from kubekit.apiserver.registry.strategy import Strategy, spec_of
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.admission import check_rules, joined
from kubeling.validation.common import choice, exactly_one


def _validate_binding(binding: Object) -> Errors:
    spec = binding["spec"]
    yield from (required(f"spec.{key}") for key in ("policyName", "validationActions") if key not in spec)
    if {"Deny", "Warn"} <= set(actions := spec.get("validationActions", ())):
        yield invalid("spec.validationActions", actions, "must not contain both Deny and Warn")
    yield from check_rules(
        spec.get("matchResources", {}), "spec.matchResources", "resourceRules", "excludeResourceRules"
    )
    if (reference := spec.get("paramRef")) is not None:
        yield from exactly_one("name or selector", "name", "selector")(reference, "spec.paramRef")
        yield from choice("parameterNotFoundAction", "Allow", "Deny")(reference, "spec.paramRef")
        if not reference.get("parameterNotFoundAction"):
            yield required("spec.paramRef.parameterNotFoundAction")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        VALIDATING_ADMISSION_POLICY_BINDINGS: Strategy(
            validate=_validate_binding,
            generation_of=spec_of,
            update_needs_version=True,
            columns=[
                NAME,
                text_column("PolicyName", "spec.policyName"),
                joined("ParamRef", "paramRef", "namespace", "name"),
                AGE,
            ],
        )
    }


RULES = KindRules(_strategies)
