"""The order of groups and versions in discovery, which their APIServices decide.

It matters when two groups have a resource of the same name: `kubectl get NAME` takes the one that is listed first.
"""

from kubekit.api.apiregistration_v1 import APIService
from kubekit.apiserver.registry.api import Priority
from kubekit.apiserver.storage.mirror import Mirror
from kubeling.controlplane import resource_metrics

# By the name of the APIService.
_BUILT_IN = {
    "v1.": Priority(18000, 1),
    "v1.apiregistration.k8s.io": Priority(18000, 15),
    "v1.apps": Priority(17800, 15),
    "v1.events.k8s.io": Priority(17750, 15),
    "v1.authentication.k8s.io": Priority(17700, 15),
    "v1.authorization.k8s.io": Priority(17600, 15),
    "v2.autoscaling": Priority(17500, 30),
    "v1.autoscaling": Priority(17500, 15),
    "v1.batch": Priority(17400, 15),
    "v1.certificates.k8s.io": Priority(17300, 15),
    "v1.networking.k8s.io": Priority(17200, 15),
    "v1.policy": Priority(17100, 15),
    "v1.rbac.authorization.k8s.io": Priority(17000, 15),
    "v1.storage.k8s.io": Priority(16800, 15),
    "v1.admissionregistration.k8s.io": Priority(16700, 15),
    "v1.apiextensions.k8s.io": Priority(16700, 15),
    "v1.scheduling.k8s.io": Priority(16600, 15),
    "v1.coordination.k8s.io": Priority(16500, 15),
    "v1.node.k8s.io": Priority(16300, 15),
    "v1.discovery.k8s.io": Priority(16200, 15),
    "v1.resource.k8s.io": Priority(16200, 21),
    "v1.flowcontrol.apiserver.k8s.io": Priority(16100, 21),
    # As metrics-server registers itself.
    f"v1beta1.{resource_metrics.GROUP}": Priority(100, 100),
}
_OF_CUSTOM_RESOURCES = Priority(1000, 100)


def usual_priority(name: str) -> Priority:
    """For the APIService of a group version that this server serves itself."""
    return _BUILT_IN.get(name, _OF_CUSTOM_RESOURCES)


def stated_priority(service: APIService) -> Priority:
    return Priority(service["spec"]["groupPriorityMinimum"], service["spec"]["versionPriority"])


def priority_of(services: Mirror[APIService], group: str, version: str) -> Priority:
    name = f"{version}.{group}"
    service = services.get("", name)
    return stated_priority(service) if service else usual_priority(name)
