"""The Gateway API's kinds. They are custom resources, so they have no generated types."""

from collections.abc import Sequence
from dataclasses import dataclass

from kubekit.api.resource import Resource
from kubekit.apimachinery.objects import Object, key_of

GROUP = "gateway.networking.k8s.io"
GATEWAY_CLASSES = Resource[Object](GROUP, "v1", "GatewayClass", "gatewayclasses", namespaced=False)
GATEWAYS = Resource[Object](GROUP, "v1", "Gateway", "gateways", namespaced=True)
HTTP_ROUTES = Resource[Object](GROUP, "v1", "HTTPRoute", "httproutes", namespaced=True)
REFERENCE_GRANTS = Resource[Object](GROUP, "v1beta1", "ReferenceGrant", "referencegrants", namespaced=True)
RESOURCES = (GATEWAY_CLASSES, GATEWAYS, HTTP_ROUTES, REFERENCE_GRANTS)


@dataclass(frozen=True)
class GatewayObjects:
    classes: Sequence[Object] = ()
    gateways: Sequence[Object] = ()
    routes: Sequence[Object] = ()
    grants: Sequence[Object] = ()

    def may_refer(self, source: Object, kind: str, namespace: str, name: str) -> bool:
        """To a Service or a Secret. In another namespace it takes a ReferenceGrant there."""
        own_namespace = source["metadata"]["namespace"]
        if namespace == own_namespace:
            return True
        origin = {"group": GROUP, "kind": source["kind"], "namespace": own_namespace}
        return any(
            (target["group"], target["kind"], target.get("name", name)) == ("", kind, name)
            for grant in self.grants
            if grant["metadata"]["namespace"] == namespace and origin in grant.get("spec", {}).get("from", ())
            for target in grant["spec"]["to"]
        )


def by_age(obj: Object) -> tuple[str, str]:
    return obj["metadata"]["creationTimestamp"], key_of(obj)
