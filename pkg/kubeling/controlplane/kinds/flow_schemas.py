"""FlowSchemas: which requests get which priority. They are only stored."""

import re
from typing import cast

from kubekit.api.flowcontrol_v1 import FlowSchema, FlowSchemaSpec, ResourcePolicyRule, Subject
from kubekit.api.resources import FLOW_SCHEMAS
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required, unsupported
from kubekit.apimachinery.objects import AnyObject
from kubekit.apiserver.endpoints.tables import NONE, number_column, text_column
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import Column, status_checked_by
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.stored import check_condition_types, only_stored
from kubeling.validation.common import between, fields, holds, items_of, needs, one_of

_SUBJECTS = {"ServiceAccount": "serviceAccount", "User": "user", "Group": "group"}
_VERBS = ("get", "list", "create", "update", "delete", "deletecollection", "patch", "watch", "proxy")
_URL = re.compile(r"/|(?:/[^/* ]+)+/?|(?:/[^/* ]+)*/\*")


def _default(spec: FlowSchemaSpec) -> None:
    spec["matchingPrecedence"] = spec["matchingPrecedence"] or 1000


def _check_schema(schema: FlowSchema, _: str) -> Errors:
    spec = schema["spec"]
    first = 1 if schema["metadata"].get("name") == "exempt" else 2
    yield from holds(between(first, 10_000), spec["matchingPrecedence"], "spec.matchingPrecedence")
    yield from one_of(
        spec.get("distinguisherMethod", {}).get("type"),
        "spec.distinguisherMethod.type",
        "ByNamespace",
        "ByUser",
    )
    yield from holds(
        names.dns_subdomain,
        spec["priorityLevelConfiguration"]["name"],
        "spec.priorityLevelConfiguration.name",
    )
    for rule, at_rule in items_of(spec, "rules", "spec"):
        yield from needs(rule, at_rule, "subjects")
        for subject, where in items_of(rule, "subjects", at_rule):
            yield from _check_subject(subject, where)
        if "resourceRules" not in rule and "nonResourceRules" not in rule:
            yield required(at_rule, "needs resourceRules or nonResourceRules")
        for each, where in items_of(rule, "resourceRules", at_rule):
            yield from _check_resource_rule(each, where)
        for each, where in items_of(rule, "nonResourceRules", at_rule):
            yield from _check_lists(each, where, "verbs", "nonResourceURLs")
            for index, url in enumerate(each["nonResourceURLs"] or ()):
                if "*" not in each["nonResourceURLs"] and not _URL.fullmatch(url):
                    yield invalid(
                        f"{where}.nonResourceURLs[{index}]", url, "must be a path, which may end in /*"
                    )


def _check_subject(subject: Subject, path: str) -> Errors:
    yield from one_of(subject["kind"], f"{path}.kind", *_SUBJECTS)
    wanted = _SUBJECTS.get(subject["kind"])
    if wanted is None:
        return
    for name in sorted(subject.keys() - {"kind", wanted}):
        yield forbidden(f"{path}.{name}", f"may not be set when the kind is {subject['kind']}")
    who = cast(AnyObject, subject).get(wanted)
    if who is None:
        yield required(f"{path}.{wanted}")
        return
    yield from needs(who, f"{path}.{wanted}", *who)
    if wanted == "serviceAccount":
        yield from fields(name=_account_name, namespace=names.dns_label)(who, f"{path}.{wanted}")


def _account_name(name: str) -> str | None:
    return None if name == "*" else names.dns_subdomain(name)


def _check_resource_rule(rule: ResourcePolicyRule, path: str) -> Errors:
    yield from _check_lists(rule, path, "verbs", "apiGroups", "resources")
    namespaces = rule["namespaces"] or []
    if namespaces or not rule.get("clusterScope"):
        yield from _check_lists(rule, path, "namespaces")
    if "*" not in namespaces:
        yield from fields(namespaces=names.dns_label)(rule, path)


def _check_lists(rule: AnyObject, path: str, *lists: str) -> Errors:
    yield from needs(rule, path, *lists)
    for name in lists:
        values = rule[name] or []
        if "*" in values and len(values) > 1:
            yield invalid(f"{path}.{name}", values, "'*' must stand alone")
        elif name == "verbs" and set(values) - {"*", *_VERBS}:
            yield unsupported(f"{path}.verbs", values, _VERBS)


def _is_dangling(schema: FlowSchema) -> str:
    conditions = schema.get("status", {}).get("conditions", ())
    return next((each.get("status", "") for each in conditions if each.get("type") == "Dangling"), "?")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        FLOW_SCHEMAS: only_stored(
            text_column("PriorityLevel", "spec.priorityLevelConfiguration.name"),
            number_column("MatchingPrecedence", "spec.matchingPrecedence", "string"),
            text_column("DistinguisherMethod", "spec.distinguisherMethod.type", NONE),
            after_age=[Column("MissingPL", _is_dangling)],
            generations=True,
            parts=status_checked_by(check_condition_types),
        )
    }


RULES = KindRules(
    _strategies,
    defaults={"flowcontrol.v1.FlowSchemaSpec": _default},
    checks={"flowcontrol.v1.FlowSchema": taking_over(_check_schema)},
)
