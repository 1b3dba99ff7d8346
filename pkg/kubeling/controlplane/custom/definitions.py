"""The kind CustomResourceDefinition: its defaults and rules. `controller` acts on its objects."""

from typing import Any
from urllib.parse import urlsplit

from kubekit.api.resources import CUSTOM_RESOURCE_DEFINITIONS
from kubekit.apimachinery import clock, names
from kubekit.apimachinery.field_errors import Errors, duplicate, forbidden, invalid, required, too_many
from kubekit.apimachinery.json_path import field_names, parse_path
from kubekit.apimachinery.objects import Object, annotations_of, dig, has_condition, with_condition
from kubekit.apiserver.admission import Write
from kubekit.apiserver.registry.strategy import Part, Strategy, immutable_paths, spec_of, take_status
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.custom.rules import schema_at
from kubeling.controlplane.custom.structural import check_schema
from kubeling.controlplane.webhook_clients import check_client_config
from kubeling.validation.common import choice, fields, unique

CLEANUP = "customresourcecleanup.apiextensions.k8s.io"
_APPROVAL = "api-approved.kubernetes.io"
_MAX_SELECTABLE = 8


def storage_version(definition: Any) -> Object:
    return next((version for version in definition["spec"]["versions"] or () if version["storage"]), {})


def _default_spec(spec: Object) -> None:
    own = spec["names"]
    if own["kind"]:
        own.setdefault("singular", own["kind"].lower())
        own.setdefault("listKind", own["kind"] + "List")
    spec.setdefault("conversion", {"strategy": "None"})


def _note_storage_version(write: Write) -> None:
    status = write.new["status"]
    name = storage_version(write.new).get("name")
    if name and not write.subresource and name not in (stored := status["storedVersions"] or []):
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


def _kind_name(kind: str) -> str | None:
    return names.dns_1035_label(kind.lower())


_LABELS = dict.fromkeys(("plural", "singular", "shortNames", "categories"), names.dns_1035_label)
_check_names = fields(**_LABELS, kind=_kind_name, listKind=_kind_name)


def _validate(definition: Object, old: Object | None = None) -> Errors:
    spec = definition["spec"]
    name = definition["metadata"].get("name", "")
    group = spec["group"]
    own = spec["names"]
    versions = spec["versions"] or []
    if name != f"{own['plural']}.{group}":
        yield invalid("metadata.name", name, 'must be spec.names.plural+"."+spec.group')
    if group and (
        complaint := names.dns_subdomain(group)
        or ("." not in group and "should be a domain with at least one dot")
    ):
        yield invalid("spec.group", group, complaint)
    yield from _check_approval(definition)
    yield from choice("scope", "Cluster", "Namespaced")(spec, "spec")
    yield from _check_names(own, "spec.names")
    if own["kind"] and own["kind"] == own.get("listKind"):
        yield invalid("spec.names.listKind", own["listKind"], "kind and listKind may not be the same")
    if spec.get("preserveUnknownFields"):
        yield invalid(
            "spec.preserveUnknownFields", True, "must be false: set x-kubernetes-preserve-unknown-fields"
        )
    if len({version["name"] for version in versions}) < len(versions):
        yield invalid(
            "spec.versions", [version["name"] for version in versions], "must contain unique version names"
        )
    if sum(version["storage"] for version in versions) != 1:
        yield invalid(
            "spec.versions", len(versions), "must have exactly one version marked as storage version"
        )
    yield from _check_versions(versions, old["spec"]["versions"] if old else [])
    yield from _check_conversion(spec["conversion"], "spec.conversion")
    yield from _check_stored_versions(definition)


def _validate_update(new: Object, old: Object) -> Errors:
    yield from _validate(new, old)
    settled = ("spec.scope", "spec.names.kind") if has_condition(old, "Established") else ()
    yield from immutable_paths("spec.group", "spec.names.plural", *settled)(new, old)


def _check_approval(definition: Object) -> Errors:
    if f".{definition['spec']['group']}".endswith((".k8s.io", ".kubernetes.io")):
        path = f"metadata.annotations[{_APPROVAL}]"
        approval = annotations_of(definition).get(_APPROVAL, "")
        if not approval:
            yield required(path, f'protected groups must have approval annotation "{_APPROVAL}"')
        elif not (approval.startswith("unapproved") or urlsplit(approval.replace("[", "")).netloc):
            yield invalid(path, approval, 'must be a URL, or a reason that starts with "unapproved"')


def _check_stored_versions(definition: Object, _old: object = None) -> Errors:
    stored = definition["status"]["storedVersions"] or []
    known = [version["name"] for version in definition["spec"]["versions"] or ()]
    for index, name in enumerate(stored):
        if name not in known:
            detail = f"missing from spec.versions; {name} must remain there until its objects are migrated"
            yield invalid(f"status.storedVersions[{index}]", name, detail)
    if (current := storage_version(definition).get("name")) and current not in stored:
        yield invalid("status.storedVersions", stored, f"must have the storage version {current}")


def _check_versions(versions: list[Object], old_versions: list[Object]) -> Errors:
    # A schema that is stored has been checked, and a large one takes a moment.
    checked = [version.get("schema") for version in old_versions]
    for index, version in enumerate(versions):
        path = f"spec.versions[{index}]"
        schema = dig(version, "schema", "openAPIV3Schema")
        yield from fields(name=names.dns_1035_label)(version, path)
        if "deprecationWarning" in version and not version.get("deprecated"):
            yield invalid(
                f"{path}.deprecationWarning",
                version["deprecationWarning"],
                "can only be set for deprecated versions",
            )
        if schema is None:
            yield required(f"{path}.schema.openAPIV3Schema", "schemas are required")
        elif version["schema"] not in checked:
            checked.append(version["schema"])
            yield from check_schema(schema, f"{path}.schema.openAPIV3Schema")
        yield from _check_columns(
            version.get("additionalPrinterColumns", []), f"{path}.additionalPrinterColumns"
        )
        yield from _check_scale(
            dig(version, "subresources", "scale", default={}), f"{path}.subresources.scale"
        )
        yield from _check_selectable(
            version.get("selectableFields", []), schema or {}, f"{path}.selectableFields"
        )


def _check_columns(columns: list[Object], path: str) -> Errors:
    for index, column in enumerate(columns):
        yield from choice("type", "boolean", "date", "integer", "number", "string")(
            column, f"{path}[{index}]"
        )
        try:
            if not column["jsonPath"].startswith("."):
                raise ValueError("must be a simple json path starting with .")
            parse_path(column["jsonPath"])
        except ValueError as error:
            yield invalid(f"{path}[{index}].jsonPath", column["jsonPath"], str(error))


def _check_scale(scale: Object, path: str) -> Errors:
    for key, roots in (
        ("specReplicasPath", ["spec"]),
        ("statusReplicasPath", ["status"]),
        ("labelSelectorPath", ["spec", "status"]),
    ):
        if scale.get(key) and not scale[key].startswith(tuple(f".{root}." for root in roots)):
            yield invalid(f"{path}.{key}", scale[key], f"should be a json path under .{' or .'.join(roots)}")


def _check_selectable(selectable: list[Object], schema: Object, path: str) -> Errors:
    if len(selectable) > _MAX_SELECTABLE:
        yield too_many(path, len(selectable), _MAX_SELECTABLE)
    yield from unique(selectable, "jsonPath", path)
    for index, each in enumerate(selectable):
        try:
            if field_names(each["jsonPath"])[0] == "metadata":
                raise ValueError("must not point to fields in metadata")
            if schema_at(schema, each["jsonPath"]).get("type") not in ("string", "boolean", "integer"):
                raise ValueError("must point to a field of type string, boolean or integer")
        except ValueError as error:
            yield invalid(f"{path}[{index}].jsonPath", each["jsonPath"], str(error))


def _check_conversion(conversion: Object, path: str) -> Errors:
    yield from choice("strategy", "None", "Webhook")(conversion, path)
    webhook = conversion.get("webhook")
    if conversion["strategy"] != "Webhook":
        yield from (
            [forbidden(f"{path}.webhook", "should not be set when strategy is not Webhook")]
            if webhook
            else []
        )
    elif not webhook or "clientConfig" not in webhook:
        yield required(f"{path}.webhook.clientConfig", "required when strategy is set to Webhook")
    else:
        yield from check_client_config(webhook["clientConfig"], f"{path}.webhook.clientConfig")
        offered = webhook["conversionReviewVersions"] or []
        own = f"{path}.webhook.conversionReviewVersions"
        if offered and not {"v1", "v1beta1"} & set(offered):
            yield invalid(own, offered, "must include at least one of v1, v1beta1")
        if len(set(offered)) < len(offered):
            yield duplicate(own, offered)


def _strategies(_: ControlPlane) -> Strategies:
    return {
        CUSTOM_RESOURCE_DEFINITIONS: Strategy(
            prepare=_note_storage_version,
            is_costly=True,
            validate_creation=_validate,
            validate_update=_validate_update,
            generation_of=spec_of,
            update_needs_version=True,
            begin_deletion=_begin_deletion,
            parts={"status": Part(take_status, _check_stored_versions)},
        )
    }


RULES = KindRules(
    _strategies,
    defaults={
        "apiextensions.v1.CustomResourceDefinitionSpec": _default_spec,
        "apiextensions.v1.ServiceReference": constants(port=443),
    },
)
