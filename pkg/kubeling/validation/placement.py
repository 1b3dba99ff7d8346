"""Selectors, affinity, taints and tolerations."""

from kubekit.api.core_v1 import NodeSelectorTerm, Toleration, TopologySpreadConstraint
from kubekit.api.meta_v1 import LabelSelector
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.registry.metadata import validate_labels
from kubeling.validation.common import Check, all_of, between, fields, positive

_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


def _selector(selector: LabelSelector, path: str) -> Errors:
    yield from validate_labels(selector.get("matchLabels", {}), f"{path}.matchLabels")


def _operands(requirement: Object, path: str) -> Errors:
    operator = requirement["operator"]
    count = len(requirement.get("values", ()))
    if operator in ("In", "NotIn") and not count:
        yield required(f"{path}.values", "must be specified when `operator` is 'In' or 'NotIn'")
    elif operator in ("Exists", "DoesNotExist") and count:
        yield forbidden(
            f"{path}.values", "may not be specified when `operator` is 'Exists' or 'DoesNotExist'"
        )
    elif operator in ("Gt", "Lt") and count != 1:
        yield required(f"{path}.values", "must be specified single value when `operator` is 'Lt' or 'Gt'")


def _set_operator(operator: str) -> str | None:
    return None if operator in _SET_OPERATORS else "not a valid selector operator"


def _node_term(term: NodeSelectorTerm, path: str) -> Errors:
    for index, requirement in enumerate(term.get("matchFields", ())):
        where = f"{path}.matchFields[{index}]"
        if requirement["key"] != "metadata.name":
            yield invalid(f"{where}.key", requirement["key"], "not a valid field selector key")
        if requirement["operator"] not in ("In", "NotIn"):
            yield invalid(f"{where}.operator", requirement["operator"], "not a valid selector operator")
        elif len(requirement.get("values", ())) > 1:
            yield required(f"{where}.values", "must be only one value for a node field selector")


def _toleration(toleration: Toleration, path: str) -> Errors:
    key = toleration.get("key")
    operator = toleration.get("operator", "Equal")
    value = toleration.get("value")
    if key and (complaint := names.qualified_name(key)):
        yield invalid(f"{path}.key", key, complaint)
    if not key and operator != "Exists":
        yield invalid(f"{path}.operator", operator, "operator must be Exists when `key` is empty")
    if value and (
        complaint := "value must be empty when `operator` is 'Exists'"
        if operator == "Exists"
        else names.label_value(value)
    ):
        yield invalid(f"{path}.operator", value, complaint)
    if "tolerationSeconds" in toleration and toleration.get("effect") != "NoExecute":
        yield invalid(
            f"{path}.effect",
            toleration.get("effect", ""),
            "effect must be 'NoExecute' when `tolerationSeconds` is set",
        )


def _spread(constraint: TopologySpreadConstraint, path: str) -> Errors:
    if "minDomains" in constraint and constraint["whenUnsatisfiable"] != "DoNotSchedule":
        yield invalid(
            f"{path}.minDomains",
            constraint["minDomains"],
            "can only be used with whenUnsatisfiable=DoNotSchedule",
        )


CHECKS: dict[str, Check] = {
    "meta.v1.LabelSelector": _selector,
    "meta.v1.LabelSelectorRequirement": all_of(
        _operands, fields(key=names.qualified_name, operator=_set_operator, values=names.label_value)
    ),
    "core.v1.NodeSelectorRequirement": all_of(_operands, fields(key=names.qualified_name)),
    "core.v1.NodeSelectorTerm": _node_term,
    "core.v1.PreferredSchedulingTerm": fields(weight=between(1, 100)),
    "core.v1.WeightedPodAffinityTerm": fields(weight=between(1, 100)),
    "core.v1.PodAffinityTerm": fields(
        topologyKey=names.qualified_name,
        namespaces=names.dns_label,
        matchLabelKeys=names.qualified_name,
        mismatchLabelKeys=names.qualified_name,
    ),
    "core.v1.TopologySpreadConstraint": all_of(
        _spread, fields(maxSkew=positive, minDomains=positive, matchLabelKeys=names.qualified_name)
    ),
    "core.v1.Toleration": _toleration,
    "core.v1.Taint": fields(key=names.qualified_name, value=names.label_value),
}
