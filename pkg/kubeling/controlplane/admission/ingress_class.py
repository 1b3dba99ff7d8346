"""DefaultIngressClass: an Ingress that names no class gets the default one; of several, the newest."""

from kubekit.api.resources import INGRESS_CLASSES, INGRESSES
from kubekit.apimachinery.objects import annotations_of, key_of
from kubekit.apiserver.admission import Plugin, Write
from kubeling.controlplane.context import ControlPlane

_DEFAULT_MARK = "ingressclass.kubernetes.io/is-default-class"


def plugin(plane: ControlPlane) -> Plugin:
    classes = plane.api.mirror(INGRESS_CLASSES)

    async def choose(write: Write) -> None:
        if not write.creates(INGRESSES) or "kubernetes.io/ingress.class" in annotations_of(write.new):
            return
        if defaults := [each for each in classes.all() if annotations_of(each).get(_DEFAULT_MARK) == "true"]:
            newest = max(sorted(defaults, key=key_of), key=lambda each: each["metadata"]["creationTimestamp"])
            write.new["spec"].setdefault("ingressClassName", newest["metadata"]["name"])

    return Plugin(mutate=choose)
