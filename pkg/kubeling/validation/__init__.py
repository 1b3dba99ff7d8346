"""The rules of pods and their volumes, which the kubelet shares with the API server for the sake of static pods."""

from kubekit.apiserver.registry.checks import Checks
from kubeling.validation import containers, placement, pods, volumes


def pod_checks(*, allow_privileged: bool) -> Checks:
    checks = containers.CHECKS | placement.CHECKS | pods.CHECKS | volumes.CHECKS
    return checks | {"core.v1.SecurityContext": containers.security_context(allow_privileged)}
