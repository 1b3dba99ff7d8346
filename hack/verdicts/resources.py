"""Where an object is sent, and which schema it has."""

from dataclasses import dataclass
from functools import cache
from urllib.parse import quote

from kubekit.api.schema import ANY, Schema, facts, schema_of
from kubekit.apimachinery.objects import Object


@dataclass(frozen=True)
class Served:
    api_version: str
    kind: str
    plural: str
    namespaced: bool
    verbs: tuple[str, ...]
    subresources: tuple[str, ...]
    schema: Schema = ANY

    @property
    def namespace(self) -> str:
        """Each kind has its own, so that a stored quota or limit range cannot touch another kind's case."""
        return f"of-{self.plural}" if self.namespaced else ""

    def url(self, name: str = "", subresource: str = "") -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = self.namespace and f"namespaces/{self.namespace}"
        parts = (root, self.api_version, scope, self.plural, quote(name, safe=""), subresource)
        return "/" + "/".join(filter(None, parts))


@cache
def built_in() -> dict[tuple[str, str], Served]:
    """By apiVersion and kind: all that can be created."""
    served = [
        Served(
            f"{row['group']}/{row['version']}".lstrip("/"),
            row["kind"],
            row["plural"],
            row["namespaced"],
            tuple(row["verbs"]),
            tuple(row["subresources"]),
            schema_of(row["type"]),
        )
        for row in facts()["resources"]
        if "create" in row["verbs"]
    ]
    return {(each.api_version, each.kind): each for each in served}


def defined_by(definition: Object) -> dict[tuple[str, str], Served]:
    spec = definition["spec"]
    served = [
        Served(
            f"{spec['group']}/{version['name']}",
            spec["names"]["kind"],
            spec["names"]["plural"],
            spec["scope"] == "Namespaced",
            ("create", "update"),
            tuple(version.get("subresources") or ()),
        )
        for version in spec["versions"]
        if version["served"]
    ]
    return {(each.api_version, each.kind): each for each in served}


def served_as(obj: Object, definition: Object | None = None) -> Served:
    return (defined_by(definition) if definition else built_in())[obj["apiVersion"], obj["kind"]]
