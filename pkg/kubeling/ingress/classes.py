"""The IngressClass and the GatewayClass named `lab`, which kube-ingress makes when it starts."""

import contextlib
from collections.abc import Sequence

from kubekit.api.networking_v1 import Ingress, IngressClass
from kubekit.api.resources import INGRESS_CLASSES
from kubekit.apimachinery.errors import AlreadyExists
from kubekit.apimachinery.objects import Object
from kubekit.client.rest import Client
from kubekit.component_helpers.ingress import CLASS_NAME, CONTROLLER, DEFAULT_MARK
from kubeling.ingress.gateway.api import GATEWAY_CLASSES


async def ensure_ingress_class(
    client: Client, classes: Sequence[IngressClass], ingresses: Sequence[Ingress]
) -> None:
    """In a cluster where another controller is at work already, ours does not become the default."""
    if any(each["metadata"]["name"] == CLASS_NAME for each in classes):
        return
    are_served = any(each.get("status", {}).get("loadBalancer", {}).get("ingress") for each in ingresses)
    annotations = {} if classes or are_served else {DEFAULT_MARK: "true"}
    ours: IngressClass = {
        "metadata": {"name": CLASS_NAME, "annotations": annotations},
        "spec": {"controller": CONTROLLER},
    }
    with contextlib.suppress(AlreadyExists):
        await client.create(INGRESS_CLASSES, ours)


async def ensure_gateway_class(client: Client) -> None:
    ours: Object = {"metadata": {"name": CLASS_NAME}, "spec": {"controllerName": CONTROLLER}}
    with contextlib.suppress(AlreadyExists):
        await client.create(GATEWAY_CLASSES, ours)
