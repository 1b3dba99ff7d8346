"""The objects that a cluster has from its first moment, and gets back if someone deletes them."""

import contextlib
from typing import Any

from kubekit.api.core_v1 import Service
from kubekit.api.meta_v1 import Condition
from kubekit.api.networking_v1 import ServiceCIDR
from kubekit.api.resource import Resource
from kubekit.api.resources import NAMESPACES, PRIORITY_CLASSES, SERVICE_CIDRS, SERVICES
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import AlreadyExists, Invalid
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import Object, has_condition
from kubekit.apiserver.storage.store import Damaged
from kubeling.controlplane.context import ControlPlane, Settings

log = get_logger(__name__)

SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


async def ensure_system_objects(plane: ControlPlane) -> None:
    for name in SYSTEM_NAMESPACES:
        await _ensure(plane, NAMESPACES, {"metadata": {"name": name}})
    for name, value in SYSTEM_PRIORITIES.items():
        await _ensure(plane, PRIORITY_CLASSES, {"metadata": {"name": name}, "value": value})
    cidrs = [str(plane.settings.service_range)]
    await _ensure(plane, SERVICE_CIDRS, {"metadata": {"name": "kubernetes"}, "spec": {"cidrs": cidrs}})
    ranges = plane.api.mirror(SERVICE_CIDRS).get("", "kubernetes")
    if ranges and not has_condition(ranges, "Ready"):
        await plane.api.update(SERVICE_CIDRS, "", "kubernetes", _mark_ready, "status")
    try:
        await _ensure(plane, SERVICES, dict(_kubernetes_service(plane.settings)))
    except Invalid as error:  # another server has claimed the address, and is about to create it
        log.warning("Could not create the kubernetes Service yet", err=str(error))


async def _ensure(plane: ControlPlane, resource: Resource[Any], obj: Object) -> None:
    key = plane.api.kind_of(resource).key(obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
    if not plane.api.cache.collection(key.collection).get(key.namespace, key.name):
        with contextlib.suppress(AlreadyExists, Damaged):
            await plane.api.create(resource, obj)


def _mark_ready(ranges: ServiceCIDR) -> None:
    ready: Condition = {
        "type": "Ready",
        "status": "True",
        "reason": "InUse",
        "message": "Services get their addresses from here",
    }
    ranges["status"] = {"conditions": [{**ready, "lastTransitionTime": clock.timestamp()}]}


def _kubernetes_service(settings: Settings) -> Service:
    labels = {"component": "apiserver", "provider": "kubernetes"}
    return {
        "metadata": {"name": "kubernetes", "namespace": "default", "labels": labels},
        "spec": {
            "clusterIP": str(settings.service_range[1]),
            "ports": [{"name": "https", "port": 443, "targetPort": settings.secure_port}],
        },
    }
