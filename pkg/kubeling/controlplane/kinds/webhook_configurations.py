"""Mutating and validating webhook configurations. `admission/webhooks.py` calls the webhooks."""

from kubekit.api.admissionregistration_v1 import MutatingWebhook, ValidatingWebhook
from kubekit.api.resources import MUTATING_WEBHOOK_CONFIGURATIONS, VALIDATING_WEBHOOK_CONFIGURATIONS
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Strategy
from kubekit.cel.expressions import Environment
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.admission.conditions import OF_AUTHORIZER, OF_REQUEST
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.admission import (
    check_conditions,
    check_rules,
    count,
    default_matching,
)
from kubeling.controlplane.webhook_clients import check_client_config, check_review_versions
from kubeling.validation.common import between, choice, fields, one_of, unique


def _default_webhook(hook: ValidatingWebhook) -> None:
    default_matching(hook)
    constants(failurePolicy="Fail", timeoutSeconds=10)(hook)


def _default_mutating_webhook(hook: MutatingWebhook) -> None:
    _default_webhook(hook)
    hook.setdefault("reinvocationPolicy", "Never")


def _webhook_name(name: str) -> str | None:
    return names.dns_subdomain(name) or (
        None if name.count(".") > 1 else "should be a domain with at least three segments separated by dots"
    )


def _validate(write: Write) -> Errors:
    hooks = write.new.get("webhooks", [])
    old_hooks = write.old.get("webhooks", []) if write.old else []
    if hooks == old_hooks:
        return
    stored = {each["expression"] for hook in old_hooks for each in hook.get("matchConditions", ())}
    environment = Environment(OF_REQUEST | OF_AUTHORIZER)
    yield from unique(hooks, "name", "webhooks")
    for index, hook in enumerate(hooks):
        path = f"webhooks[{index}]"
        yield from fields(name=_webhook_name, timeoutSeconds=between(1, 30))(hook, path)
        yield from choice("sideEffects", "None", "NoneOnDryRun")(hook, path)
        yield from one_of(hook.get("reinvocationPolicy"), f"{path}.reinvocationPolicy", "IfNeeded", "Never")
        yield from check_client_config(hook["clientConfig"], f"{path}.clientConfig")
        yield from check_rules(hook, path, "rules")
        yield from check_conditions(hook, path, environment, stored)
        yield from check_review_versions(
            hook["admissionReviewVersions"] or [], f"{path}.admissionReviewVersions"
        )


def _strategies(_: ControlPlane) -> Strategies:
    configuration = Strategy(
        is_costly=True,
        validate_write=_validate,
        generation_of=lambda obj: obj.get("webhooks"),
        update_needs_version=True,
        columns=[NAME, count("Webhooks", "webhooks"), AGE],
    )
    return {MUTATING_WEBHOOK_CONFIGURATIONS: configuration, VALIDATING_WEBHOOK_CONFIGURATIONS: configuration}


RULES = KindRules(
    _strategies,
    defaults={
        "admissionregistration.v1.MutatingWebhook": _default_mutating_webhook,
        "admissionregistration.v1.ValidatingWebhook": _default_webhook,
        "admissionregistration.v1.RuleWithOperations": constants(scope="*"),
        "admissionregistration.v1.ServiceReference": constants(port=443),
    },
)
