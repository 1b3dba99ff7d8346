"""ValidatingAdmissionPolicyBindings: where a policy holds, and with which parameters."""

from kubekit.api.resources import VALIDATING_ADMISSION_POLICY_BINDINGS
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME, text_column
from kubekit.apiserver.registry.strategy import Strategy, spec_of
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.admission import check_distinct, check_rules, joined
from kubeling.validation.common import choice, fields


def _validate(write: Write) -> Errors:
    spec = write.new["spec"]
    if write.old and spec == write.old["spec"]:
        return
    yield from (required(f"spec.{key}") for key in ("policyName", "validationActions") if key not in spec)
    yield from fields(policyName=names.dns_subdomain)(spec, "spec")
    actions = spec.get("validationActions", [])
    if {"Deny", "Warn"} <= set(actions):
        yield invalid("spec.validationActions", actions, "must not contain both Deny and Warn")
    yield from check_distinct(actions, "spec.validationActions")
    yield from check_rules(
        spec.get("matchResources", {}), "spec.matchResources", "resourceRules", "excludeResourceRules"
    )
    if "paramRef" in spec:
        yield from _check_reference(spec["paramRef"], "spec.paramRef")


def _check_reference(reference: Object, path: str) -> Errors:
    if "name" in reference and "selector" in reference:
        yield forbidden(f"{path}.name", "name and selector are mutually exclusive")
        yield forbidden(f"{path}.selector", "name and selector are mutually exclusive")
    if "name" not in reference and "selector" not in reference:
        yield required(path, "one of name or selector must be specified")
    yield from fields(name=names.path_segment)(reference, path)
    yield from choice("parameterNotFoundAction", "Allow", "Deny")(reference, path)
    if not reference.get("parameterNotFoundAction"):
        yield required(f"{path}.parameterNotFoundAction")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        VALIDATING_ADMISSION_POLICY_BINDINGS: Strategy(
            validate_write=_validate,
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
