"""The rules of the built-in types beyond their schema. kubekit.apiserver.registry.checks runs them."""

from kubekit.apiserver.registry.checks import Checks
from kubeling.controlplane.context import Settings
from kubeling.controlplane.validation import cluster, configuration, networking, workloads
from kubeling.validation import pod_checks


def all_checks(settings: Settings) -> Checks:
    checks = cluster.CHECKS | configuration.CHECKS | networking.CHECKS | workloads.CHECKS
    return {**checks, **pod_checks(allow_privileged=settings.allow_privileged)}
