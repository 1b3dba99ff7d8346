"""The classic `kind: Policy` file, whose predicates and priorities become a profile's filters and scores."""

from dataclasses import replace
from typing import Literal, Self

from pydantic import Field, model_validator

from kubekit.apimachinery.config_files import ConfigModel, nearest
from kubeling.scheduler.assembly import build_profiles, create_plugin
from kubeling.scheduler.config import ProfileConfig
from kubeling.scheduler.framework import BuiltInPlugin, Handle
from kubeling.scheduler.profile import Profile

# A plugin's name, and its args.
_Recipe = tuple[str, dict[str, object]]

_PREDICATES = {
    "PodFitsResources": ["NodeResourcesFit"],
    "PodFitsPorts": ["NodePorts"],
    "PodFitsHostPorts": ["NodePorts"],
    "NoDiskConflict": ["VolumeRestrictions"],
    "PodSelectorMatches": ["NodeAffinity"],
    "MatchNodeSelector": ["NodeAffinity"],
    "PodFitsHost": ["NodeName"],
    "HostName": ["NodeName"],
    "GeneralPredicates": ["NodeResourcesFit", "NodeName", "NodePorts", "NodeAffinity"],
    "CheckNodeUnschedulable": ["NodeUnschedulable"],
    "PodToleratesNodeTaints": ["TaintToleration"],
    "CheckVolumeBinding": ["VolumeBinding"],
    "NoVolumeZoneConflict": ["VolumeZone"],
    "MaxCSIVolumeCountPred": ["NodeVolumeLimits"],
    "EvenPodsSpread": ["PodTopologySpread"],
    "MatchInterPodAffinity": ["InterPodAffinity"],
}
_DEFAULT_PREDICATES = (
    "PodFitsResources",
    "PodFitsPorts",
    "NoDiskConflict",
    "PodSelectorMatches",
    "PodFitsHost",
)
# Without these a pod could land where it can never run.
_MANDATORY_FILTERS = "NodeUnschedulable", "TaintToleration", "VolumeBinding"
_PRIORITIES: dict[str, _Recipe] = {
    "LeastRequestedPriority": ("NodeResourcesFit", {}),
    "MostRequestedPriority": ("NodeResourcesFit", {"scoringStrategy": {"type": "MostAllocated"}}),
    "BalancedResourceAllocation": ("NodeResourcesBalancedAllocation", {}),
    "NodeAffinityPriority": ("NodeAffinity", {}),
    "InterPodAffinityPriority": ("InterPodAffinity", {}),
    "TaintTolerationPriority": ("TaintToleration", {}),
    "ImageLocalityPriority": ("ImageLocality", {}),
    "SelectorSpreadPriority": ("PodTopologySpread", {}),
    "ServiceSpreadingPriority": ("PodTopologySpread", {}),
    "EvenPodsSpreadPriority": ("PodTopologySpread", {}),
    "EqualPriority": ("NodeLabel", {}),  # with no labels, it has no opinion
}
# The names that need an argument, with the argument. Given one, a rule may have any name.
_PREDICATE_ARGUMENTS = {"CheckNodeLabelPresence": "labelsPresence", "CheckServiceAffinity": "serviceAffinity"}
_PRIORITY_ARGUMENTS = {"CalculateNodeLabelPriority": "labelPreference"}


class _Labels(ConfigModel):
    labels: list[str]


class _LabelsPresence(_Labels):
    presence: bool = False


class _Label(ConfigModel):
    label: str


class _LabelPreference(_Label):
    presence: bool = False


class _OneOf(ConfigModel):
    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            choices = " and ".join(str(field.alias) for field in type(self).model_fields.values())
            raise ValueError(f"needs exactly one of {choices}")
        return self


class _PredicateArgument(_OneOf):
    labels_presence: _LabelsPresence | None = None
    service_affinity: _Labels | None = None


class _PriorityArgument(_OneOf):
    label_preference: _LabelPreference | None = None
    service_anti_affinity: _Label | None = None


class Predicate(ConfigModel):
    name: str
    argument: _PredicateArgument | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.argument is None:
            _check_name("predicate", self.name, list(_PREDICATES), _PREDICATE_ARGUMENTS)
        return self

    def recipes(self) -> list[_Recipe]:
        if self.argument and (presence := self.argument.labels_presence):
            return [
                ("NodeLabel", {"presentLabels" if presence.presence else "absentLabels": presence.labels})
            ]
        if self.argument and (affinity := self.argument.service_affinity):
            return [("ServiceAffinity", {"affinityLabels": affinity.labels})]
        return [(plugin, {}) for plugin in _PREDICATES[self.name]]


class Priority(ConfigModel):
    name: str
    weight: int = Field(1, ge=1, le=2**31 - 1)
    argument: _PriorityArgument | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.argument is None:
            _check_name("priority", self.name, list(_PRIORITIES), _PRIORITY_ARGUMENTS)
        return self

    def recipe(self) -> _Recipe:
        if self.argument and (preference := self.argument.label_preference):
            field = "presentLabelsPreference" if preference.presence else "absentLabelsPreference"
            return "NodeLabel", {field: [preference.label]}
        if self.argument and (apart := self.argument.service_anti_affinity):
            return "ServiceAffinity", {"antiAffinityLabelsPreference": [apart.label]}
        return _PRIORITIES[self.name]


class Policy(ConfigModel):
    kind: Literal["Policy"]
    api_version: Literal["v1", "kubescheduler.config.k8s.io/v1"] = "v1"
    predicates: list[Predicate] | None = None
    priorities: list[Priority] | None = None
    hard_pod_affinity_symmetric_weight: int = Field(1, ge=0, le=100)


def policy_profile(handle: Handle, policy: Policy) -> Profile:
    """The default profile, with the policy's filters and, if it lists any, its scores."""
    affinity_args: dict[str, object] = {"hardPodAffinityWeight": policy.hard_pod_affinity_symmetric_weight}

    def create(rule: str, plugin_name: str, args: dict[str, object]) -> BuiltInPlugin:
        plugin = create_plugin(
            handle, plugin_name, affinity_args if plugin_name == "InterPodAffinity" else args
        )
        plugin.name = rule  # explanations speak the policy's language
        return plugin

    config = ProfileConfig.model_validate(
        {"pluginConfig": [{"name": "InterPodAffinity", "args": affinity_args}]}
    )
    (default,) = build_profiles(handle, [config])
    filters = [plugin for plugin in default.plugins["filter"] if plugin.name in _MANDATORY_FILTERS]
    predicates = policy.predicates
    for predicate in (
        [Predicate(name=name) for name in _DEFAULT_PREDICATES] if predicates is None else predicates
    ):
        filters += [create(predicate.name, *r) for r in predicate.recipes() if r[0] not in _MANDATORY_FILTERS]
    weights = default.weights
    if policy.priorities is not None:
        weights = {}
        for number, priority in enumerate(policy.priorities, 1):
            repeated = any(plugin.name == priority.name for plugin in weights)
            rule = f"{priority.name} #{number}" if repeated else priority.name
            weights[create(rule, *priority.recipe())] = priority.weight
    checks = [plugin for plugin in default.plugins["pre_filter"] if plugin.name != "NodeAffinity"]
    plugins = {**default.plugins, "pre_filter": checks, "filter": filters, "score": list(weights)}
    return replace(default, plugins=plugins, weights=weights)


def _check_name(kind: str, name: str, plain: list[str], arguments: dict[str, str]) -> None:
    if name in arguments:
        raise ValueError(f"the {kind} {name} needs argument.{arguments[name]}")
    if name not in plain:
        known = sorted([*plain, *arguments])
        raise ValueError(
            f"unknown {kind} {name!r}{nearest(name, known)}; the known ones are {', '.join(known)}"
        )
