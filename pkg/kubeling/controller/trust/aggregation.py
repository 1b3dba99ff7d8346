"""A ClusterRole with an aggregation rule has the rules of the roles that it selects."""

from kubekit.api.rbac_v1 import ClusterRole, PolicyRule
from kubekit.api.resources import CLUSTER_ROLES
from kubekit.apimachinery.objects import labels_of
from kubekit.apimachinery.selectors import Selector
from kubekit.client.rest import APPLY_PATCH
from kubekit.controller import Context, Controller
from kubeling.controller.metadata import name_of

_AS_OWNER = {"fieldManager": "clusterrole-aggregation-controller", "force": "true"}


def _if_aggregated(role: ClusterRole) -> list[str]:
    return ["aggregated"] if "aggregationRule" in role else []


class AggregationController(Controller[ClusterRole]):
    rules = ("read escalate patch update on clusterroles in rbac.authorization.k8s.io",)

    def __init__(self, context: Context) -> None:
        super().__init__(context, CLUSTER_ROLES)
        aggregated = self.cache.index(_if_aggregated)
        self.follow(CLUSTER_ROLES, lambda _: map(name_of, aggregated.get("aggregated")))

    def concerns(self, old: ClusterRole | None, new: ClusterRole | None) -> bool:
        return new is not None and "aggregationRule" in new

    async def reconcile(self, role: ClusterRole) -> None:
        if "aggregationRule" not in role:
            return
        others = sorted((other for other in self.cache.all() if other is not role), key=name_of)
        rules: list[PolicyRule] = []
        for selector in map(Selector.from_api, role["aggregationRule"].get("clusterRoleSelectors", ())):
            for other in others:
                for rule in other.get("rules") or () if selector.matches(labels_of(other)) else ():
                    if rule not in rules:
                        rules.append(rule)
        if rules != (role.get("rules") or []):
            metadata = {"name": name_of(role), "resourceVersion": role["metadata"]["resourceVersion"]}
            applied = {
                "apiVersion": CLUSTER_ROLES.api_version,
                "kind": "ClusterRole",
                "metadata": metadata,
                "rules": rules,
            }
            await self.client.patch(
                CLUSTER_ROLES, "", name_of(role), applied, content_type=APPLY_PATCH, query=_AS_OWNER
            )
