"""Webhook configurations, admission policies and their bindings: defaults and rules. The plugins act on them."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from kubekit.api import resources
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, invalid, required, too_many
from kubekit.apimachinery.objects import Object, dig
from kubekit.apiserver.endpoints.tables import AGE, NAME, text_column
from kubekit.apiserver.registry.strategy import Column, Strategy, spec_of
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.admission.conditions import OF_REQUEST, check_expression
from kubeling.controlplane.admission.policies import CODES
from kubeling.controlplane.admission.webhooks import REVIEW_VERSIONS
from kubeling.controlplane.context import ControlPlane, Strategies
from kubeling.controlplane.webhook_clients import check_client_config
from kubeling.validation.common import between, choice, exactly_one, fields, unique

_MAX_CONDITIONS = 64
_UNSET = "<unset>"


def _default_matching(wanted: Object) -> None:
    constants(matchPolicy="Equivalent", namespaceSelector={}, objectSelector={})(wanted)


def _default_webhook(hook: Object) -> None:
    _default_matching(hook)
    constants(failurePolicy="Fail", timeoutSeconds=10)(hook)


def _default_mutating_webhook(hook: Object) -> None:
    _default_webhook(hook)
    hook.setdefault("reinvocationPolicy", "Never")


DEFAULTS: dict[str, Callable[[Any], None]] = {
    "admissionregistration.v1.MutatingWebhook": _default_mutating_webhook,
    "admissionregistration.v1.ValidatingWebhook": _default_webhook,
    "admissionregistration.v1.MatchResources": _default_matching,
    "admissionregistration.v1.RuleWithOperations": constants(scope="*"),
    "admissionregistration.v1.NamedRuleWithOperations": constants(scope="*"),
    "admissionregistration.v1.ServiceReference": constants(port=443),
    "admissionregistration.v1.ValidatingAdmissionPolicySpec": constants(failurePolicy="Fail"),
}


def _webhook_name(name: str) -> str | None:
    return names.dns_subdomain(name) or (
        None if name.count(".") > 1 else "should be a domain with at least three segments separated by dots"
    )


def _validate_configuration(configuration: Object) -> Errors:
    yield from unique(configuration.get("webhooks"), "name", "webhooks")
    for index, hook in enumerate(configuration.get("webhooks", ())):
        path = f"webhooks[{index}]"
        yield from fields(name=_webhook_name, timeoutSeconds=between(1, 30))(hook, path)
        yield from choice("sideEffects", "None", "NoneOnDryRun")(hook, path)
        yield from choice("reinvocationPolicy", "IfNeeded", "Never")(hook, path)
        yield from check_client_config(hook["clientConfig"], f"{path}.clientConfig")
        yield from _check_rules(hook, path, "rules")
        yield from _check_conditions(hook, path, OF_REQUEST)
        if (versions := hook["admissionReviewVersions"]) and not set(versions) & set(REVIEW_VERSIONS):
            yield invalid(
                f"{path}.admissionReviewVersions", versions, "must include at least one of v1, v1beta1"
            )


def _check_rules(owner: Object, path: str, *keys: str) -> Errors:
    for own, rule in (
        (f"{path}.{key}[{i}]", rule) for key in keys for i, rule in enumerate(owner.get(key, ()))
    ):
        yield from choice("scope", "*", "Cluster", "Namespaced")(rule, own)
        for key in "operations", "apiGroups", "apiVersions", "resources":
            wildcard = "*/*" if key == "resources" else "*"
            if key not in rule:
                yield required(f"{own}.{key}")
            elif wildcard in rule[key] and len(rule[key]) > 1:
                yield invalid(
                    f"{own}.{key}", rule[key], f"if '{wildcard}' is present, must not specify others"
                )


def _check_conditions(owner: Object, path: str, variables: Sequence[str]) -> Errors:
    conditions, path = owner.get("matchConditions", []), f"{path}.matchConditions"
    if len(conditions) > _MAX_CONDITIONS:
        yield too_many(path, len(conditions), _MAX_CONDITIONS)
        return
    yield from unique(conditions, "name", path)
    for index, condition in enumerate(conditions):
        yield from fields(name=names.qualified_name)(condition, f"{path}[{index}]")
        yield from check_expression(condition["expression"], f"{path}[{index}].expression", variables, "BOOL")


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
    yield from _check_rules(
        spec.get("matchConstraints", {}), "spec.matchConstraints", "resourceRules", "excludeResourceRules"
    )
    yield from _check_conditions(spec, "spec", known)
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


def _validate_binding(binding: Object) -> Errors:
    spec = binding["spec"]
    yield from (required(f"spec.{key}") for key in ("policyName", "validationActions") if key not in spec)
    if {"Deny", "Warn"} <= set(actions := spec.get("validationActions", ())):
        yield invalid("spec.validationActions", actions, "must not contain both Deny and Warn")
    yield from _check_rules(
        spec.get("matchResources", {}), "spec.matchResources", "resourceRules", "excludeResourceRules"
    )
    if (reference := spec.get("paramRef")) is not None:
        yield from exactly_one("name or selector", "name", "selector")(reference, "spec.paramRef")
        yield from choice("parameterNotFoundAction", "Allow", "Deny")(reference, "spec.paramRef")
        if not reference.get("parameterNotFoundAction"):
            yield required("spec.paramRef.parameterNotFoundAction")


def _count(name: str, *path: str) -> Column:
    return Column(name, lambda obj: len(dig(obj, *path, default=())), "integer")


def _joined(name: str, field: str, *keys: str) -> Column:
    return Column(
        name, lambda obj: "/".join(filter(None, (dig(obj, "spec", field, key) for key in keys))) or _UNSET
    )


def strategies(_: ControlPlane) -> Strategies:
    configuration = Strategy(
        is_costly=True,
        validate=_validate_configuration,
        generation_of=lambda obj: obj.get("webhooks"),
        update_needs_version=True,
        columns=[NAME, _count("Webhooks", "webhooks"), AGE],
    )
    return {
        resources.MUTATING_WEBHOOK_CONFIGURATIONS: configuration,
        resources.VALIDATING_WEBHOOK_CONFIGURATIONS: configuration,
        resources.VALIDATING_ADMISSION_POLICIES: Strategy(
            is_costly=True,
            validate=_validate_policy,
            generation_of=spec_of,
            update_needs_version=True,
            columns=[
                NAME,
                _count("Validations", "spec", "validations"),
                _joined("ParamKind", "paramKind", "apiVersion", "kind"),
                AGE,
            ],
        ),
        resources.VALIDATING_ADMISSION_POLICY_BINDINGS: Strategy(
            validate=_validate_binding,
            generation_of=spec_of,
            update_needs_version=True,
            columns=[
                NAME,
                text_column("PolicyName", "spec.policyName"),
                _joined("ParamRef", "paramRef", "namespace", "name"),
                AGE,
            ],
        ),
    }
