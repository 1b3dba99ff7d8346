"""ValidatingAdmissionPolicies. `admission/policies.py` evaluates them.

Their expressions must compile and give the right type. Unlike a definition's rules they have no estimate of their
cost, since nothing bounds the objects that they will see. Only their evaluation is limited.
"""

import re

from kubekit.api.resources import VALIDATING_ADMISSION_POLICIES
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, invalid, required
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Strategy, spec_of
from kubekit.cel.errors import CelError
from kubekit.cel.expressions import Environment
from kubekit.cel.types import BOOL, DYN, NULL, STRING
from kubekit.cel.values import RESERVED
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.admission.conditions import OF_AUTHORIZER
from kubeling.controlplane.admission.policies import CODES
from kubeling.controlplane.admission.policy_expressions import Variables, declared_for
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.custom.rule_checks import has_line_breaks
from kubeling.controlplane.custom.validator import kind_name
from kubeling.controlplane.kinds.common.admission import (
    check_conditions,
    check_expression,
    check_rules,
    count,
    default_matching,
    joined,
)
from kubeling.validation.common import fields, one_of, unique

_MAX_ANNOTATIONS = 20
_LONGEST_VALUE_EXPRESSION = 5 * 1024


def _identifier(name: str) -> str | None:
    is_valid = re.fullmatch("[_a-zA-Z][_a-zA-Z0-9]*", name) and name not in RESERVED
    return None if is_valid else "must be a valid CEL identifier"


def _one_line(message: str) -> str | None:
    if message.isspace():
        return "must be non-empty if specified"
    return "must not contain line breaks" if has_line_breaks(message) else None


def _api_version(text: str) -> str | None:
    group, _, version = text.rpartition("/")
    return (names.dns_subdomain(group) if group else None) or names.dns_1035_label(version)


def _validate(write: Write) -> Errors:
    spec = write.new["spec"]
    if write.subresource or (write.old and spec == write.old["spec"]):
        return
    if "paramKind" in spec:
        yield from (
            required(f"spec.paramKind.{k}") for k in ("apiVersion", "kind") if k not in spec["paramKind"]
        )
        yield from fields(apiVersion=_api_version, kind=kind_name)(spec["paramKind"], "spec.paramKind")
    if "matchConstraints" not in spec:
        yield required("spec.matchConstraints")
    elif "resourceRules" not in spec["matchConstraints"]:
        yield required("spec.matchConstraints.resourceRules")
    yield from check_rules(
        spec.get("matchConstraints", {}), "spec.matchConstraints", "resourceRules", "excludeResourceRules"
    )
    if "validations" not in spec and "auditAnnotations" not in spec:
        for key in "validations", "auditAnnotations":
            yield required(f"spec.{key}", "validations or auditAnnotations must contain at least one item")
    yield from _check_expressions(spec, write.name)


def _check_expressions(spec: Object, name: str) -> Errors:
    variables = Variables()
    declared = declared_for(spec)
    for_messages = Environment(declared | {"variables": variables.type})
    environment = Environment(declared | OF_AUTHORIZER | {"variables": variables.type})
    # Match conditions come first, and cannot read variables.
    yield from check_conditions(spec, "spec", Environment(declared | OF_AUTHORIZER), stored=())
    for index, variable in enumerate(spec.get("variables", ())):
        yield from _check_variable(variable, f"spec.variables[{index}]", environment, variables)
    for index, validation in enumerate(spec.get("validations", ())):
        path = f"spec.validations[{index}]"
        yield from check_expression(validation["expression"], f"{path}.expression", environment, BOOL)
        yield from one_of(validation.get("reason"), f"{path}.reason", *CODES)
        yield from fields(message=_one_line)(validation, path)
        text = validation.get("messageExpression", "")
        if text.isspace():
            yield invalid(f"{path}.messageExpression", text, "must be non-empty if specified")
        else:
            yield from check_expression(text, f"{path}.messageExpression", for_messages, STRING)
    yield from _check_annotations(spec.get("auditAnnotations", []), name, environment)


def _check_variable(variable: Object, path: str, environment: Environment, variables: Variables) -> Errors:
    if variable["name"].isspace():
        yield required(f"{path}.name")
    else:
        yield from fields(name=_identifier)(variable, path)
    text = variable["expression"]
    found = DYN
    try:
        if text.isspace():
            yield required(f"{path}.expression", "expression is not specified")
        elif text:
            found = environment.compile(text).tree.type
    except CelError as error:
        yield invalid(f"{path}.expression", text, str(error))
    variables.add(variable["name"], found)


def _check_annotations(annotations: list[Object], policy_name: str, environment: Environment) -> Errors:
    if len(annotations) > _MAX_ANNOTATIONS:
        yield invalid(
            "spec.auditAnnotations", len(annotations), f"must not have more than {_MAX_ANNOTATIONS}"
        )
    yield from unique(annotations, "key", "spec.auditAnnotations")
    for index, annotation in enumerate(annotations):
        path = f"spec.auditAnnotations[{index}]"
        if complaint := names.qualified_name(f"{policy_name}/{annotation['key']}"):
            yield invalid(f"{path}.key", annotation["key"], complaint)
        text = annotation["valueExpression"]
        if len(text.strip()) > _LONGEST_VALUE_EXPRESSION:
            yield required(f"{path}.valueExpression", f"must not exceed {_LONGEST_VALUE_EXPRESSION} bytes")
        else:
            yield from check_expression(text, f"{path}.valueExpression", environment, STRING, NULL)


def _strategies(_: ControlPlane) -> Strategies:
    return {
        VALIDATING_ADMISSION_POLICIES: Strategy(
            is_costly=True,
            validate_write=_validate,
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
