"""The objects that a cluster has from its first moment."""

import contextlib

from kubekit.api.core_v1 import Namespace
from kubekit.api.resources import NAMESPACES
from kubekit.apimachinery.errors import AlreadyExists
from kubeling.controlplane.context import ControlPlane

SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")


async def ensure_system_objects(plane: ControlPlane) -> None:
    for name in SYSTEM_NAMESPACES:
        with contextlib.suppress(AlreadyExists):
            await plane.api.create(NAMESPACES, Namespace(metadata={"name": name}))
