"""RBAC rules as one line of text each, so that a controller can say beside its code what it needs.

    VERBS on RESOURCES [in GROUPS] [named NAMES]        update on deployments/status in apps
    VERBS at PATHS                                      get at /healthz

Each part is a list of words. The group is `core` unless one is named. `read` stands for get, list and watch,
and `write` for create, delete, deletecollection, patch and update.
"""

import re

from kubekit.api.rbac_v1 import PolicyRule

RECORD_EVENTS = "create patch update on events in core events.k8s.io"

_RULE = re.compile(r"(.+?) (?:at (.+)|on (.+?)(?: in (.+?))?(?: named (.+))?)")
_VERB_SETS = {
    "read": ["get", "list", "watch"],
    "write": ["create", "delete", "deletecollection", "patch", "update"],
}


def parse_rule(text: str) -> PolicyRule:
    """Raises ValueError."""
    match = _RULE.fullmatch(" ".join(text.split()))
    if not match or "," in text:
        raise ValueError(f"the rule {text!r} is not of a form such as 'get update on deployments in apps'")
    words, paths, resources, groups, names = (part.split() for part in match.groups(""))
    verbs = sorted(verb for word in words for verb in _VERB_SETS.get(word, [word]))
    if paths:
        return {"verbs": verbs, "nonResourceURLs": paths}
    api_groups = ["" if group == "core" else group for group in groups or ["core"]]
    rule: PolicyRule = {"verbs": verbs, "apiGroups": api_groups, "resources": resources}
    if names:
        rule["resourceNames"] = names
    return rule
