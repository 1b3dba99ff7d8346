"""The rules of the built-in types beyond their schema. kubekit.apiserver.registry.checks runs them."""

from kubekit.apiserver.registry.checks import Checks
from kubeling.controlplane.context import Settings
from kubeling.controlplane.validation import (
    cluster,
    configuration,
    containers,
    networking,
    placement,
    pods,
    volumes,
    workloads,
)


def all_checks(settings: Settings) -> Checks:
    modules = cluster, configuration, containers, networking, placement, pods, volumes, workloads
    checks = {name: check for module in modules for name, check in module.CHECKS.items()}
    return checks | {"core.v1.SecurityContext": containers.security_context(settings.allow_privileged)}
