"""Asking the API server which resources it serves."""

from dataclasses import dataclass, field

from kubekit.api.apidiscovery_v2 import APIGroupDiscovery
from kubekit.api.resource import Resource
from kubekit.apimachinery.objects import Object
from kubekit.client.rest import Client

# An Accept header that asks for the metadata of a list's objects alone. A watch adapts it.
METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


@dataclass
class Discovery:
    # Each resource once, in its most preferred version, with its verbs.
    verbs: dict[Resource[Object], set[str]] = field(default_factory=dict)
    # By each lower-case name that kubectl takes, such as `deploy` or `deployments.apps`.
    names: dict[str, Resource[Object]] = field(default_factory=dict)
    # The group versions whose own server did not answer.
    stale: list[str] = field(default_factory=list)

    def supporting(self, *verbs: str) -> list[Resource[Object]]:
        return [resource for resource, served in self.verbs.items() if served.issuperset(verbs)]

    def find(self, api_version: str, kind: str) -> Resource[Object] | None:
        """The resource of a kind, in whichever version of its group is preferred."""
        group = api_version.rpartition("/")[0]
        return next((r for r in self.verbs if (r.group, r.kind) == (group, kind)), None)

    def add(self, group: APIGroupDiscovery) -> None:
        name = group.get("metadata", {}).get("name", "")
        seen = set()
        for version in group.get("versions") or ():
            if version.get("freshness") == "Stale":
                self.stale.append(f"{name}/{version['version']}")
            for row in version.get("resources") or ():
                kind = (row.get("responseKind") or {}).get("kind")
                if kind and row["resource"] not in seen:
                    seen.add(row["resource"])
                    namespaced = row["scope"] == "Namespaced"
                    resource: Resource[Object] = Resource(
                        name, version["version"], kind, row["resource"], namespaced
                    )
                    self.verbs[resource] = set(row.get("verbs") or ())
                    for alias in row["resource"], kind.lower(), *(row.get("shortNames") or ()):
                        for suffix in "", f".{name}", f".{version['version']}.{name}":
                            self.names.setdefault(alias + suffix, resource)


async def discover(client: Client) -> Discovery:
    discovery = Discovery()
    for path in "/api", "/apis":
        for group in (await client.request("GET", path, accept=_AGGREGATED))["items"]:
            discovery.add(group)
    return discovery
