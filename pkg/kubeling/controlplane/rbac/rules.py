"""What a PolicyRule allows."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from kubekit.api.rbac_v1 import PolicyRule
from kubekit.apiserver.authorization import path_matches
from kubekit.apiserver.request import Target


def allows(rule: PolicyRule, target: Target) -> bool:
    if not _lists(rule.get("verbs", ()), target.verb):
        return False
    if not target.resource:
        return path_matches(rule.get("nonResourceURLs", ()), target.path)
    resources = rule.get("resources", ())
    if target.subresource:
        named = (
            _lists(resources, f"{target.resource}/{target.subresource}")
            or f"*/{target.subresource}" in resources
        )
    else:
        named = _lists(resources, target.resource)
    return (
        named
        and _lists(rule.get("apiGroups", ()), target.group)
        and (not rule.get("resourceNames") or target.name in rule["resourceNames"])
    )


def _lists(values: Sequence[str], value: str) -> bool:
    return value in values or "*" in values


def permissions_in(rule: PolicyRule) -> Iterator[Target]:
    """Each single thing that it allows. A `*` stays a `*`, which only another `*` allows."""
    verbs = rule.get("verbs", ())
    for verb, path in itertools.product(verbs, rule.get("nonResourceURLs", ())):
        yield Target(verb, path)
    for verb, group, resource, name in itertools.product(
        verbs, rule.get("apiGroups", ()), rule.get("resources", ()), rule.get("resourceNames") or [""]
    ):
        plural, _, subresource = resource.partition("/")
        yield Target(verb, group=group, resource=plural, subresource=subresource, name=name)


def not_covered(wanted: Iterable[PolicyRule], held: Sequence[PolicyRule]) -> Iterator[Target]:
    # A rule for the name "" allows a request that names nothing, which is less than every name.
    unnamed = [rule for rule in held if not rule.get("resourceNames")]
    for rule in wanted:
        candidates = held if rule.get("resourceNames") else unnamed
        if rule not in held:
            yield from (
                each for each in permissions_in(rule) if not any(allows(own, each) for own in candidates)
            )
