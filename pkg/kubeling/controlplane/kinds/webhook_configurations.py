"""Mutating and validating webhook configurations. `admission/webhooks.py` calls the webhooks."""

from kubekit.api.admissionregistration_v1 import MutatingWebhook, ValidatingWebhook
from kubekit.api.resources import MUTATING_WEBHOOK_CONFIGURATIONS, VALIDATING_WEBHOOK_CONFIGURATIONS
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, invalid
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Strategy
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.admission.conditions import OF_REQUEST
from kubeling.controlplane.admission.webhooks import REVIEW_VERSIONS
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.admission import (
    check_conditions,
    check_rules,
    count,
    default_matching,
)
from kubeling.controlplane.webhook_clients import check_client_config
from kubeling.validation.common import between, choice, fields, unique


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


def _validate_configuration(configuration: Object) -> Errors:
    yield from unique(configuration.get("webhooks"), "name", "webhooks")
    for index, hook in enumerate(configuration.get("webhooks", ())):
        path = f"webhooks[{index}]"
        yield from fields(name=_webhook_name, timeoutSeconds=between(1, 30))(hook, path)
        yield from choice("sideEffects", "None", "NoneOnDryRun")(hook, path)
        yield from choice("reinvocationPolicy", "IfNeeded", "Never")(hook, path)
        yield from check_client_config(hook["clientConfig"], f"{path}.clientConfig")
        yield from check_rules(hook, path, "rules")
        yield from check_conditions(hook, path, OF_REQUEST)
        if (versions := hook["admissionReviewVersions"]) and not set(versions) & set(REVIEW_VERSIONS):
            yield invalid(
                f"{path}.admissionReviewVersions", versions, "must include at least one of v1, v1beta1"
            )


def _strategies(_: ControlPlane) -> Strategies:
    configuration = Strategy(
        is_costly=True,
        validate=_validate_configuration,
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
