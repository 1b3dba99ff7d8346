"""ValidatingAdmissionPolicies. `admission/policies.py` evaluates them."""

import re

from kubekit.api.resources import VALIDATING_ADMISSION_POLICIES
from kubekit.apimachinery.field_errors import Errors, required
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Strategy, spec_of
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.admission.conditions import OF_REQUEST, check_expression
from kubeling.controlplane.admission.policies import CODES
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.admission import (
    check_conditions,
    check_rules,
    count,
    default_matching,
    joined,
)
from kubeling.validation.common import choice, fields, unique


def _identifier(name: str) -> str | None:
    return None if re.fullmatch("[_a-zA-Z][_a-zA-Z0-9]*", name) else "must be a valid CEL identifier"


def _one_line(message: str) -> str | None:
    return "must not contain line breaks" if "\n" in message.strip() else None


def _validate_policy(policy: Object) -> Errors:
    spec = policy["spec"]
    known = (*OF_REQUEST, "namespaceObject", "variables", *["params"] * ("paramKind" in spec))
    for key in ("apiVersion", "kind") if "paramKind" in spec else ():
        if key not in spec["paramKind"]:
            yield required(f"spec.paramKind.{key}")
    if "matchConstraints" not in spec:
        yield required("spec.matchConstraints")
    elif "resourceRules" not in spec["matchConstraints"]:
        yield required("spec.matchConstraints.resourceRules")
    if "validations" not in spec and "auditAnnotations" not in spec:
        yield required("spec.validations", "validations or auditAnnotations must contain at least one item")
    yield from check_rules(
        spec.get("matchConstraints", {}), "spec.matchConstraints", "resourceRules", "excludeResourceRules"
    )
    yield from check_conditions(spec, "spec", known)
    yield from unique(spec.get("auditAnnotations"), "key", "spec.auditAnnotations")
    for section, key, result_types in (
        ("variables", "expression", ()),
        ("validations", "expression", ("BOOL",)),
        ("validations", "messageExpression", ("STRING",)),
        ("auditAnnotations", "valueExpression", ("STRING", "NULL")),
    ):
        for index, each in enumerate(spec.get(section, ())):
            if each.get(key):
                yield from check_expression(each[key], f"spec.{section}[{index}].{key}", known, *result_types)
    for index, variable in enumerate(spec.get("variables", ())):
        yield from fields(name=_identifier)(variable, f"spec.variables[{index}]")
    for index, validation in enumerate(spec.get("validations", ())):
        yield from choice("reason", *CODES)(validation, f"spec.validations[{index}]")
        yield from fields(message=_one_line)(validation, f"spec.validations[{index}]")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        VALIDATING_ADMISSION_POLICIES: Strategy(
            is_costly=True,
            validate=_validate_policy,
            generation_of=spec_of,
            update_needs_version=True,
            columns=[
                NAME,
                count("Validations", "spec", "validations"),
                joined("ParamKind", "paramKind", "apiVersion", "kind"),
                AGE,
            ],
        )
    }


RULES = KindRules(
    _strategies,
    defaults={
        "admissionregistration.v1.MatchResources": default_matching,
        "admissionregistration.v1.NamedRuleWithOperations": constants(scope="*"),
        "admissionregistration.v1.ValidatingAdmissionPolicySpec": constants(failurePolicy="Fail"),
    },
)
