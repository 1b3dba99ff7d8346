"""The kind CustomResourceDefinition: its defaults and rules. `controller` acts on its objects.

Some errors name fields that no client sends, such as `spec.conversion.webhookClientConfig`. Upstream checks a
definition in its internal form, and tools match on the paths that it reports.
"""

import base64
from typing import Any

from kubekit.api.resources import CUSTOM_RESOURCE_DEFINITIONS
from kubekit.apimachinery import clock, names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required
from kubekit.apimachinery.objects import Object, annotations_of, has_condition, with_condition
from kubekit.apimachinery.request_uri import parse_request_uri
from kubekit.apiserver.admission import Write
from kubekit.apiserver.registry.strategy import Strategy, immutable_paths, spec_of
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.custom.schemas import unknown_formats
from kubeling.controlplane.custom.validator import kind_name
from kubeling.controlplane.custom.versions import check_versions, schema_of_version
from kubeling.controlplane.webhook_clients import check_client_config, check_review_versions
from kubeling.validation.common import choice, fields

CLEANUP = "customresourcecleanup.apiextensions.k8s.io"
APPROVAL = "api-approved.kubernetes.io"


def storage_version(definition: Any) -> Object:
    return next((version for version in definition["spec"]["versions"] or () if version["storage"]), {})


def approval_of(definition: Object) -> str | None:
    """`Approved`, `Unapproved`, `Missing` or `Invalid`, for a group that belongs to the Kubernetes project."""
    if not f".{definition['spec']['group']}".endswith((".k8s.io", ".kubernetes.io")):
        return None
    text = annotations_of(definition).get(APPROVAL, "")
    if not text:
        return "Missing"
    if text.startswith("unapproved"):
        return "Unapproved"
    try:
        return "Approved" if parse_request_uri(text).host else "Invalid"
    except ValueError:
        return "Invalid"


def _default_spec(spec: Object) -> None:
    own = spec["names"]
    if own["kind"]:
        own.setdefault("singular", own["kind"].lower())
        own.setdefault("listKind", own["kind"] + "List")
    spec.setdefault("conversion", {"strategy": "None"})


def _note_storage_version(write: Write) -> None:
    status = write.new["status"]
    name = storage_version(write.new).get("name")
    stored = status["storedVersions"] or []
    if name is not None and name not in stored and not (write.subresource and stored):
        status["storedVersions"] = [*stored, name]


def _begin_deletion(definition: Object) -> None:
    finalizers = definition["metadata"].setdefault("finalizers", [])
    if CLEANUP not in finalizers:
        finalizers.append(CLEANUP)
    condition = {
        "type": "Terminating",
        "status": "True",
        "reason": "InstanceDeletionInProgress",
        "message": "the objects of this definition are being deleted",
    }
    status = definition["status"]
    status["conditions"] = with_condition(status["conditions"] or [], condition, clock.timestamp())


def _validate(write: Write) -> Errors:
    new = write.new
    old = write.old
    yield from _check_names(new["status"]["acceptedNames"], "status.acceptedNames")
    if write.subresource:
        return
    yield from _check_stored_versions(new)
    if not old or approval_of(new) != approval_of(old):
        yield from _check_approval(new)
    # What was stored under laxer rules must still be able to lose its finalizers.
    if old and new["spec"] == old["spec"]:
        return
    yield from _check_spec(new["spec"], old)
    if old:
        settled = ("spec.scope", "spec.names.kind") if has_condition(old, "Established") else ()
        yield from immutable_paths("spec.group", "spec.names.plural", *settled)(new, old)
    elif (name := new["metadata"].get("name")) and name != _name_for(new["spec"]):
        yield invalid("metadata.name", name, 'must be spec.names.plural+"."+spec.group')
    if not old and (prefix := new["metadata"].get("generateName")) not in (None, _name_for(new["spec"])):
        yield invalid("metadata.generateName", prefix, 'must be spec.names.plural+"."+spec.group')
    known = _unknown_formats(old) if old else []
    write.warnings += [f'unrecognized format "{each}"' for each in _unknown_formats(new) if each not in known]


def _name_for(spec: Object) -> str:
    return f"{spec['names']['plural']}.{spec['group']}"


def _unknown_formats(definition: Object) -> dict[str, None]:
    """A set that keeps its order."""
    schemas = [schema_of_version(version) or {} for version in definition["spec"]["versions"] or ()]
    return dict.fromkeys(format for schema in schemas for format in unknown_formats(schema))


def _group(group: str) -> str | None:
    return names.dns_subdomain(group) or (
        None if "." in group else "should be a domain with at least one dot"
    )


def _check_spec(spec: Object, old: Object | None) -> Errors:
    yield from (required(f"spec.{key}") for key in ("group", "scope") if not spec[key])
    yield from fields(group=_group)(spec, "spec")
    yield from choice("scope", "Cluster", "Namespaced")(spec, "spec")
    for key in "plural", "singular", "kind", "listKind":
        if not spec["names"].get(key):
            yield required(f"spec.names.{key}")
    yield from _check_names(spec["names"], "spec.names")
    if spec.get("preserveUnknownFields"):
        detail = "must be false: set x-kubernetes-preserve-unknown-fields in a schema"
        yield invalid("spec.preserveUnknownFields", True, detail)
    yield from check_versions(spec["versions"] or [], old["spec"]["versions"] if old else [])
    yield from _check_conversion(spec["conversion"], "spec.conversion")
    # A definition may begin with a placeholder, which something else replaces. A working one must not get one.
    if (
        old
        and has_condition(old, "Established")
        and _has_usable_bundle(old["spec"])
        and not _has_usable_bundle(spec)
    ):
        yield invalid("spec.conversion.webhookClientConfig.caBundle", "", "must have a certificate in PEM")


def _has_usable_bundle(spec: Object) -> bool:
    bundle = spec["conversion"].get("webhook", {}).get("clientConfig", {}).get("caBundle")
    return not bundle or b"-----BEGIN CERTIFICATE-----" in base64.b64decode(bundle)


def _check_names(own: Object, path: str) -> Errors:
    labels = dict.fromkeys(("plural", "singular", "shortNames", "categories"), names.dns_1035_label)
    yield from fields(**labels, kind=kind_name, listKind=kind_name)(own, path)
    if own["kind"] and own["kind"] == own.get("listKind"):
        yield invalid(f"{path}.listKind", own["listKind"], "kind and listKind may not be the same")


def _check_approval(definition: Object) -> Errors:
    path = f"metadata.annotations[{APPROVAL}]"
    match approval_of(definition):
        case "Missing":
            yield required(path, f'protected groups must have approval annotation "{APPROVAL}"')
        case "Invalid":
            detail = 'must be a URL, or a reason that starts with "unapproved"'
            yield invalid(path, annotations_of(definition)[APPROVAL], detail)


def _check_stored_versions(definition: Object) -> Errors:
    stored = definition["status"]["storedVersions"] or []
    versions = definition["spec"]["versions"] or []
    known = {version["name"] for version in versions}
    if not stored:
        yield invalid("status.storedVersions", stored, "must have at least one stored version")
    for index, name in enumerate(stored):
        if name not in known:
            detail = f"missing from spec.versions; {name} must remain there until its objects are migrated"
            yield invalid(f"status.storedVersions[{index}]", name, detail)
    for version in versions:
        if version["storage"] and version["name"] not in stored:
            yield invalid("status.storedVersions", stored, f"must have the storage version {version['name']}")


def _check_conversion(conversion: Object, path: str) -> Errors:
    if not conversion["strategy"]:
        yield required(f"{path}.strategy")
    yield from choice("strategy", "None", "Webhook")(conversion, path)
    webhook = conversion.get("webhook", {})
    config = webhook.get("clientConfig")
    offered = webhook.get("conversionReviewVersions") or []
    if conversion["strategy"] != "Webhook":
        detail = "is only for the strategy Webhook"
        yield from [forbidden(f"{path}.webhookClientConfig", detail)] if config is not None else []
        yield from [forbidden(f"{path}.conversionReviewVersions", detail)] if offered else []
        return
    if config is None:
        yield required(f"{path}.webhookClientConfig", "required when strategy is set to Webhook")
    else:
        yield from check_client_config(config, f"{path}.webhookClientConfig")
        for key in ("name", "namespace") if "service" in config and "url" not in config else ():
            if not config["service"][key]:
                yield required(f"{path}.webhookClientConfig.service.{key}")
    if not offered:
        yield required(f"{path}.conversionReviewVersions")
    yield from check_review_versions(offered, f"{path}.conversionReviewVersions")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        CUSTOM_RESOURCE_DEFINITIONS: Strategy(
            prepare=_note_storage_version,
            is_costly=True,
            rechecks_prefix=False,
            validate_write=_validate,
            generation_of=spec_of,
            update_needs_version=True,
            begin_deletion=_begin_deletion,
        )
    }


RULES = KindRules(
    _strategies,
    defaults={
        "apiextensions.v1.CustomResourceDefinitionSpec": _default_spec,
        "apiextensions.v1.ServiceReference": constants(port=443),
    },
)
