"""The file of --audit-policy-file: how much is recorded of which requests. The first rule that fits decides."""

from typing import Literal

from pydantic import Field

from kubekit.apimachinery.config_files import ConfigModel
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.authorization import path_matches
from kubekit.apiserver.request import Target, User

Level = Literal["None", "Metadata", "Request", "RequestResponse"]
Stage = Literal["RequestReceived", "ResponseStarted", "ResponseComplete", "Panic"]


class Resources(ConfigModel):
    group: str = ""
    resources: list[str] = Field(default=[])
    resource_names: list[str] = Field(default=[])

    def include(self, target: Target) -> bool:
        spellings = {"*", f"{target.resource}/*", target.resource}
        if target.subresource:
            spellings -= {target.resource}
            spellings |= {f"{target.resource}/{target.subresource}", f"*/{target.subresource}"}
        return (
            self.group in (target.group, "*")
            and (not self.resources or not spellings.isdisjoint(self.resources))
            and (not self.resource_names or target.name in self.resource_names)
        )


class Rule(ConfigModel):
    level: Level
    users: list[str] = Field(default=[])
    user_groups: list[str] = Field(default=[])
    verbs: list[str] = Field(default=[])
    resources: list[Resources] = Field(default=[])
    namespaces: list[str] = Field(default=[])
    non_resource_urls: list[str] = Field(default=[], alias="nonResourceURLs")
    omit_stages: list[Stage] = Field(default=[])
    omit_managed_fields: bool | None = None

    def fits(self, user: User, target: Target) -> bool:
        if (
            (self.users and user.name not in self.users)
            or (self.user_groups and not any(group in self.user_groups for group in user.groups))
            or (self.verbs and target.verb not in self.verbs)
        ):
            return False
        if self.resources or self.namespaces:
            return (
                bool(target.resource)
                and (not self.namespaces or target.namespace in self.namespaces)
                and (not self.resources or any(each.include(target) for each in self.resources))
            )
        return not self.non_resource_urls or (
            not target.resource and path_matches(self.non_resource_urls, target.path)
        )


class Policy(ConfigModel):
    api_version: Literal["audit.k8s.io/v1"]
    kind: Literal["Policy"]
    metadata: Object | None = None
    rules: list[Rule] = Field(min_length=1)
    omit_stages: list[Stage] = Field(default=[])
    omit_managed_fields: bool = False

    def rule_for(self, user: User, target: Target) -> Rule | None:
        rule = next((rule for rule in self.rules if rule.fits(user, target)), None)
        return rule if rule and rule.level != "None" else None


def default_policy() -> Policy:
    """One line for every request, without bodies."""
    rules = [{"level": "Metadata", "omitStages": ["RequestReceived"]}]
    return Policy.model_validate({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules})
