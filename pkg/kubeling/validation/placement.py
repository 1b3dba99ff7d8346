"""Selectors, affinity, taints and tolerations."""

from collections.abc import Iterator

from kubekit.api.core_v1 import (
    NodeSelector,
    NodeSelectorTerm,
    PodAffinityTerm,
    PreferredSchedulingTerm,
    Toleration,
    TopologySpreadConstraint,
)
from kubekit.api.meta_v1 import LabelSelector
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required
from kubekit.apimachinery.objects import AnyObject
from kubekit.apiserver.registry.checks import Check, taking_over
from kubekit.apiserver.registry.metadata import validate_labels
from kubeling.validation.common import between, fields, holds, items_of, needs, one_of, positive

EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
# Each with the label that has taken its place.
_OLD_NODE_LABELS = {
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/os": "kubernetes.io/os",
    "beta.kubernetes.io/instance-type": "node.kubernetes.io/instance-type",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "node-role.kubernetes.io/master": "node-role.kubernetes.io/control-plane",
}
_weight = fields(weight=between(1, 100))


def check_selector(selector: LabelSelector | None, path: str) -> Errors:
    if selector:
        yield from validate_labels(selector.get("matchLabels", {}), f"{path}.matchLabels")
        for requirement, where in items_of(selector, "matchExpressions", path):
            yield from check_requirement(requirement, where)


def check_requirement(
    requirement: AnyObject, path: str, operators: tuple[str, ...] = _SET_OPERATORS, any_values: bool = False
) -> Errors:
    operator = requirement["operator"]
    count = len(requirement.get("values", ()))
    if operator not in operators:
        yield invalid(f"{path}.operator", operator, "not a valid selector operator")
    elif operator in ("In", "NotIn") and not count:
        yield required(f"{path}.values", f"the operator {operator} needs values")
    elif operator in ("Exists", "DoesNotExist") and count:
        yield forbidden(f"{path}.values", f"the operator {operator} takes no values")
    elif operator in ("Gt", "Lt") and count != 1:
        yield required(f"{path}.values", f"the operator {operator} needs exactly one value")
    yield from holds(names.qualified_name, requirement["key"], f"{path}.key")
    for value, where in () if any_values else items_of(requirement, "values", path):
        yield from holds(names.label_value, value, where)


def check_node_selector(selector: NodeSelector, path: str) -> Errors:
    yield from needs(selector, path, "nodeSelectorTerms")
    for term, where in items_of(selector, "nodeSelectorTerms", path):
        yield from _node_term(term, where)


def _node_term(term: NodeSelectorTerm, path: str, any_values: bool = False) -> Errors:
    for requirement, where in items_of(term, "matchExpressions", path):
        yield from check_requirement(requirement, where, (*_SET_OPERATORS, "Gt", "Lt"), any_values)
    for requirement, where in items_of(term, "matchFields", path):
        if requirement["operator"] not in ("In", "NotIn"):
            yield invalid(f"{where}.operator", requirement["operator"], "not a valid selector operator")
        elif len(requirement.get("values", ())) != 1:
            yield required(f"{where}.values", "a node's field is matched with exactly one value")
        if requirement["key"] != "metadata.name":
            yield invalid(f"{where}.key", requirement["key"], "not a valid field selector key")
        else:
            yield from fields(values=names.dns_subdomain)(requirement, where)


def _preference(term: PreferredSchedulingTerm, path: str) -> Errors:
    yield from _weight(term, path)
    yield from _node_term(term["preference"], f"{path}.preference", any_values=True)


def _pod_term(term: PodAffinityTerm, path: str) -> Errors:
    for name in term.get("namespaces", ()):
        yield from holds(names.dns_label, name, f"{path}.namespace")
    if term["topologyKey"]:
        yield from holds(names.qualified_name, term["topologyKey"], f"{path}.topologyKey")
    yield from _label_keys(term, "matchLabelKeys", path)
    yield from _label_keys(term, "mismatchLabelKeys", path)
    mismatched = set(term.get("mismatchLabelKeys", ()))
    for key, where in items_of(term, "matchLabelKeys", path):
        if key in mismatched:
            yield invalid(where, key, "is in mismatchLabelKeys too")


def _label_keys(term: AnyObject, name: str, path: str) -> Errors:
    if name in term and "labelSelector" not in term:
        yield forbidden(f"{path}.{name}", "needs a labelSelector")
        return
    yield from fields(**{name: names.qualified_name})(term, path)
    if name == "matchLabelKeys" and name in term:
        # A pod's keys have been written into its selector by now, so a second mention is the user's own.
        positions = {key: index for index, key in enumerate(term[name])}
        seen = set(term["labelSelector"].get("matchLabels", ()))
        for key in (each["key"] for each in term["labelSelector"].get("matchExpressions", ())):
            if key in positions and key in seen:
                yield invalid(f"{path}[{positions[key]}]", key, "is in both matchLabelKeys and labelSelector")
            seen.add(key)


def check_toleration(toleration: Toleration, path: str) -> Errors:
    key = toleration.get("key")
    operator = toleration.get("operator", "Equal")
    yield from holds(names.qualified_name, key, f"{path}.key")
    yield from one_of(operator, f"{path}.operator", "Equal", "Exists")
    yield from one_of(toleration.get("effect"), f"{path}.effect", *EFFECTS)
    if not key and operator != "Exists":
        yield invalid(f"{path}.operator", operator, "operator must be Exists when `key` is empty")
    if operator == "Equal":
        yield from holds(names.label_value, toleration.get("value"), f"{path}.operator")
    elif operator == "Exists" and "value" in toleration:
        yield invalid(
            f"{path}.operator", toleration["value"], "value must be empty when `operator` is 'Exists'"
        )
    if "tolerationSeconds" in toleration and toleration.get("effect") != "NoExecute":
        effect = toleration.get("effect", "")
        yield invalid(f"{path}.effect", effect, "effect must be 'NoExecute' when `tolerationSeconds` is set")


def _spread(constraint: TopologySpreadConstraint, path: str) -> Errors:
    yield from fields(maxSkew=positive, minDomains=positive)(constraint, path)
    yield from _label_keys(constraint, "matchLabelKeys", path)
    if "minDomains" in constraint and constraint["whenUnsatisfiable"] != "DoNotSchedule":
        yield invalid(f"{path}.minDomains", constraint["minDomains"], "needs whenUnsatisfiable=DoNotSchedule")


def node_label_warnings(key: str, path: str) -> Iterator[str]:
    if successor := _OLD_NODE_LABELS.get(key):
        yield f'{path}: {key} is deprecated; use "{successor}" instead'


def node_term_warnings(term: NodeSelectorTerm, path: str) -> Iterator[str]:
    for requirement, where in items_of(term, "matchExpressions", path):
        yield from node_label_warnings(requirement["key"], f"{where}.key")
        for value, at_value in items_of(requirement, "values", where):
            if names.label_value(value):
                yield f'{at_value}: no label can have the value "{value}"'


CHECKS: dict[str, Check] = {
    "meta.v1.LabelSelector": taking_over(check_selector),
    "core.v1.NodeSelector": taking_over(check_node_selector),
    "core.v1.PreferredSchedulingTerm": taking_over(_preference),
    "core.v1.WeightedPodAffinityTerm": _weight,
    "core.v1.PodAffinityTerm": _pod_term,
    "core.v1.TopologySpreadConstraint": _spread,
    "core.v1.Toleration": taking_over(check_toleration),
}
