"""DefaultIngressClass: an Ingress that names no class gets the default one; of several, the newest."""

from kubekit.api.resources import INGRESS_CLASSES, INGRESSES
from kubekit.apimachinery.objects import annotations_of
from kubekit.apiserver.admission import Plugin, Write
from kubekit.component_helpers.ingress import OLD_CLASS_ANNOTATION, default_class
from kubeling.controlplane.context import ControlPlane


def plugin(plane: ControlPlane) -> Plugin:
    classes = plane.api.mirror(INGRESS_CLASSES)

    async def choose(write: Write) -> None:
        if not write.creates(INGRESSES) or OLD_CLASS_ANNOTATION in annotations_of(write.new):
            return
        if newest := default_class(classes.all()):
            write.new["spec"].setdefault("ingressClassName", newest["metadata"]["name"])

    return Plugin(mutate=choose)
